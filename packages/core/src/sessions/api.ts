import type { EventPage, EventQuery, GatewayEvent } from "../model/events.ts";
import type { ChangeDiff, ChangeReport, CopyRequest, HistoryEntry } from "../model/history.ts";
import type { TurnInput } from "../model/input.ts";
import type { Message } from "../model/message.ts";
import type { Grant, PermissionDecision, PermissionRequest } from "../model/permissions.ts";
import type { SendRequest, SessionOptions, TurnRequest } from "../model/request.ts";
import type { RunResult } from "../model/result.ts";
import type { SessionInfo, TurnInfo } from "../model/session.ts";

/** Bounds a wait. Neither a timeout nor an abort cancels a turn. */
export interface WaitOptions {
  /** With none, it waits as long as it takes. */
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

/** What a wait for turns found. */
export interface WaitResult {
  /** Turns that have ended, or that are stuck on a request for this caller to answer. */
  readonly ready: { readonly turn: TurnInfo; readonly permission?: PermissionRequest }[];
  /** Every turn that has not ended. */
  readonly pending: string[];
  readonly timedOut: boolean;
}

/** The sessions that one caller can see: all of them, or for a subagent its own subtree. */
export interface Sessions {
  /**
   * Starts a named agent at once, so that one that cannot start is an error here.
   *
   * @example
   * const session = await gateway.sessions.create({ permissions: "approve-edits" });
   * await session.send("Review src/").result;
   * const fork = await gateway.sessions.create({ history: session.transcript() });
   */
  create<Data = unknown, Inputs = Record<string, unknown>>(
    options?: SessionOptions<Data, Inputs>,
  ): Promise<Session<Data>>;
  get(id: string): Session;
  /** Oldest first, without the runs that have no idempotency key. With `destroyed: false` it leaves those out, and a long history costs nothing. */
  list(options?: { readonly destroyed?: boolean }): SessionInfo[];
  turn(id: string): Turn;
  /** Waits for any (the default) or all of the turns. A request to answer ends either early. */
  wait(
    turnIds: readonly string[],
    options?: WaitOptions & { readonly mode?: "any" | "all" },
  ): Promise<WaitResult>;
  /** Reads a page of events. With `timeoutMs`, it waits that long for the first. */
  events(query?: EventQuery & WaitOptions): Promise<EventPage>;
  /** Follows events until `signal` aborts. A slow reader costs no memory. */
  watch(query?: EventQuery & { readonly signal?: AbortSignal }): AsyncIterable<GatewayEvent>;
  /** The requests that are waiting for an answer. */
  permissions(): PermissionRequest[];
  /** Answers a request. A subagent can allow only what its own mode allows. */
  respond(permissionId: string, decision: PermissionDecision): PermissionRequest;
}

/** A conversation with an agent. Its turns run one at a time, in order. */
export interface Session<Data = unknown> {
  readonly id: string;
  readonly info: SessionInfo;
  /** Queues a turn. Once this returns, the turn is in the journal. */
  send(request: string | SendRequest): Turn<Data>;
  /** Adds to the running turn where the agent can. Otherwise it resolves to false. */
  steer(input: string | TurnRequest): Promise<boolean>;
  /** Steers the running turn where that keeps messages in order, and otherwise queues a turn. */
  deliver(
    input: string | TurnRequest,
    options?: { readonly queue?: boolean },
  ): Promise<Receipt<Data>>;
  /** Cancels the running turn. */
  interrupt(reason?: string): Promise<void>;
  /** The latest turns, oldest first. Default 100. */
  turns(limit?: number): TurnInfo[];
  /** All that was said and done in it, in order. */
  transcript(): Message[];
  /** The answers of "always allow" that stand in it, oldest first. */
  grants(): Grant[];
  /** Takes one back, so that the agent has to ask again. It returns whether there was such a grant. */
  revoke(grantId: string): boolean;
  /** Cancels its turns and ends it. `discard` also erases what was said from the journal. */
  destroy(options?: { readonly cascade?: boolean; readonly discard?: boolean }): Promise<void>;
}

/** What became of a message, and the turn that will answer it. */
export interface Receipt<Data = unknown> {
  readonly delivery: "started" | "steered" | "queued";
  readonly turn: Turn<Data>;
}

/** One task and its answer. Iterating it gives its events, ending with `result`. */
export interface Turn<Data = unknown> extends AsyncIterable<GatewayEvent> {
  readonly id: string;
  readonly info: TurnInfo;
  readonly input: TurnInput;
  /** Resolves whatever the agent does. */
  readonly result: Promise<RunResult<Data>>;
  /** Cancels it and the turns that it started, and resolves once it has stopped. */
  cancel(reason?: string): Promise<void>;
  /** Waits until its revision is above this one, or it has ended. */
  changed(afterRevision: number, options?: WaitOptions): Promise<TurnInfo>;
}

/** The conversations in a journal. Wherever it takes an id, the start of one will do. */
export interface History {
  /**
   * Latest first. Default: 50, from every folder, whoever started them.
   *
   * @example
   * const [latest] = gateway.history.list({ cwd: ".", limit: 1 });
   * await gateway.run({ prompt: "Now handle empty carts", resume: latest?.id });
   */
  list(options?: HistoryQuery): HistoryEntry[];
  /** The conversation with this id, or the one that holds this turn's changes. */
  find(id: string): HistoryEntry | undefined;
  transcript(id: string): Message[];
  /** What a turn changed. Given a conversation, its latest changes; given nothing, this project's. */
  diff(id?: string): Promise<ChangeDiff>;
  /**
   * Puts those files back, and reports that as changes of its own, which can be undone in turn. If one
   * was edited since, it changes nothing and throws `UNDO_CONFLICT`.
   */
  undo(id?: string, options?: { readonly dryRun?: boolean }): Promise<ChangeReport>;
  /** Copies files all or nothing, as changes that `undo` reverses. If something is in the way, it throws `APPLY_CONFLICT`. */
  copyFiles(request: CopyRequest): Promise<ChangeReport>;
  /** Ends a conversation, and removes it and the vendors' records of it. `warnings` name any that are left. */
  delete(id: string): Promise<{ id: string; warnings: string[] }>;
}

/** Which conversations to list. */
export interface HistoryQuery {
  /** Only those in this very folder. */
  readonly cwd?: string;
  readonly byAgent?: boolean;
  /** Only those with a turn under way, in any process. */
  readonly running?: boolean;
  readonly limit?: number;
}
