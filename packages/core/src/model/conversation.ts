import type { Failure } from "./failure.ts";

/** Names a conversation that lies outside the request: a vendor's own, or one in the history. */
export interface ConversationRef {
  /** The agent that had it last. */
  readonly agent: string;
  readonly id: string;
  /** The folder that it belongs to. Default: the request's. */
  readonly cwd?: string;
}

/** A conversation that can be taken over. */
export interface ConversationInfo extends ConversationRef {
  readonly cwd: string;
  /** The id that stands for every account of its agent. */
  readonly vendor: string;
  /** Who keeps it: the agent's own CLI, or Stitchwork. */
  readonly source: "vendor" | "history";
  /** Epoch milliseconds. */
  readonly updatedAt: number;
  /** The start of its first prompt. */
  readonly firstLine: string;
  /** The spent plan at which it stopped, if it did. */
  readonly limit?: Failure;
  /** True if it is still open, and its agent may go on by itself. */
  readonly isOpen: boolean;
}

/** Which conversations to list. */
export interface ConversationQuery {
  /** Default: the gateway's folder. */
  readonly cwd?: string;
  readonly agent?: string;
  /** The start of an id. */
  readonly id?: string;
  /** Default 20. */
  readonly limit?: number;
}

/** The task of a takeover for which the user gave none. */
export const GO_ON = "Go on with the user's latest request, from where the work stopped.";

/** What a UI shows in place of the handover, and what sets its agent to work. */
export const KICK_OFF = "Continue the work that was handed over to you.";

const FIRST_LINE_LENGTH = 200;

/** A prompt as a list shows it. */
export function firstLineOf(prompt: string): string {
  return (/\S.*/.exec(prompt)?.[0] ?? "").slice(0, FIRST_LINE_LENGTH).trimEnd().toWellFormed();
}
