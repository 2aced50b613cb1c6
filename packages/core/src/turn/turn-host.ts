import { SessionConversation } from "../agents/session-conversation.ts";
import type { Environment } from "../base/home.ts";
import type { Journal } from "../journal/journal.ts";
import type { AroundVerify } from "../model/command.ts";
import type { EventBody } from "../model/events.ts";
import type { TurnInput } from "../model/input.ts";
import type { Message, UserMessage } from "../model/message.ts";
import type { SessionInfo } from "../model/session.ts";
import { AttemptPermissions } from "../permissions/attempt-permissions.ts";
import type { TurnPlugins } from "./plugin.ts";
import type { Toolbox } from "./toolbox.ts";

/** What a turn needs from its session. Dispatch and its attempts see no more of it than this. */
export interface TurnHost {
  readonly id: string;
  readonly input: TurnInput;
  /** Its reason is the turn's failure. */
  readonly signal: AbortSignal;
  readonly conversation: SessionConversation;
  /** Decides on the requests of one attempt, for as long as `signal` has not aborted. */
  permissionsFor(
    agent: string,
    ownFolders: readonly string[],
    signal: AbortSignal,
  ): AttemptPermissions;
  readonly aroundVerify: AroundVerify;
  readonly plugins: TurnPlugins;
  readonly tools: Toolbox | undefined;
  /** The variables that the request gave. */
  readonly env: Environment | undefined;
  readonly budget: {
    spend(tokens: number): void;
    /** The budget, of this session or one above it, that has been used up. */
    spent(): number | undefined;
  };
  readonly past: SessionPast;
  session(): SessionInfo;
  emit(event: EventBody): void;
  readonly journal: Journal;
  /** Puts a text into a private file that the session's agents may read, and gives its path. */
  shareWithAgent(text: string): string;
  /** Gives up the turn's place among the running ones while it waits. */
  sleepWithoutSlot(ms: number): Promise<void>;
}

/** What has been said in a session so far. */
export interface SessionPast {
  /** Whether anything was said before this turn. */
  readonly exists: boolean;
  /** The transcript of the session, or of one turn. */
  messages(turnId?: string): Message[];
  /** What the user said or undid that may never have reached the agent. */
  unheard(): UserMessage[];
}
