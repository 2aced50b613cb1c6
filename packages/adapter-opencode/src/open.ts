import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";

import {
  agentError,
  type AgentEvent,
  type Conversation,
  type ConversationOptions,
  type Effort,
  type Host,
  type McpServer,
  nearestEffort,
  Tickets,
} from "@stitchwork/core/adapter";

import type { Agent, Rule, Session } from "./api.ts";
import { billingOf, withoutStrayKeys } from "./billing.ts";
import {
  configEnv,
  configuredModel,
  definedAgents,
  refuseUntrustedPlugins,
  type ServerOptions,
  startupFiles,
} from "./config.ts";
import { OpencodeConversation } from "./conversation.ts";
import { refusePureMode } from "./plugin.ts";
import { defaultAgent, sessionRules } from "./rules.ts";
import { type Call, HttpError, Server, USERNAME } from "./server.ts";

interface ListedProvider {
  readonly id: string;
  readonly models: Readonly<Record<string, { readonly variants?: object }>>;
}

type McpStatus = Record<string, { readonly status: string; readonly error?: string }>;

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
  refusePureMode(host);
  refuseUntrustedPlugins(options, host);
  const model = options.model ?? configuredModel(host, options);

  let lane = mcpServers.length > 0 ? 1 : 0;
  while (taken.has(`${lane} ${cwd}`)) lane++;
  if (lane > 0) taken.add(`${lane} ${cwd}`);
  const freeLane = (): void => void taken.delete(`${lane} ${cwd}`);

  const server = await joinServer(options, host, { lane, model }).catch((error: unknown) => {
    freeLane();
    throw error;
  });
  const call = await server.enter(cwd);

  async function release(): Promise<void> {
    server.leave(cwd);
    await Promise.all(mcpServers.map(({ name }) => call(`POST /mcp/${name}/disconnect`)));
    // Only now: a lane that may still hold these servers is never handed on.
    freeLane();
  }

  try {
    const [billing, agents, status, variant] = await Promise.all([
      billingOf(host, options).catch(() => "unknown" as const),
      call<Agent[]>("GET /agent"),
      connectServers(call, mcpServers),
      options.effort && variantFor(call, model, options.effort),
    ]);
    const connected = Object.keys(status).filter((name) => status[name]?.status === "connected");
    const agent = defaultAgent(agents, definedAgents(host, options));
    const id = await openSession(
      call,
      sessionRules(agent, agents, connected, options),
      options.resume,
    );
    const notices: AgentEvent[] = [
      { type: "billing", billing },
      ...mcpServers.flatMap(({ name }) => warningFor(name, status)),
    ];
    if (options.effort && !variant) {
      notices.push({
        type: "warning",
        message: `OpenCode has no levels of effort for ${model}, so it used its own.`,
      });
    }
    const session = {
      id,
      server,
      call,
      mcpServers: connected,
      tickets: options.confines ? new Tickets(host) : undefined,
    };
    return new OpencodeConversation({
      open: session,
      agent: agent?.name,
      variant,
      options,
      host,
      notices,
      release,
    });
  } catch (error) {
    await release().catch(() => {});
    throw error;
  }
}

export async function forget({ id }: { id: string }, host: Host): Promise<void> {
  // Any folder reaches any session, and this one loads nothing of a project's.
  const options = { cwd: host.home, trusted: false, inheritMcpServers: false, confines: false };
  const server = await joinServer(options, host, { lane: 0, model: undefined });
  const call = await server.enter(options.cwd);
  try {
    await call(`DELETE /session/${encodeURIComponent(id)}`);
  } catch (error) {
    if (!(error instanceof HttpError && error.status === 404)) throw error;
  } finally {
    server.leave(options.cwd);
  }
}

/** OpenCode ignores a variant that the model does not have. */
async function variantFor(
  call: Call,
  model: string | undefined,
  effort: Effort,
): Promise<string | undefined> {
  if (!model) return effort;
  const [provider, ...name] = model.split("/");
  const { providers } = await call<{ providers: ListedProvider[] }>("GET /config/providers");
  const variants = providers.find(({ id }) => id === provider)?.models[name.join("/")]?.variants;
  return nearestEffort(effort, Object.keys(variants ?? {}));
}

async function joinServer(
  options: ServerOptions,
  host: Host,
  { lane, model }: { lane: number; model: string | undefined },
): Promise<Server> {
  const password = randomBytes(24).toString("base64url");
  return host.share({
    command: host.requireBinary("opencode"),
    args: ["serve", "--hostname", "127.0.0.1", "--port", "0", ...(host.settings.extraArgs ?? [])],
    env: { ...configEnv(host, options), ...withoutStrayKeys(host, model) },
    secretEnv: { OPENCODE_SERVER_USERNAME: USERNAME, OPENCODE_SERVER_PASSWORD: password },
    key: String(lane),
    watch: startupFiles(host, options),
    connect: (process) => Server.connect(process, password),
  });
}

async function connectServers(call: Call, servers: readonly McpServer[]): Promise<McpStatus> {
  const add = (server: McpServer): Promise<unknown> =>
    call("POST /mcp", { name: server.name, config: configOf(server) });
  await Promise.all(servers.map(add));
  return call<McpStatus>("GET /mcp");
}

function configOf(server: McpServer): object {
  return "url" in server
    ? { type: "remote", url: server.url, headers: server.headers, oauth: false }
    : { type: "local", command: [server.command, ...(server.args ?? [])], environment: server.env };
}

function warningFor(name: string, status: McpStatus): AgentEvent[] {
  const { status: state, error } = status[name] ?? {};
  const message = `OpenCode could not connect to the MCP server "${name}": ${error ?? state}`;
  return state === "connected" ? [] : [{ type: "warning", message }];
}

async function openSession(call: Call, permission: Rule[], resume?: string): Promise<string> {
  // Without a title, OpenCode has a model write one, and reports those tokens nowhere.
  const fresh = { title: "Stitchwork", permission };
  if (!resume) return (await call<Session>("POST /session", fresh)).id;

  const path = `/session/${encodeURIComponent(resume)}`;
  const session = await call<Session>(`GET ${path}`).catch((error: unknown) => {
    if (!(error instanceof HttpError && [400, 404].includes(error.status))) throw error;
    const message = "OpenCode no longer has this conversation. Start a new session.";
    throw agentError({ kind: "conversation_lost", message });
  });
  // New rules are added to the old ones, and so override them.
  const isCurrent = isDeepStrictEqual(session.permission?.slice(-permission.length), permission);
  if (!isCurrent) await call(`PATCH ${path}`, { permission });
  return resume;
}
