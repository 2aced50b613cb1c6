/** What each kind of failure is called, and what follows from it. */
const KINDS = {
  quota: { label: "out of quota", isLimit: true, passes: true, failsOver: true },
  rate_limit: { label: "rate-limited", isLimit: true, passes: true, steers: true, failsOver: true },
  overloaded: { label: "overloaded", isLimit: true, passes: true, steers: true, failsOver: true },
  billing: { label: "billing problem", isLimit: true, failsOver: true },
  auth: { label: "login failed", isFault: true, failsOver: true },
  context: { label: "context full", failsOver: true },
  other: { label: "failed" },
  unavailable: { label: "unavailable", isFault: true, failsOver: true },
  unreachable: { label: "unreachable", steers: true, failsOver: true },
  truncated: { label: "cut off" },
  timeout: { label: "timed out", isStop: true },
  cancelled: { label: "cancelled", isStop: true },
  interrupted: { label: "interrupted" },
  permission: { label: "not permitted" },
  budget: { label: "budget spent" },
  max_turns: { label: "out of model calls" },
  invalid_output: { label: "invalid answer" },
  verify_failed: { label: "check failed" },
  conversation_lost: { label: "conversation lost" },
} as const;

/** Why a turn can fail: the vendors' reasons, and those that arise in the gateway. */
export type FailureKind = keyof typeof KINDS;

/** The kinds of failure that a vendor's message can state. */
export type VendorFailureKind =
  | "quota"
  | "rate_limit"
  | "overloaded"
  | "billing"
  | "auth"
  | "context"
  | "other";

export const FAILURE_KINDS = Object.keys(KINDS) as FailureKind[];

/** Why a turn did not succeed. */
export interface Failure {
  kind: FailureKind;
  /** What went wrong, and what to do next. */
  message: string;
  /** When the limit lifts, in epoch milliseconds, if that is known. */
  resetsAt?: number;
  /** Set when the limit binds only the models whose name contains this. */
  model?: string;
  /** The HTTP status with which the vendor refused the model request, if nothing else explains it. */
  status?: number;
  /** True when the agent's process died in the middle of its work. */
  crashed?: boolean;
}

/** What follows from a kind of failure. */
export interface FailureTraits {
  /** A word or two for people: "out of quota". */
  readonly label: string;
  /** The vendor holds the account, or one of its models, back. */
  readonly isLimit?: boolean;
  /** A limit that time alone lifts. */
  readonly passes?: boolean;
  /** The agent is not refused afterwards, but goes to the back of the line. */
  readonly steers?: boolean;
  /** This process's own trouble with the agent: its login, or its start. */
  readonly isFault?: boolean;
  /** The gateway stopped an agent that was doing nothing wrong. */
  readonly isStop?: boolean;
  /** Another agent might succeed. */
  readonly failsOver?: boolean;
}

/** What follows from a kind of failure. */
export function traitsOf(kind: FailureKind): FailureTraits {
  return KINDS[kind];
}
