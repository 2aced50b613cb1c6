import type { Failure } from "../model/failure.ts";
import type { Billing, QuotaSnapshot } from "../model/quota.ts";

/** What the caller asked for, and what has happened in the turn so far. */
export interface RouteRequest {
  /** An agent's id, or `"auto"`. */
  readonly agent: string;
  readonly prefer?: readonly string[];
  /** Ranked after `prefer`. Unlike it, this opts no agent in to `auto` or to per-token bills. */
  readonly suggested?: readonly string[];
  /** Ids or vendors that come after all the others, unless they are preferred. */
  readonly avoid?: readonly string[];
  /** The agent that an `auto` session is on. It stays there while it can. */
  readonly current?: string;
  /** The agents that have failed in this turn. */
  readonly tried?: readonly string[];
  /** True if the caller waits out a refusal, and so needs no advice to. */
  readonly waitForQuota?: boolean;
  readonly now: number;
}

/** All that the router knows about one agent. */
export interface Candidate {
  readonly id: string;
  /** Default: its id. */
  readonly vendor?: string;
  /** The share of each window that `auto` leaves to the user. */
  readonly reserve?: number;
  readonly enabled: boolean;
  /** True for a preset that the user has not enabled: it runs only when named or preferred. */
  readonly optIn?: boolean;
  readonly installed: boolean;
  /** The command that installs it. */
  readonly installHint?: string;
  readonly billing: Billing;
  /** Why its CLI failed to say how it is billed. It may then be on a plan, or billed per token. */
  readonly billingDoubt?: string;
  /** What the user has said about per-token bills, with `allowMetered` or `billing: "api"`. */
  readonly meteredAllowed?: boolean;
  /** True if the user added or enabled it by hand, so that it may run though nobody knows who pays. */
  readonly addedByUser?: boolean;
  /** Why it cannot honour a restriction of this request, and what would change that. */
  readonly unsupported?: string;
  /** A failed login or start that this process saw lately. It keeps the agent out of `auto`. */
  readonly fault?: Failure;
  readonly quota: QuotaSnapshot;
}

/** A routing decision, with its reasons. */
export interface Route {
  /** The choice, or null for a refusal. */
  agent: string | null;
  routedBy: "explicit" | "auto";
  /** One for each agent considered: the choice first, then the others that could run, in order. */
  verdicts: { agent: string; eligible: boolean; reason: string }[];
  /** With no agent: why not, and what would change it. `resetsAt` is set if waiting would. */
  refusal?: Failure;
}
