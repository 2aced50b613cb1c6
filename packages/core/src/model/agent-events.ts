import type { PlanStep, ToolAction } from "./action.ts";
import type { Failure } from "./failure.ts";
import type { Billing, QuotaReading } from "./quota.ts";

/** More of a message. Text with another `messageId`, or after a tool call, starts a new one. */
export interface TextEvent {
  type: "text";
  text: string;
  messageId?: string;
}

/** The whole state of one tool call, sent when it starts when it ends, and again if more is learnt of it. */
export interface ToolEvent extends ToolAction {
  type: "tool";
  /** Unique within its attempt. */
  id: string;
  status: "running" | "completed" | "failed";
  output?: string;
  /** A command's, where the agent reports it. */
  exitCode?: number;
}

/** Tokens to add. */
export interface UsageEvent {
  type: "usage";
  /** Includes `cachedTokens`. */
  inputTokens: number;
  /** Includes reasoning. */
  outputTokens: number;
  cachedTokens?: number;
  /** True if the agent did not count them all. */
  estimated?: boolean;
}

/** What an agent reports during a turn, the same for every vendor. */
export type AgentEvent =
  | TextEvent
  | ToolEvent
  | UsageEvent
  | {
      /** The current message was abandoned: drop its text. */
      type: "text_reset";
      messageId?: string;
    }
  | {
      /** More of the model's reasoning. */
      type: "thought";
      text: string;
    }
  | {
      /** The agent's whole plan or to-do list, as it now stands. */
      type: "plan";
      steps: PlanStep[];
    }
  | {
      /** One model request, before its tools run. With these, core enforces `maxTurns`. */
      type: "step";
    }
  | {
      /** The conversation now holds a message that was steered into the turn. */
      type: "heard";
      text: string;
    }
  | { type: "model"; model: string }
  | { type: "billing"; billing: Billing }
  | ({ type: "quota" } & QuotaReading)
  | {
      /** A model request failed and the CLI means to try again. The gateway decides whether it may. */
      type: "retry";
      failure: Failure;
      retryAt?: number;
    }
  | { type: "warning"; message: string }
  | {
      /** The CLI's stderr, and whatever it printed that is not protocol. */
      type: "diagnostic";
      text: string;
    }
  | {
      /** A vendor's event that the adapter does not know. */
      type: "raw";
      event: unknown;
    };

/** The member of an event union that has the given `type`. */
export type EventOf<Event, Type extends string> = Extract<Event, { type: Type }>;
