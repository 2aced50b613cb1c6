import * as z from "zod";

import { failureSchema } from "./failure.ts";

export const billingSchema = z.enum(["subscription", "api", "overage", "unknown"]);

export const quotaReadingSchema = z.object({
  windows: z.array(
    z.object({
      name: z.string(),
      usedFraction: z.number(),
      resetsAt: z.number().nullable(),
      durationMs: z.number().positive().optional(),
      model: z.string().optional(),
    }),
  ),
  overage: z.boolean().optional(),
  billing: billingSchema.optional(),
});

export const toolKindSchema = z.enum([
  "read",
  "search",
  "edit",
  "delete",
  "move",
  "execute",
  "fetch",
  "think",
  "other",
]);

export const toolActionSchema = z.object({
  kind: toolKindSchema,
  name: z.string(),
  title: z.string(),
  paths: z.array(z.string()).optional(),
  mcpServer: z.string().optional(),
  input: z.unknown().optional(),
  diff: z.string().optional(),
});

export const questionSchema = z.object({
  question: z.string(),
  options: z.array(z.string()),
  descriptions: z.array(z.string()).optional(),
  multiple: z.boolean().optional(),
});

export const planStepSchema = z.object({
  text: z.string(),
  status: z.enum(["pending", "in_progress", "completed"]),
});

export const agentEventSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string(), messageId: z.string().optional() }),
  z.object({ type: z.literal("text_reset"), messageId: z.string().optional() }),
  z.object({ type: z.literal("thought"), text: z.string() }),
  z.object({
    type: z.literal("tool"),
    id: z.string(),
    status: z.enum(["running", "completed", "failed"]),
    ...toolActionSchema.shape,
    output: z.string().optional(),
    exitCode: z.number().optional(),
  }),
  z.object({ type: z.literal("plan"), steps: z.array(planStepSchema) }),
  z.object({ type: z.literal("step") }),
  z.object({ type: z.literal("heard"), text: z.string() }),
  z.object({
    type: z.literal("usage"),
    inputTokens: z.number(),
    outputTokens: z.number(),
    cachedTokens: z.number().optional(),
    estimated: z.boolean().optional(),
  }),
  z.object({ type: z.literal("model"), model: z.string() }),
  z.object({ type: z.literal("billing"), billing: billingSchema }),
  z.object({ type: z.literal("quota"), ...quotaReadingSchema.shape }),
  z.object({ type: z.literal("retry"), failure: failureSchema, retryAt: z.number().optional() }),
  z.object({ type: z.literal("warning"), message: z.string() }),
  z.object({ type: z.literal("diagnostic"), text: z.string() }),
  z.object({ type: z.literal("raw"), event: z.unknown() }),
]);
