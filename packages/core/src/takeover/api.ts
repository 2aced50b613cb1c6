import type { ConversationInfo, ConversationRef } from "../model/conversation.ts";
import type { Attachment, SessionSettings } from "../model/input.ts";
import type { Route } from "../router/route.ts";

/** A conversation, and what its next agent is to do. */
export interface HandoverRequest {
  readonly from: ConversationRef;
  /** Default: to go on with the user's latest request. */
  readonly prompt?: string;
}

/** What the next agent is told. */
export interface HandoverText {
  readonly text: string;
  readonly attachments: Attachment[];
  readonly warnings: string[];
}

/** Which agent's UI, and where. */
export type UiChoice = Pick<SessionSettings, "agent" | "prefer" | "exclude" | "cwd" | "model">;

/** How to open a UI. */
export interface UiRequest extends UiChoice, Partial<HandoverRequest> {
  /** More arguments for the vendor's CLI. */
  readonly args?: readonly string[];
  /** A UI to end, once all is ready for this one. If this one cannot start, that one stays. */
  readonly replacing?: AgentUi;
  /** Is told what the next agent will lack. */
  readonly onWarning?: (message: string) => void;
}

/** The vendors' own terminal UIs. */
export interface Uis {
  /** Which agent would be opened, under the same rules as a run. It opens nothing. */
  choose(choice?: UiChoice): Promise<Route>;
  /**
   * Opens a UI on this process's terminal. It throws `AGENT_UNAVAILABLE` if no agent can take it.
   *
   * @example
   * const [from] = await gateway.conversations({ limit: 1 });
   * const ui = await gateway.ui.open({ from, exclude: from && [from.vendor] });
   * process.exitCode = await ui.exited;
   */
  open(request?: UiRequest): Promise<AgentUi>;
}

/** A vendor's UI that has the terminal. */
export interface AgentUi {
  readonly agent: string;
  /** Its exit code, or 128 plus the number of the signal that ended it. */
  readonly exited: Promise<number>;
  /** Resolves to its conversation when that next stops at a spent plan, or to undefined once it has ended. */
  nextLimit(): Promise<ConversationInfo | undefined>;
  /** Freezes it, and leaves the terminal as it had it: raw, and perhaps on its own screen. */
  pause(): void;
  /** Lets it go on, and makes it draw itself again. */
  resume(): Promise<void>;
  /** Ends it and all that it started, and restores the terminal. */
  end(): Promise<void>;
}
