import * as z from "zod";

import { billingSchema, toolActionSchema } from "./agent-events.ts";
import { failureSchema } from "./failure.ts";
import { metadataSchema } from "./settings.ts";

export const usageSchema = z.object({
  inputTokens: z.number(),
  outputTokens: z.number(),
  cachedTokens: z.number(),
  totalTokens: z.number(),
  estimated: z.boolean(),
});

export const denialSchema = z.object({
  ...toolActionSchema.pick({ kind: true, name: true, title: true, paths: true }).shape,
  by: z.enum(["mode", "policy", "caller", "unattended", "expired"]),
  message: z.string(),
});

export const attemptSummarySchema = z.object({
  agent: z.string(),
  model: z.string().nullable(),
  billing: billingSchema,
  usage: usageSchema,
  durationMs: z.number(),
  failure: failureSchema.optional(),
});

export const fileChangeSchema = z.object({
  path: z.string(),
  kind: z.enum(["added", "modified", "deleted"]),
});

export const runResultSchema = z.object({
  id: z.string(),
  sessionId: z.string(),
  attempts: z.array(attemptSummarySchema),
  agent: z.string().nullable(),
  ok: z.boolean(),
  output: z.string(),
  data: z.unknown().optional(),
  usage: usageSchema,
  durationMs: z.number(),
  exitCode: z.number().nullable(),
  routedBy: z.enum(["explicit", "auto"]),
  fallbacks: z.array(z.object({ agent: z.string(), reason: z.string(), failure: failureSchema })),
  model: z.string().nullable(),
  billing: billingSchema,
  changedFiles: z.array(z.string()),
  changes: z.array(fileChangeSchema),
  changesPartial: z.boolean().optional(),
  verified: z.boolean().optional(),
  denied: z.array(denialSchema),
  warnings: z.array(z.string()),
  metadata: metadataSchema.optional(),
  failure: failureSchema.optional(),
  refused: z.boolean().optional(),
});
