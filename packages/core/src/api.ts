import type { Environment } from "./base/home.ts";
import type { Ledger } from "./ledger/ledger.ts";
import type { EventOf } from "./model/agent-events.ts";
import type { AgentAccount, AgentHealth, AgentInfo } from "./model/agent-info.ts";
import type { CommandRequest, CommandResult } from "./model/command.ts";
import type { ConversationInfo, ConversationQuery } from "./model/conversation.ts";
import type { GatewayEvent } from "./model/events.ts";
import type { QuotaSnapshot, UsageOptions, UsageReport } from "./model/quota.ts";
import type { RunDraft, RunRequest } from "./model/request.ts";
import type { RunResult } from "./model/result.ts";
import type { SessionInfo } from "./model/session.ts";
import type { GatewaySettings } from "./model/settings.ts";
import type { SkillList } from "./model/skill.ts";
import type { Route } from "./router/route.ts";
import type { History, Sessions, Turn } from "./sessions/api.ts";
import type { CallerOptions } from "./sessions/options.ts";
import type { HandoverRequest, HandoverText, Uis } from "./takeover/api.ts";

/** Gives tasks to whichever agent has quota. */
export interface Gateway extends AsyncDisposable {
  /**
   * Runs one task. It resolves whatever an agent does, and rejects only for a wrong call.
   *
   * @example
   * const result = await gateway.run({ prompt: "Fix the test", permissions: "approve-edits" });
   * console.log(result.ok ? result.changedFiles : result.failure.message);
   */
  run<Data = unknown, Inputs = Record<string, unknown>>(
    request: RunRequest<Data, Inputs>,
  ): Promise<RunResult<Data>>;
  /**
   * Runs one task and gives its events, ending with `result`. Leaving the loop cancels it.
   *
   * @example
   * for await (const event of gateway.stream({ prompt: "Explain src/" })) {
   *   if (event.type === "text") process.stdout.write(event.text);
   * }
   */
  stream<Inputs = Record<string, unknown>>(
    request: RunRequest<unknown, Inputs>,
  ): AsyncIterable<GatewayEvent>;
  /** Starts one task, and gives its turn. `sessions.turn` finds that for as long as the journal keeps it. */
  start<Data = unknown, Inputs = Record<string, unknown>>(
    request: RunRequest<Data, Inputs>,
  ): Promise<Turn<Data>>;
  /** Where a request would go and why. It runs nothing, and needs no prompt. */
  explain(request?: RunDraft): Promise<Route>;
  /** Throws what `run` would throw for a request, and otherwise gives the settings that it would have. It asks no agent. */
  validate(
    request?: RunDraft,
  ): Promise<Pick<SessionInfo, "settings" | "ceiling"> & { byAgent: boolean }>;
  /** Runs a command as `verify` is run, with no agent. It throws `UNAUTHORIZED` if the caller may not. */
  exec(request: CommandRequest): Promise<CommandResult>;
  readonly sessions: Sessions;
  /** Past conversations, and what they changed. */
  readonly history: History;

  /**
   * A folder's conversations, latest first: those that people had in the vendors' own CLIs, and those
   * in the history. A limit at which one stopped enters the ledger.
   *
   * @example
   * const [from] = await gateway.conversations({ cwd: "." });
   * await gateway.run({ from, prompt: "Go on", exclude: from && [from.vendor] });
   */
  conversations(query?: ConversationQuery): Promise<ConversationInfo[]>;
  /** What the next agent would be told of one. It runs nothing. */
  handover(request: HandoverRequest): Promise<HandoverText>;
  readonly ui: Uis;
  /** With `all`, also the presets that are neither enabled nor installed. */
  agents(options?: { readonly all?: boolean }): Promise<AgentInfo[]>;
  /** Whose login each installed agent would work under, and with `billing` who would pay. */
  accounts(options?: {
    readonly billing?: boolean;
    readonly cwd?: string;
  }): Promise<AgentAccount[]>;
  /** Each agent's version, login and billing, and what would fix it. */
  diagnose(): Promise<AgentHealth[]>;
  /** Why commands cannot be confined here and what to install, or undefined if they can. */
  sandboxProblem(): Promise<string | undefined>;
  /** Opens and closes a conversation with no model call. It throws if the agent cannot start. */
  probe(agent: string): Promise<void>;
  /** Unless `refresh` is false, stale vendor readings, outside use and the limits in this folder's conversations are read first. */
  quota(options?: { readonly refresh?: boolean }): Promise<QuotaSnapshot[]>;
  /** Tokens through the gateway and outside it, over days. */
  usage(options?: UsageOptions): Promise<UsageReport>;
  /** Ends the holds on one agent, or on all. */
  clearHolds(agent?: string): Promise<void>;
  skills(): Promise<SkillList>;
  readonly ledger: Ledger;
  readonly settings: GatewaySettings;
  /** The folder of work that names none. With several roots and no `cwd`, the first of them. */
  readonly cwd: string;
  /** The environment that its agents get. */
  environment(): Environment;
  /** Whether a folder, which need not exist, lies inside the `roots`. Without roots, any does. */
  allowsFolder(path: string): boolean;

  /** Listens to one type of event, or with `"event"` to all. It returns a function that stops. */
  on<Type extends GatewayEvent["type"] | "event">(
    type: Type,
    listener: (event: Type extends "event" ? GatewayEvent : EventOf<GatewayEvent, Type>) => unknown,
  ): () => void;
  /** The gateway as one session sees it: what it starts are its subagents, and it sees no more. */
  within(sessionId: string): Gateway;
  /** Another caller of the same sessions and warm processes, with its own environment and config. */
  connect(options: CallerOptions): Gateway;
  /** The same caller with some options changed, as `connect` would give it. */
  with(options: Partial<CallerOptions>): Gateway;
  /**
   * Replaces this caller's agents and settings, from the next turn of each of its sessions. Its name,
   * folders and environment stay. If the options are wrong, it throws and nothing changes.
   *
   * @example
   * process.on("SIGHUP", () => gateway.reconfigure(loadConfig()));
   */
  reconfigure(options: CallerOptions): void;
  isClosed(): boolean;
  /** Cancels every turn and ends every process. On a view from `within`, `connect` or `with`, it does nothing. */
  close(): Promise<void>;
}
