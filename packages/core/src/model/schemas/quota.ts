import * as z from "zod";

import { billingSchema } from "./agent-events.ts";
import { failureKindSchema } from "./failure.ts";

export const holdSchema = z.object({
  kind: failureKindSchema,
  until: z.number(),
  model: z.string().optional(),
  retestAt: z.number().optional(),
});

export const quotaWindowSchema = z.object({
  name: z.string(),
  source: z.enum(["vendor", "configured"]),
  usedFraction: z.number(),
  resetsAt: z.number().nullable(),
  durationMs: z.number().optional(),
  observedAt: z.number(),
  forecast: z
    .union([z.object({ runsOutAt: z.number() }), z.object({ unusedFraction: z.number() })])
    .optional(),
  model: z.string().optional(),
});

export const quotaSnapshotSchema = z.object({
  agent: z.string(),
  usedTokens: z.number(),
  outsideTokens: z.number(),
  usedRequests: z.number(),
  tokenLimit: z.number().nullable(),
  requestLimit: z.number().nullable(),
  headroom: z.number().nullable(),
  exhausted: z.boolean(),
  overage: z.boolean(),
  overageEnabled: z.boolean().optional(),
  billing: billingSchema.optional(),
  hadPlan: z.boolean().optional(),
  heardAt: z.number().optional(),
  askedAt: z.number().optional(),
  running: z.number().optional(),
  resetsAt: z.number().nullable(),
  coolingUntil: z.number().nullable(),
  hold: holdSchema.nullable(),
  windows: z.array(quotaWindowSchema),
});

export const attemptRecordSchema = z.object({
  ts: z.number(),
  agent: z.string(),
  tokens: z.number().nonnegative(),
  ok: z.boolean().default(true),
  estimated: z.boolean().default(false),
  rateLimited: z.boolean().optional(),
  durationMs: z.number().optional(),
  fallbacks: z.number().optional(),
  inputTokens: z.number().optional(),
  outputTokens: z.number().optional(),
  failure: failureKindSchema.optional(),
  billing: billingSchema.optional(),
  model: z.string().optional(),
});

export const usageHistorySchema = z.object({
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
