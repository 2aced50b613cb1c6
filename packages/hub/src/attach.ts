// Finds or starts the right hub for a client, and shakes hands with it.
import { setTimeout as sleep } from "node:timers/promises";

import { StitchworkError } from "@stitchwork/core/base";

import manifest from "../../../package.json" with { type: "json" };
import { type HubPlace, launchHub } from "./launch.ts";
import { adoptLineage, isNested, type Parent, parentOf } from "./lineage.ts";
import { dial, errorFrom, type Hello, type Link, type Refusal, type Welcome } from "./link.ts";
import { homeVariable, privateHubFolder, workspaceAt, workspaceOf } from "./workspace.ts";

/** Long enough for an ending hub to stop its agents and let go of the journal. */
const PATIENCE_MS = 20_000;
const RETRY_MS = 50;
/** A hub that is killed as it starts must not cost its client more than one that is killed later. */
const MAX_SILENT_STARTS = 3;

const privateFolder = privateHubFolder();

/** What a client asks of a hub. */
export interface HubRequest extends Omit<Hello, "version" | "env" | "token"> {
  /** The roots that name the workspace, if the client's have changed since. */
  readonly workspace?: readonly string[];
}

/** An open door. The hub stays up while the link does. */
export interface OpenDoor extends Welcome {
  readonly link: Link;
}

/** Attaches to the hub that this process belongs to, and starts it if need be. */
export async function attach({ workspace, ...request }: HubRequest): Promise<OpenDoor> {
  adoptLineage();
  const env = { ...process.env, ...homeVariable(process.env) };
  const hello = { ...request, version: manifest.version, env };
  const parent = parentOf(env);
  if (parent) return attachToParent(parent, hello);

  const roots = workspace ?? request.roots;
  // An agent with no place in a tree must not get the root's view of the user's.
  const place: HubPlace = isNested(env)
    ? { folder: privateFolder }
    : { folder: workspaceOf(roots).folder, roots };
  let silentStarts = 0;
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline;) {
    const door = await greet(place.folder, hello);
    if (door) return door;
    const outcome = await launchHub(place);
    if (outcome === "silent" && ++silentStarts === MAX_SILENT_STARTS) {
      const message = `The hub did not start. See ${workspaceAt(place.folder).logPath}.`;
      throw new StitchworkError("HUB_START_FAILED", message);
    }
    if (outcome !== "listening") await sleep(RETRY_MS);
  }
  const message = `The hub in ${place.folder} does not answer. End the process that its hub.json names, and try again.`;
  throw new StitchworkError("HUB_UNAVAILABLE", message, { retryable: true });
}

async function attachToParent({ folder, token }: Parent, hello: Hello): Promise<OpenDoor> {
  const door = await greet(folder, { ...hello, env: {}, token });
  if (door) return door;
  const message = "The hub of the subagent that started this process has stopped.";
  throw new StitchworkError("HUB_UNAVAILABLE", message);
}

/** Undefined when no hub listens, or when it ends instead of answering. */
async function greet(folder: string, hello: Hello): Promise<OpenDoor | undefined> {
  const link = await dial(folder);
  if (!link) return undefined;
  link.send(hello);
  const giveUp = setTimeout(() => link.close(), PATIENCE_MS);
  const reply = await link.next<Welcome | { error: Refusal }>();
  clearTimeout(giveUp);
  if (reply && "error" in reply) throw errorFrom(reply.error);
  return reply && { ...reply, link };
}
