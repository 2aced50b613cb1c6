// Fits what a session asks for to what an agent can do.
import { existsSync } from "node:fs";
import { join, relative } from "node:path";

import type { Adapter, ConversationOptions, Supervision } from "../adapter/adapter.ts";
import { type Environment, userHome } from "../base/home.ts";
import { projectFolders } from "../base/project.ts";
import { usesOldKeywords } from "../kit/subschemas.ts";
import type { SessionInfo } from "../model/session.ts";
import type { McpServer } from "../model/settings.ts";
import { vendorOf } from "./accounts.ts";
import type { AgentRegistry } from "./registry.ts";
import { TOOL_SERVER } from "./tool-connection.ts";

/** The part of a session that decides which agents can serve it, and how. */
export interface Needs extends Pick<SessionInfo, "settings" | "schema" | "toolNames" | "envNames"> {
  /** The request's own variables, which may change who pays. */
  readonly env?: Environment;
}

/** How one agent will serve one session. */
export interface ConversationSetup {
  readonly options: ConversationOptions;
  /** What has to travel in the first message, such as a system prompt that the agent does not take. */
  readonly preamble: string | undefined;
  readonly warnings: readonly string[];
}

/** Why an agent may not serve a session: it cannot honour one of the restrictions. */
export function unmetRestriction(
  registry: AgentRegistry,
  adapter: Adapter,
  { settings, toolNames }: Needs,
): string | undefined {
  const { permissions: modes, allowedTools, maxTurns, mcpServers } = adapter.capabilities;
  if (!modes.includes(settings.permissions)) {
    return `it cannot enforce ${settings.permissions}; use permissions ${modes.join(" or ")}`;
  }
  if (settings.allowedTools && !allowedTools) return "it cannot enforce allowedTools; leave it out";

  if (settings.maxTurns && !maxTurns) return "it cannot enforce maxTurns; leave it out";
  if (toolNames && !mcpServers) return "it cannot take tools; leave them out";
  if (toolNames && mcpServers === "trusted" && !registry.isTrusted(settings.cwd)) {
    return "it takes tools only in a trusted project; run `stitchwork trust` there, or set trustProject";
  }
  return undefined;
}

/** The model that a session asks of an agent. Undefined means the agent's default. */
export function modelFor(
  registry: AgentRegistry,
  agent: string,
  needs?: Needs,
): string | undefined {
  const model = needs?.settings.model;
  return (
    (typeof model === "object"
      ? (model[agent] ?? model[vendorOf(registry.adapter(agent))])
      : model) ?? registry.settingsOf(agent).model
  );
}

/** Passes on what the agent can honour, and turns the rest into warnings. */
export function conversationOptions(
  registry: AgentRegistry,
  adapter: Adapter,
  needs: Needs,
  context: Pick<ConversationOptions, "persist" | "resume"> &
    Supervision & {
      delegation?: McpServer;
    },
): ConversationSetup {
  const { id, capabilities } = adapter;
  const { cwd, permissions, systemPrompt, allowedTools, maxTurns, isolation } = needs.settings;
  const { addDirs = [], skillFolder, effort } = needs.settings;
  const trusted = registry.isTrusted(cwd);
  const warnings: string[] = [];

  const model = modelFor(registry, id, needs);
  if (model && !capabilities.model) {
    warnings.push(`${id} cannot choose a model, so it used its own.`);
  }

  if (effort && !capabilities.effort) {
    warnings.push(`${id} cannot choose an effort, so it used its own.`);
  }
  let preamble: string | undefined;
  if (systemPrompt && !capabilities.systemPrompt) {
    preamble = typeof systemPrompt === "string" ? systemPrompt : systemPrompt.append;
    warnings.push(`${id} takes no system prompt, so it was put before the first message.`);
  }

  if (addDirs.length > 0) {
    preamble = [preamble, `You may also work in: ${addDirs.join(", ")}`]
      .filter(Boolean)
      .join("\n\n");
  }

  const inheritMcpServers = isolation?.inheritMcpServers ?? true;
  const wanted = [
    ...(inheritMcpServers ? registry.settings.mcpServers : []),
    ...(needs.settings.mcpServers ?? []),
    ...(context.delegation ? [context.delegation] : []),
  ];
  // The last of a name wins, so nothing can pose as the delegation server.
  const servers = new Map(wanted.map((server) => [server.name, server]));
  const takesServers = capabilities.mcpServers === "trusted" ? trusted : capabilities.mcpServers;
  if (servers.size > 0 && !takesServers) {
    const where = capabilities.mcpServers ? " in a project that is not trusted" : "";
    const loss = context.delegation ? " It cannot delegate." : "";
    const names = [...servers.keys()].join(", ");
    warnings.push(`${id} takes no MCP servers${where}, so it ran without ${names}.${loss}`);
  }

  const skipped = trusted ? [] : vendorFilesIn(cwd, adapter, userHome(registry.env));
  if (skipped.length > 0) {
    const fix = "Run `stitchwork trust` there, or set trustProject";
    warnings.push(`${id} skipped ${skipped.join(", ")}: the project is not trusted. ${fix}.`);
  }

  // Vendors refuse a dialect that they do not know.
  const { $schema: _dialect, ...schema } = needs.schema ?? {};
  const options: ConversationOptions = {
    cwd,
    addDirs: [...addDirs, ...(skillFolder ? [skillFolder] : [])],
    permissions,
    allowsAll: context.allowsAll,
    deniesReads: context.deniesReads,
    confines: context.confines,
    trusted,
    persist: context.persist,
    resume: context.resume,
    model: capabilities.model ? model : undefined,
    effort: capabilities.effort ? effort : undefined,
    systemPrompt: capabilities.systemPrompt ? systemPrompt : undefined,
    mcpServers: takesServers ? [...servers.values()] : [],
    ...(needs.toolNames && { toolServer: TOOL_SERVER }),
    ...(needs.envNames && { hasPrivateEnv: true }),
    inheritMcpServers,
    allowedTools,
    maxTurns,
    schema:
      needs.schema && !usesOldKeywords(schema) && capabilities.schema?.(needs.schema)
        ? schema
        : undefined,
  };
  return { options, preamble, warnings };
}

/** The project's config files for an agent, from `cwd`. Those in the home folder are the user's. */
function vendorFilesIn(cwd: string, { projectConfig = [] }: Adapter, home: string): string[] {
  return projectFolders(cwd)
    .filter((folder) => folder !== home)
    .flatMap((folder) => projectConfig.map((name) => join(folder, name)))
    .filter(existsSync)
    .map((file) => relative(cwd, file));
}
