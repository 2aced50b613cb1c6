import type { PlanStep, ToolAction } from "./action.ts";
import type { Failure } from "./failure.ts";
import type { Attachment } from "./input.ts";
import type { RunResult } from "./result.ts";

/** Words of the user's. */
export interface UserMessage {
  readonly role: "user";
  readonly text: string;
  readonly attachments?: Attachment[];
  /** How it was said, if not as the prompt of a turn. A refusal's `text` is its reason, and may be empty. */
  readonly via?: "steering" | "answer" | "refusal" | "undo";
  /** The question that was answered, or the action that was refused. */
  readonly about?: string;
  /** Set for a prompt whose turn is still waiting, or was cancelled before it started. */
  readonly state?: "queued" | "withdrawn";
}

/** What an agent said, or thought. */
export interface AgentMessage {
  readonly role: "assistant" | "thought";
  readonly text: string;
}

/** One tool call. */
export interface ToolMessage extends ToolAction {
  readonly role: "tool";
  /** `stopped`: its attempt ended while it ran. */
  readonly status: "running" | "completed" | "failed" | "denied" | "stopped";
  /** For a call that was denied, the reason. */
  readonly output?: string;
  /** A command's, where the agent reports it. */
  readonly exitCode?: number;
}

/** An agent's plan or to-do list. A later one replaces it. */
export interface PlanMessage {
  readonly role: "plan";
  readonly steps: PlanStep[];
}

/** Something that the gateway has to say, in one line. */
export interface NoticeMessage {
  readonly role: "notice";
  /** `request`: a call waits for permission. `permission`: it was allowed, or nobody answered. */
  readonly topic:
    | "attempt"
    | "failover"
    | "retry"
    | "waiting"
    | "warning"
    | "request"
    | "permission";
  readonly text: string;
  /** For that topic: who stopped, why, and who takes over. */
  readonly failover?: { readonly from: string; readonly to: string; readonly failure: Failure };
}

/** The end of a turn. */
export interface EndMessage {
  readonly role: "end";
  readonly result: RunResult;
}

/** A message without its place in a session. */
export type MessageBody =
  | UserMessage
  | AgentMessage
  | ToolMessage
  | PlanMessage
  | NoticeMessage
  | EndMessage;

/** Where a message belongs. */
export interface MessagePlace {
  /** Unique within its session. */
  readonly id: string;
  /** When it began, in epoch milliseconds. */
  readonly at: number;
  /** Absent for the messages that a session started from. */
  readonly turnId?: string;
  /** The agent that was at work. */
  readonly agent?: string;
}

/** One item of a transcript. It is replaced when it changes, and never altered. */
export type Message = MessagePlace & MessageBody;
