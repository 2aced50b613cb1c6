import type { AgentEvent } from "./agent-events.ts";
import type { Failure } from "./failure.ts";
import type { Metadata, TurnInput } from "./input.ts";
import type { MessageBody } from "./message.ts";
import type { Denial, PermissionRequest } from "./permissions.ts";
import type { AttemptSummary, FileChange, RunResult } from "./result.ts";
import type { SessionState } from "./session.ts";

type Said = Omit<TurnInput, "idempotencyKey">;

/** An event without its place in time. */
export type EventBody =
  | AgentEvent
  | { type: "session_created"; agent: string }
  | { type: "session_state"; state: SessionState }
  | {
      /** The session is now on this conversation of this agent. */
      type: "conversation";
      agent: string;
      id?: string;
    }
  | {
      /** The messages that the session started from. */
      type: "history";
      messages: MessageBody[];
    }
  | ({
      /** The first event of every turn. */
      type: "queued";
      queuePosition: number;
    } & Said)
  | { type: "started" }
  | ({
      /** The user added to the running turn. */
      type: "steered";
    } & Said)
  | {
      /** An agent starts. */
      type: "attempt";
      agent: string;
      reason: string;
    }
  | ({ type: "attempt_ended" } & AttemptSummary)
  | {
      /** A message begins. It ends with `text_end`, or is withdrawn by `text_reset`. */
      type: "text_start";
      messageId: string;
    }
  | { type: "text_end"; messageId: string }
  | { type: "failover"; from: string; to: string; failure: Failure }
  | {
      /** No agent can take the turn now, and it waits for one. */
      type: "waiting";
      until: number;
      reason: string;
    }
  | { type: "permission_requested"; request: PermissionRequest }
  | { type: "permission_resolved"; request: PermissionRequest }
  | {
      /** The agent was not allowed to do something. */
      type: "denied";
      denial: Denial;
    }
  | {
      /** The user put back the files of a turn, or of an earlier undo. */
      type: "undo";
      id: string;
      undoes: string;
      changes: FileChange[];
    }
  | {
      /** The last event of every turn. */
      type: "result";
      result: RunResult;
    };

/** Where an event belongs. */
export interface EventPlace {
  /** Its place in the journal. */
  cursor: number;
  /** Epoch milliseconds. */
  at: number;
  sessionId: string;
  turnId?: string;
  /** The number of the attempt that it belongs to, from 1. */
  attempt?: number;
  /** What its turn or session was given. */
  metadata?: Metadata;
}

/** Anything that happens in a session. */
export type GatewayEvent = EventPlace & EventBody;

/** Which events to read. */
export interface EventQuery {
  /** A cursor. Default 0, the beginning. */
  readonly after?: number;
  /** With neither this nor `turnId`, the events of runs with no idempotency key are left out. */
  readonly sessionId?: string;
  readonly turnId?: string;
  /** Starts no further back than this many events from the end. */
  readonly last?: number;
  /** Default 100. A page also ends once it holds 4 MB. */
  readonly limit?: number;
}

/** Events in order. */
export interface EventPage {
  readonly events: GatewayEvent[];
  /** The `after` for the next page. */
  readonly cursor: number;
  readonly hasMore: boolean;
}
