import type { SessionConfigOption } from "@agentclientprotocol/sdk/unstable";
import {
  agentError,
  type AgentEvent,
  type ConversationOptions,
  type Host,
  type McpServer,
  nearestEffort,
} from "@stitchwork/core/adapter";

import type { Connection } from "./connection.ts";
import { failureOfError } from "./failures.ts";
import type { SessionResponse } from "./protocol.ts";
import { overStdio } from "./stdio-bridge.ts";

type ConfigOption = Extract<SessionConfigOption, { type: "select" }>;

/** A session that is ready for a prompt. */
export interface Session {
  readonly id: string;
  /** What to report at the start of each turn: the model, and what the agent could not honour. */
  readonly notices: readonly AgentEvent[];
}

export function canResume({ agent }: Connection): boolean {
  const { loadSession, sessionCapabilities } = agent.agentCapabilities ?? {};
  return Boolean(sessionCapabilities?.resume ?? loadSession);
}

export async function openSession(
  connection: Connection,
  options: ConversationOptions,
  mode: string | undefined,
  host: Host,
): Promise<Session> {
  const transports = connection.agent.agentCapabilities?.mcpCapabilities;
  const servers = options.mcpServers.map((each) =>
    each.type === "http" && !transports?.http ? overStdio(each, host) : each,
  );
  const unusable = servers.filter((each) => "url" in each && !transports?.[each.type]);
  const mcpServers = servers.filter((each) => !unusable.includes(each)).map(toWire);
  const params = { cwd: options.cwd, mcpServers };

  const state = options.resume
    ? await resume(connection, { ...params, sessionId: options.resume })
    : await connection.peer.request<SessionResponse>("session/new", params);
  const id = options.resume ?? state.sessionId;
  if (id === undefined) throw new Error("The agent opened a session but gave it no id.");

  if (options.resume) await connection.replayed(id);
  await selectMode(connection, id, state, mode);
  const warnings = unusable.map(({ name, type }): AgentEvent => {
    const message = `The agent takes no ${type} MCP servers, so "${name}" was left out.`;
    return { type: "warning", message };
  });
  const ofModel = await selectModel(connection, id, state, options);
  return {
    id,
    notices: [...warnings, ...ofModel, ...(await selectEffort(connection, id, state, options))],
  };
}

async function resume(connection: Connection, params: object): Promise<SessionResponse> {
  const lost = (cause: string): Error =>
    agentError({
      kind: "conversation_lost",
      message: `The agent could not continue the conversation (${cause}). Start a new session.`,
    });
  if (!canResume(connection)) throw lost("it cannot load sessions");
  // Unlike load, resume does not replay the history.
  const light = connection.agent.agentCapabilities?.sessionCapabilities?.resume;
  const method = light ? "session/resume" : "session/load";
  try {
    return (await connection.peer.request<SessionResponse | null>(method, params)) ?? {};
  } catch (error) {
    const failure = failureOfError(error);
    throw failure.kind === "other" ? lost(failure.message) : error;
  }
}

/** The user's settings may start the agent in a mode in which it does not ask. */
async function selectMode(
  { peer }: Connection,
  sessionId: string,
  state: SessionResponse,
  required: string | undefined,
): Promise<void> {
  const option = state.modes ? undefined : optionFor("mode", state);
  const offered = state.modes?.availableModes.map(({ id }) => id) ?? [];
  const hasDefault = offered.includes("default") || choiceFor("default", option) !== undefined;
  const mode = required ?? (hasDefault ? "default" : undefined);
  if (mode === undefined || mode === (state.modes?.currentModeId ?? option?.currentValue)) return;
  await (option
    ? peer.request("session/set_config_option", { sessionId, configId: option.id, value: mode })
    : peer.request("session/set_mode", { sessionId, modeId: mode }));
}

async function selectModel(
  { peer }: Connection,
  sessionId: string,
  state: SessionResponse,
  { model }: ConversationOptions,
): Promise<AgentEvent[]> {
  const option = optionFor("model", state);
  const current = option?.currentValue ?? state.models?.currentModelId;
  if (current === undefined) {
    const message = `The agent offers no choice of model, so "${model}" was not selected.`;
    return model === undefined ? [] : [{ type: "warning", message }];
  }
  const value = model === undefined ? current : (choiceFor(model, option) ?? model);
  if (value !== current) {
    await (option
      ? peer.request("session/set_config_option", { sessionId, configId: option.id, value })
      : peer.request("session/set_model", { sessionId, modelId: value }));
  }
  return [{ type: "model", model: model ?? current }];
}

async function selectEffort(
  { peer }: Connection,
  sessionId: string,
  state: SessionResponse,
  { effort }: ConversationOptions,
): Promise<AgentEvent[]> {
  if (!effort) return [];
  const option = optionFor("thought_level", state);
  const value = nearestEffort(
    effort,
    choicesOf(option).map((choice) => choice.value),
  );
  if (!option || !value) {
    return [
      {
        type: "warning",
        message: `The agent offers no choice of effort, so "${effort}" was not selected.`,
      },
    ];
  }
  await peer.request("session/set_config_option", { sessionId, configId: option.id, value });
  return [];
}

function choicesOf(option: ConfigOption | undefined): { value: string; name: string }[] {
  return (
    option?.options?.flatMap((choice) => ("options" in choice ? choice.options : choice)) ?? []
  );
}

function optionFor(category: string, state: SessionResponse): ConfigOption | undefined {
  return state.configOptions
    ?.filter((option) => option.type !== "boolean")
    .find((option) => (option.category ?? option.id) === category);
}

/** The value of the choice that has this value or name. */
function choiceFor(wanted: string, option: ConfigOption | undefined): string | undefined {
  const choices = choicesOf(option);
  const exact = choices.find(({ value }) => value === wanted);
  return (exact ?? choices.find(({ name }) => name === wanted))?.value;
}

function toWire(server: McpServer): object {
  const pairs = (map: Record<string, string> = {}): object[] =>
    Object.entries(map).map(([name, value]) => ({ name, value }));
  if ("url" in server) return { ...server, headers: pairs(server.headers) };
  const { name, command, args = [], env } = server;
  return { name, command, args, env: pairs(env) };
}
