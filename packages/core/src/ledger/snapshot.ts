import * as z from "zod";

import { billingSchema } from "../adapter/events.ts";
import { type FailureKind, failureKindSchema } from "../adapter/failure.ts";

export const holdSchema = z.object({
  kind: failureKindSchema,
  until: z.number(),
  /** Set when only the models whose name contains this are held. */
  model: z.string().optional(),
  /** For a long hold: from this time, one attempt may test whether it still applies. */
  retestAt: z.number().optional(),
});

/** A reason to stay away from an agent for a while. */
export type Hold = z.infer<typeof holdSchema>;

/** Whether a hold of this kind only moves an agent to the back of the line. */
export function onlySteers(kind: FailureKind): boolean {
  return kind === "rate_limit" || kind === "overloaded" || kind === "unreachable";
}

export const quotaWindowSchema = z.object({
  name: z.string(),
  source: z.enum(["vendor", "configured"]),
  usedFraction: z.number(),
  resetsAt: z.number().nullable(),
  observedAt: z.number(),
  /** Set when the window binds only the models whose name contains this. */
  model: z.string().optional(),
});

/** One limit, and how much of it is used. */
export type QuotaWindow = z.infer<typeof quotaWindowSchema>;

export const quotaSnapshotSchema = z.object({
  agent: z.string(),
  /** Tokens in the rolling window, `outsideTokens` included. */
  usedTokens: z.number(),
  outsideTokens: z.number(),
  usedRequests: z.number(),
  tokenLimit: z.number().nullable(),
  requestLimit: z.number().nullable(),
  /** The fraction left of the fullest window, or null when no window is known. */
  headroom: z.number().nullable(),
  exhausted: z.boolean(),
  /** True while a vendor window is spent and further use is billed per token. */
  overage: z.boolean(),
  /** Whether use would go on past a spent window, billed per token. */
  overageEnabled: z.boolean().optional(),
  /** How the vendor's readings say that this login pays. */
  billing: billingSchema.optional(),
  /** Whether the agent has ever been seen on a plan. */
  hadPlan: z.boolean().optional(),
  /** When the vendor last gave a reading, or else first gave an answer. */
  heardAt: z.number().optional(),
  /** The attempts that are under way on this login, in every process. */
  running: z.number().optional(),
  /** When an agent that is exhausted or on overage has room again; else when its oldest use lapses. */
  resetsAt: z.number().nullable(),
  coolingUntil: z.number().nullable(),
  hold: holdSchema.nullable(),
  windows: z.array(quotaWindowSchema),
});

/** What is known about one agent's quota at one moment. */
export type QuotaSnapshot = z.infer<typeof quotaSnapshotSchema>;

export const attemptRecordSchema = z.object({
  /** When the attempt ended. */
  ts: z.number(),
  agent: z.string(),
  tokens: z.number().nonnegative(),
  ok: z.boolean().default(true),
  estimated: z.boolean().default(false),
  rateLimited: z.boolean().optional(),
  durationMs: z.number().optional(),
  /** How many agents had failed in the turn before this one. */
  fallbacks: z.number().optional(),
  inputTokens: z.number().optional(),
  outputTokens: z.number().optional(),
  failure: failureKindSchema.optional(),
  billing: billingSchema.optional(),
  model: z.string().optional(),
});

/** One finished attempt. */
export type AttemptRecord = z.infer<typeof attemptRecordSchema>;

export const usageHistorySchema = z.object({
  /** The start of the first bucket. */
  from: z.number(),
  bucketMs: z.number(),
  agents: z.array(
    z.object({
      agent: z.string(),
      gatewayTokens: z.array(z.number()),
      outsideTokens: z.array(z.number()),
    }),
  ),
});

/** Tokens over the rolling window, in equal buckets, oldest first. */
export type UsageHistory = z.infer<typeof usageHistorySchema>;
