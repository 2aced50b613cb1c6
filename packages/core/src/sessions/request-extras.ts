// Checks what only a program can give a session: its tools and its variables.
import * as z from "zod";

import { TOOL_SERVER } from "../agents/tool-connection.ts";
import { StitchworkError } from "../base/errors.ts";
import type { Environment } from "../base/home.ts";
import { parseInput } from "../model/schemas/parse.ts";
import type { SettingsInForce } from "../model/session.ts";
import type { HostTools } from "../model/tools.ts";
import type { Toolbox } from "../turn/toolbox.ts";
import type { CallContext } from "./call-context.ts";

/** Whose files and rules apply, and how much a nested gateway may do. */
const RESERVED = /^(HOME|USERPROFILE|STITCHWORK_.*)$/i;

export async function toolboxFrom(
  { caller }: CallContext,
  tools: HostTools | undefined,
  { mcpServers = [] }: SettingsInForce,
): Promise<Toolbox | undefined> {
  if (tools === undefined) return undefined;
  const { openToolbox } = await import("../turn/toolbox.ts");
  const toolbox = await openToolbox(tools);
  if (toolbox.size === 0) return undefined;
  if ([...caller.settings.mcpServers, ...mcpServers].some(({ name }) => name === TOOL_SERVER)) {
    const message = `tools reach the agent as the MCP server "${TOOL_SERVER}". Give your own server another name.`;
    throw new StitchworkError("INVALID_ARGUMENT", message);
  }
  return toolbox;
}

export function environmentFrom(
  { caller, self }: CallContext,
  given: Environment | undefined,
  { agent }: SettingsInForce,
): Environment | undefined {
  if (given === undefined) return undefined;
  // A variable such as NODE_OPTIONS runs code, with nobody asked.
  if (self || caller.isAgent) {
    throw new StitchworkError("UNAUTHORIZED", "An agent cannot set env. Leave it out.");
  }
  const name = z.string().regex(/^[^=\0]+$/);
  const value = z.string().refine((text) => !text.includes("\0"), "it has a null character");
  const schema = z.object({ env: z.record(name, value.optional()) });
  // A copy, because zod takes `process.env` for no plain object.
  const { env } = parseInput(schema, { env: typeof given === "object" ? { ...given } : given });
  const names = Object.keys(env);
  if (names.length === 0) return undefined;

  // Faults, deny rules and private files are known by the caller's login, so a request cannot change it.
  const { registry } = caller;
  const ofLogins = (agent === "auto" ? registry.adapters : [registry.adapter(agent)])
    .filter((adapter) => registry.isEnabled(adapter) && registry.isInstalled(adapter))
    .flatMap((adapter) => [
      ...(adapter.credentialEnv ?? []),
      ...(adapter.loginEnv?.(registry.scope(adapter, { ...registry.env, ...env })) ?? []),
    ]);
  const guarded = names.filter((each) => RESERVED.test(each) || ofLogins.includes(each));
  // A copy of the caller's whole environment has these too, and changes nothing.
  const refused = guarded.find((each) => env[each] !== registry.env[each]);
  if (refused === undefined) {
    return Object.fromEntries(Object.entries(env).filter(([each]) => !guarded.includes(each)));
  }
  const message = `env: ${refused} decides whose login and settings an agent works under, so a request cannot set it. Use gateway.with({ env }).`;
  throw new StitchworkError("INVALID_ARGUMENT", message);
}
