import {
  agentError,
  type ConversationOptions,
  foldersDownTo,
  type Host,
  type McpServer,
  projectFolders,
} from "@stitchwork/core/adapter";

import { projectInstructions } from "./instructions.ts";
import type { Config, ConfigReading } from "./protocol.ts";

type Table = Record<string, unknown>;

/** The parameters that start or resume a thread. */
export interface ThreadSettings {
  readonly params: Table;
  readonly config: Table;
  /** The state of hooks, by their key. */
  readonly hookState: Record<string, object>;
  /** The real names of the MCP servers that Codex knows by another. */
  readonly serverNames: ReadonlyMap<string, string>;
  readonly warnings: readonly string[];
}

/** Overrides whatever in the user's or the project's config would act without asking. */
export function threadSettings(
  options: ConversationOptions,
  reading: ConfigReading,
  host: Host,
): ThreadSettings {
  const { cwd, model, systemPrompt, permissions, inheritMcpServers } = options;
  // Layers, unlike the merged config, include a project that only Stitchwork trusts.
  const layers = reading.layers.map((layer) => layer.config).toReversed();
  const merged = (pick: (layer: Config) => Record<string, Table> | undefined): [string, Table][] =>
    layers.flatMap((layer) => Object.entries(pick(layer) ?? {}));

  const servers: Record<string, Table> = {};
  for (const [name, server] of merged((layer) => layer.mcp_servers)) {
    servers[name] = inheritMcpServers ? alwaysAsking(server, servers[name]) : { enabled: false };
  }
  const serverNames = new Map<string, string>();
  for (const server of options.mcpServers) {
    // Codex would merge two servers of one name. The suffix leaves the tools' names as they are.
    const alias = Object.hasOwn(servers, server.name) ? `${server.name}__` : server.name;
    servers[server.name] = { enabled: false };
    const inPlainSight = server.name === options.toolServer && { omit_tools_from: ["deferred"] };
    servers[alias] = alwaysAsking({}, { ...injected(server), ...inPlainSight });
    serverNames.set(alias, server.name);
  }
  const apps: Record<string, Table> = { _default: { default_tools_approval_mode: "prompt" } };
  for (const [id, app] of merged((layer) => layer.apps)) {
    apps[id] = { ...alwaysAsking(app, apps[id]), approvals_reviewer: "user" };
  }
  const plugins = merged((layer) => layer.plugins).map(([id, plugin]) => [
    id,
    { mcp_servers: mapTables(plugin.mcp_servers, (server) => alwaysAsking(server)) },
  ]);
  // These hooks would answer in the gateway's place.
  const hookState = merged((layer) => layer.hooks?.state)
    .filter(([key]) => key.includes(":permission_request:"))
    .map(([key]) => [key, { enabled: false }] as const);

  const instructions = options.trusted ? undefined : projectInstructions(cwd, reading.config);

  return {
    params: {
      cwd,
      model,
      approvalPolicy: "untrusted",
      approvalsReviewer: "user",
      // A writable sandbox here would make Codex record the folder as trusted in the user's config.
      sandbox: "read-only",
      baseInstructions: typeof systemPrompt === "string" ? systemPrompt : undefined,
      developerInstructions: addedInstructions(instructions?.text, options, reading.config),
    },
    config: {
      projects: projectTrust(options),
      mcp_servers: servers,
      apps,
      plugins: Object.fromEntries(plugins),
      shell_environment_policy: withoutLogFilter(reading.config, host),
      ...(!inheritMcpServers && { "features.apps": false, "features.plugins": false }),
      // The snapshot is a file with every variable in it.
      ...(options.hasPrivateEnv && { "features.shell_snapshot": false }),
      // Codex never asks about these.
      ...(permissions === "deny-all" && { web_search: "disabled", "features.view_image": false }),
    },
    hookState: Object.fromEntries(hookState),
    serverNames,
    warnings: instructions?.warnings ?? [],
  };
}

function mapTables(tables: unknown, change: (table: Table) => Table): Table {
  const entries = Object.entries((tables ?? {}) as Record<string, Table>);
  return Object.fromEntries(entries.map(([name, table]) => [name, change(table)]));
}

/** Adds to `overrides` what makes every tool of a server or an app ask. */
function alwaysAsking(configured: Table, overrides: Table = {}): Table {
  const tools = mapTables(configured.tools, () => ({ approval_mode: "prompt" }));
  return {
    ...overrides,
    default_tools_approval_mode: "prompt",
    ...(Object.keys(tools).length > 0 && { tools: { ...(overrides.tools as Table), ...tools } }),
  };
}

function injected(server: McpServer): Table {
  // A server that is not required is left out of the first request if it takes over a second.
  const common = { required: true, startup_timeout_sec: 60, tool_timeout_sec: 24 * 3600 };
  if ("command" in server) {
    return { ...common, command: server.command, args: server.args, env: server.env };
  }
  if (server.type === "http") return { ...common, url: server.url, http_headers: server.headers };
  throw agentError({
    kind: "unavailable",
    message: `Codex cannot reach the MCP server "${server.name}" over SSE. Use its "http" endpoint.`,
  });
}

function projectTrust({ cwd, trusted }: ConversationOptions): Table {
  // The user's config decides where Codex takes a project to begin, so it may be any folder above.
  const folders = trusted ? projectFolders(cwd) : foldersDownTo(cwd);
  const trust = { trust_level: trusted ? "trusted" : "untrusted" };
  return Object.fromEntries(folders.map((folder) => [folder, trust]));
}

function addedInstructions(
  ofProject: string | undefined,
  { systemPrompt }: ConversationOptions,
  config: Config,
): string | undefined {
  const added = [ofProject, typeof systemPrompt === "object" && systemPrompt.append].filter(
    Boolean,
  );
  if (added.length === 0) return undefined;
  return [config.developer_instructions, ...added].filter(Boolean).join("\n\n");
}

/** Keeps the RUST_LOG that is meant for Codex from the commands that it runs. */
function withoutLogFilter({ shell_environment_policy: policy }: Config, host: Host): Table {
  if (host.env.RUST_LOG) return {};
  if (policy?.filters) return { filters: { RUST_LOG: "exclude" } };
  return { exclude: [...(policy?.exclude ?? []), "RUST_LOG"] };
}
