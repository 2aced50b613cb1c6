import * as z from "zod";

import { agentEventSchema, planStepSchema, toolActionSchema } from "./agent-events.ts";
import { failureSchema } from "./failure.ts";
import { permissionRequestSchema, sessionStateSchema } from "./records.ts";
import { turnInputSchema } from "./request.ts";
import { attemptSummarySchema, denialSchema, fileChangeSchema, runResultSchema } from "./result.ts";
import { attachmentSchema } from "./settings.ts";

const spoken = { text: z.string(), agent: z.string().optional() };

export const messageBodySchema = z.discriminatedUnion("role", [
  z.object({
    role: z.literal("user"),
    ...spoken,
    attachments: z.array(attachmentSchema).optional(),
    via: z.enum(["steering", "answer", "refusal", "undo"]).optional(),
    about: z.string().optional(),
    state: z.enum(["queued", "withdrawn"]).optional(),
  }),
  z.object({ role: z.literal(["assistant", "thought"]), ...spoken }),
  z.object({
    role: z.literal("tool"),
    ...toolActionSchema.shape,
    status: z.enum(["running", "completed", "failed", "denied", "stopped"]),
    output: z.string().optional(),
    exitCode: z.number().optional(),
  }),
  z.object({ role: z.literal("plan"), steps: z.array(planStepSchema) }),
  z.object({
    role: z.literal("notice"),
    ...spoken,
    topic: z.enum(["attempt", "failover", "retry", "waiting", "warning", "request", "permission"]),
    failover: z.object({ from: z.string(), to: z.string(), failure: failureSchema }).optional(),
  }),
  z.object({ role: z.literal("end"), result: runResultSchema }),
]);

export const messageSchema = z.intersection(
  z.object({
    id: z.string(),
    at: z.number(),
    turnId: z.string().optional(),
    agent: z.string().optional(),
  }),
  messageBodySchema,
);

/** Messages to start from. A message's id and time are dropped, and made anew. */
export const historySchema = z.array(messageBodySchema).max(100_000);

export const eventBodySchema = z.discriminatedUnion("type", [
  ...agentEventSchema.options,
  z.object({ type: z.literal("session_created"), agent: z.string() }),
  z.object({ type: z.literal("session_state"), state: sessionStateSchema }),
  z.object({ type: z.literal("conversation"), agent: z.string(), id: z.string().optional() }),
  z.object({
    type: z.literal("queued"),
    queuePosition: z.number(),
    ...turnInputSchema.omit({ idempotencyKey: true }).shape,
  }),
  z.object({ type: z.literal("started") }),
  z.object({ type: z.literal("steered"), ...turnInputSchema.omit({ idempotencyKey: true }).shape }),
  z.object({ type: z.literal("history"), messages: historySchema }),
  z.object({ type: z.literal("text_start"), messageId: z.string() }),
  z.object({ type: z.literal("text_end"), messageId: z.string() }),
  z.object({ type: z.literal("attempt_ended"), ...attemptSummarySchema.shape }),
  z.object({ type: z.literal("denied"), denial: denialSchema }),
  z.object({ type: z.literal("attempt"), agent: z.string(), reason: z.string() }),
  z.object({
    type: z.literal("failover"),
    from: z.string(),
    to: z.string(),
    failure: failureSchema,
  }),
  z.object({ type: z.literal("waiting"), until: z.number(), reason: z.string() }),
  z.object({ type: z.literal("permission_requested"), request: permissionRequestSchema }),
  z.object({ type: z.literal("permission_resolved"), request: permissionRequestSchema }),
  z.object({
    type: z.literal("undo"),
    id: z.string(),
    undoes: z.string(),
    changes: z.array(fileChangeSchema),
  }),
  z.object({ type: z.literal("result"), result: runResultSchema }),
]);
