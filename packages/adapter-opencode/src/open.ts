import { randomBytes } from "node:crypto";

import {
  agentError,
  type AgentEvent,
  type Conversation,
  type ConversationOptions,
  type Host,
  nearestEffort,
  Tickets,
} from "@stitchwork/core/adapter";

import { billingOf, withoutStrayKeys } from "./billing.ts";
import { configuredModel, type ServerOptions, startupFiles } from "./config.ts";
import { OpencodeConversation } from "./conversation.ts";
import type { Generation, McpStatus, Place } from "./generation.ts";
import { HttpError, Server, USERNAME } from "./server.ts";
import { shellSyntax } from "./shell.ts";
import { v1 } from "./v1/generation.ts";
import { v2 } from "./v2/generation.ts";
import { installedMajor, majorIn, readVersion } from "./version.ts";

const GENERATIONS = { 1: v1, 2: v2 };

/**
 * A server has one set of MCP servers for each directory. So a conversation that brings its own
 * takes a lane, which is a server on which it has its directory to itself.
 */
export type TakenLanes = Set<string>;

export async function open(
  options: ConversationOptions,
  host: Host,
  taken: TakenLanes,
): Promise<Conversation> {
  const { cwd, mcpServers } = options;
  if (options.model !== undefined && !options.model.includes("/")) {
    const message = `OpenCode names a model as provider/model, not "${options.model}". "opencode models" lists them.`;
    throw agentError({ kind: "other", message });
  }
  const generation = GENERATIONS[majorIn(await readVersion(host))];
  generation.refuseProject?.(options, host);
  const model = options.model ?? configuredModel(host, options);

  let lane = mcpServers.length > 0 ? 1 : 0;
  while (taken.has(`${lane} ${cwd}`)) lane++;
  if (lane > 0) taken.add(`${lane} ${cwd}`);
  const freeLane = (): void => void taken.delete(`${lane} ${cwd}`);

  const server = await joinServer(generation, options, host, { lane, model }).catch(
    (error: unknown) => {
      freeLane();
      throw error;
    },
  );
  const call = await server.enter(cwd);

  async function release(): Promise<void> {
    server.leave(cwd);
    await Promise.all(mcpServers.map(({ name }) => generation.disconnectServer(call, name)));
    // Only now: a lane that may still hold these servers is never handed on.
    freeLane();
  }

  try {
    const place = { server, call, options, host };
    const [billing, status] = await Promise.all([
      billingOf(host, options).catch(() => "unknown" as const),
      generation.connectServers(place),
    ]);
    const variant = await variantFor(generation, place, model);
    const session = await generation.openSession(place, {
      model,
      variant,
      mcpServers: Object.keys(status).filter((name) => status[name]?.status === "connected"),
      tickets: options.confines ? new Tickets(host) : undefined,
      hasPosixShell: shellSyntax(host, options) === "posix",
    });
    const notices: AgentEvent[] = [
      { type: "billing", billing },
      ...mcpServers.flatMap(({ name }) => warningFor(name, status)),
    ];
    if (options.effort && !variant) {
      notices.push({
        type: "warning",
        message: `OpenCode has no levels of effort for ${model ?? "its default model"}, so it used its own.`,
      });
    }
    return new OpencodeConversation({ ...place, generation, session, notices, release });
  } catch (error) {
    await release().catch(() => {});
    throw error;
  }
}

export async function forget({ id }: { id: string }, host: Host): Promise<void> {
  const generation = GENERATIONS[await installedMajor(host)];
  // Any folder reaches any session, and this one loads nothing of a project's.
  const options = { cwd: host.home, trusted: false, inheritMcpServers: false, confines: false };
  const server = await joinServer(generation, options, host, { lane: 0, model: undefined });
  const call = await server.enter(options.cwd);
  try {
    await call(`DELETE /session/${encodeURIComponent(id)}`);
  } catch (error) {
    if (!(error instanceof HttpError && error.status === 404)) throw error;
  } finally {
    server.leave(options.cwd);
  }
}

/** OpenCode 1 ignores a variant that the model does not have, and OpenCode 2 fails on it. */
async function variantFor(
  generation: Generation,
  { call, options: { effort } }: Place,
  model: string | undefined,
): Promise<string | undefined> {
  if (!effort) return undefined;
  if (!model) return generation === v1 ? effort : undefined;
  return nearestEffort(effort, await generation.variantsOf(call, model));
}

async function joinServer(
  generation: Generation,
  options: ServerOptions,
  host: Host,
  { lane, model }: { lane: number; model: string | undefined },
): Promise<Server> {
  const password = randomBytes(24).toString("base64url");
  return host.share({
    command: host.requireBinary("opencode"),
    args: [
      "serve",
      "--hostname",
      "127.0.0.1",
      "--port",
      "0",
      ...generation.serveArgs,
      ...(host.settings.extraArgs ?? []),
    ],
    env: { ...generation.configEnv(host, options), ...withoutStrayKeys(host, model) },
    secretEnv: { OPENCODE_SERVER_USERNAME: USERNAME, OPENCODE_SERVER_PASSWORD: password },
    key: String(lane),
    watch: startupFiles(host, options),
    connect: (process) => Server.connect(generation.wire, process, password),
  });
}

function warningFor(name: string, status: McpStatus): AgentEvent[] {
  const { status: state, error } = status[name] ?? {};
  const message = `OpenCode could not connect to the MCP server "${name}": ${error ?? state}`;
  return state === "connected" ? [] : [{ type: "warning", message }];
}
