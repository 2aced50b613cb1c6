import type { FailureKind } from "./failure.ts";

/** How use is paid for. `overage` is a subscription that has passed its limit and bills per token. */
export type Billing = "subscription" | "api" | "overage" | "unknown";

/** What a vendor reports about its plan windows. Windows that it leaves out keep their last value. */
export interface QuotaReading {
  windows: Pick<QuotaWindow, "name" | "usedFraction" | "resetsAt" | "durationMs" | "model">[];
  /** Whether use goes on past a spent window, billed per token. */
  overage?: boolean;
  /** Set when the account is not what its login suggests, such as a seat that is billed by use. */
  billing?: Billing;
}

/** One limit, and how much of it is used. */
export interface QuotaWindow {
  /** For people, and the same on every reading: "5-hour", "weekly", "weekly opus". */
  name: string;
  /** The vendor's CLI, or a limit in the config. */
  source: "vendor" | "configured";
  /** From 0 to 1. */
  usedFraction: number;
  /** For a configured limit, which rolls: when it next has more room. */
  resetsAt: number | null;
  /** The window's whole length, where that is known. */
  durationMs?: number;
  observedAt: number;
  /** Where a vendor's window is heading, once there are enough readings of it. */
  forecast?: Forecast;
  /** Set when the window binds only the models whose name contains this. */
  model?: string;
}

/** At the pace so far, a window either runs out before its reset, or leaves this fraction unused. */
export type Forecast =
  | { runsOutAt: number; unusedFraction?: undefined }
  | { unusedFraction: number; runsOutAt?: undefined };

/** A reason to stay away from an agent for a while. */
export interface Hold {
  kind: FailureKind;
  until: number;
  /** Set when only the models whose name contains this are held. */
  model?: string;
  /** For a long hold: from this time, one attempt may test whether it still applies. */
  retestAt?: number;
}

/** What is known about one agent's quota at one moment. */
export interface QuotaSnapshot {
  agent: string;
  /** Tokens in the rolling window, `outsideTokens` included. */
  usedTokens: number;
  /** Tokens that the agent's CLI used outside Stitchwork. */
  outsideTokens: number;
  usedRequests: number;
  tokenLimit: number | null;
  requestLimit: number | null;
  /** The fraction left of the fullest window, or null when no window is known. */
  headroom: number | null;
  exhausted: boolean;
  /** True while a vendor window is spent and further use is billed per token. */
  overage: boolean;
  /** Whether use would go on past a spent window, billed per token. */
  overageEnabled?: boolean;
  /** How the vendor's readings say that this login pays. */
  billing?: Billing;
  /** Whether the agent has ever been seen on a plan. */
  hadPlan?: boolean;
  /** When the vendor last gave a reading, or else first gave an answer. */
  heardAt?: number;
  /** When the vendor was last asked for a reading, to compare it with other plans. */
  askedAt?: number;
  /** The attempts that are under way on this login, in every process. */
  running?: number;
  /** When an agent that is exhausted or on overage has room again; else when its oldest use lapses. */
  resetsAt: number | null;
  /** The end of its hold. */
  coolingUntil: number | null;
  hold: Hold | null;
  windows: QuotaWindow[];
}

/** One finished attempt, as the ledger keeps it. */
export interface AttemptRecord {
  /** When the attempt ended. */
  ts: number;
  agent: string;
  tokens: number;
  ok: boolean;
  /** True when the agent reported no tokens, so that they were counted from characters. */
  estimated: boolean;
  rateLimited?: boolean;
  durationMs?: number;
  /** How many agents had failed in the turn before this one. */
  fallbacks?: number;
  inputTokens?: number;
  outputTokens?: number;
  failure?: FailureKind;
  billing?: Billing;
  model?: string;
}

/** Tokens over the rolling window, in equal buckets, oldest first. */
export interface UsageHistory {
  /** The start of the first bucket. */
  from: number;
  bucketMs: number;
  agents: { agent: string; gatewayTokens: number[]; outsideTokens: number[] }[];
}

/** Far above any real count of tokens, and low enough for sums to stay exact. */
export const MAX_COUNT = 1e12;

/** Who pays, as far as a reading tells. Only a plan has windows. */
export function billingOf({ billing, windows }: QuotaReading): Billing | undefined {
  return billing ?? (windows.length > 0 ? "subscription" : undefined);
}

/** Who pays, given what the CLI says of its login and what the vendor's readings say. */
export function whoPays(ofLogin: Billing, ofReadings: Billing | undefined): Billing {
  return isBilled(ofLogin) ? ofLogin : (ofReadings ?? ofLogin);
}

/** Tokens, and where they went. */
export interface UsageTotals {
  /** Through Stitchwork, on a plan. */
  prepaidTokens: number;
  /** Through Stitchwork, on a key, on overage, or with nobody known to pay. */
  billedTokens: number;
  /** In the CLIs themselves. Their records do not say who paid. */
  outsideTokens: number;
  requests: number;
  /** The turns that another agent finished after the first had stopped. */
  savedByFailover: number;
}

/** Which use to add up. */
export interface UsageOptions {
  /** Epoch milliseconds. Default: seven days ago. The ledger keeps 35. */
  readonly since?: number;
  /** Default `day`, on this machine's clock. */
  readonly by?: "day" | "agent" | "model";
}

/** Use over a time. Days come in order, and agents and models by their tokens. */
export interface UsageReport extends Required<UsageOptions> {
  readonly rows: (UsageTotals & { key: string })[];
  readonly total: UsageTotals;
}

/** Whether it is known to be paid for per token. */
export function isBilled(billing: Billing): boolean {
  return billing === "api" || billing === "overage";
}
