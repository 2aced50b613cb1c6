import type { Question, ToolAction } from "./action.ts";

/** Every mode, from the strictest to the widest. */
export const PERMISSION_MODES = [
  "deny-all",
  "approve-reads",
  "approve-edits",
  "approve-sandboxed",
  "approve-all",
] as const;

/** How much an agent may do unasked. */
export type PermissionMode = (typeof PERMISSION_MODES)[number];

/** Rules that come before the mode, such as `npm test *`, `Read(./.env)` or `Edit(src/legacy/**)`. */
export interface PermissionPolicy {
  autoApprove?: string[];
  autoDeny?: string[];
  /** Put to the caller, even where the mode would approve. */
  escalate?: string[];
  /** For what no rule matches. Without it, the mode decides. */
  defaultAction?: "approve" | "deny" | "escalate";
}

/** An answer of "always allow" that still stands in a session. */
export interface Grant {
  /** The id of the request that was answered. */
  id: string;
  /** What was asked for then. */
  title: string;
  /** What it covers, as words for people. */
  covers: string;
}

/** An answer to a request. "Always" lasts while the session's gateway runs; `cancel` also ends the turn. */
export type PermissionOutcome =
  | "allow_once"
  | "allow_always"
  | "reject_once"
  | "reject_always"
  | "cancel";

/** What a caller may answer. */
export type PermissionDecision =
  | boolean
  | PermissionOutcome
  | {
      /** For questions: the choices made for each. */
      answers: string[][];
    }
  | {
      /** Refuses once, and tells the agent this reason. */
      refuse: string;
    }
  | {
      /** Refuses because nobody could be asked, and says what was in the way. */
      unanswered: string;
    };

/** An agent's request to act, or its question. */
export interface PermissionRequest extends ToolAction {
  id: string;
  sessionId: string;
  turnId: string;
  agent: string;
  /** Present when the agent asks the user something, rather than asking to act. */
  questions?: Question[];
  /** What an answer of "always" would cover, as words for people. */
  always?: string;
  /** The narrowest rules that would approve it unasked. */
  rules?: string[];
  state: "pending" | "resolved" | "expired" | "cancelled";
  outcome?: PermissionOutcome;
  /** The choices that were made for each question. */
  answers?: string[][];
  /** The reason that was given with a refusal. */
  reason?: string;
  /** What kept it from being put to anyone. */
  unanswered?: string;
  /** The session that answered, if one did. */
  resolvedBy?: string;
  requestedAt: number;
  expiresAt: number;
  resolvedAt?: number;
}

/** Decides what the mode does not approve. `signal` aborts once the request needs no answer. */
export type PermissionHandler = (
  request: PermissionRequest,
  context: { readonly signal: AbortSignal },
) => PermissionDecision | Promise<PermissionDecision>;

/** Something that an agent asked to do and was not allowed to. */
export interface Denial extends Pick<ToolAction, "kind" | "name" | "title" | "paths"> {
  /** `unattended`: nobody could be asked. `expired`: nobody answered in time. */
  by: "mode" | "policy" | "caller" | "unattended" | "expired";
  /** Why, and what would allow it. */
  message: string;
}

/** Every mode that needs no sandbox. An agent that asks before it acts can be held to these. */
export const ASKING_MODES = PERMISSION_MODES.filter((mode) => mode !== "approve-sandboxed");

export function isWider(mode: PermissionMode, than: PermissionMode): boolean {
  return PERMISSION_MODES.indexOf(mode) > PERMISSION_MODES.indexOf(than);
}

export function stricterOf(one: PermissionMode, other: PermissionMode): PermissionMode {
  return isWider(one, other) ? other : one;
}

export function isGrant(outcome: PermissionOutcome | undefined): boolean {
  return outcome === "allow_once" || outcome === "allow_always";
}
