import * as z from "zod";

import { questionSchema, toolActionSchema } from "./agent-events.ts";
import { permissionOutcomeSchema } from "./decision.ts";
import { failureSchema } from "./failure.ts";
import { sessionSettingsSchema } from "./request.ts";
import { metadataSchema, permissionModeSchema } from "./settings.ts";

export const sessionStateSchema = z.enum([
  "idle",
  "running",
  "waiting_permission",
  "dormant",
  "failed",
  "destroying",
  "destroyed",
]);

export const sessionInfoSchema = z.object({
  id: z.string(),
  parentId: z.string().optional(),
  createdByTurnId: z.string().optional(),
  depth: z.number(),
  caller: z.string(),
  delegated: z.boolean(),
  byAgent: z.literal(true).optional(),
  isRun: z.boolean(),
  isUnlisted: z.literal(true).optional(),
  settings: sessionSettingsSchema
    .required({
      agent: true,
      cwd: true,
      mode: true,
      permissions: true,
    })
    .extend({
      suggested: z.array(z.string()).optional(),
      skillFolder: z.string().optional(),
    }),
  ceiling: permissionModeSchema,
  schema: z.record(z.string(), z.unknown()).optional(),
  toolNames: z.array(z.string()).optional(),
  envNames: z.array(z.string()).optional(),
  metadata: metadataSchema.optional(),
  conversation: z
    .object({ agent: z.string(), id: z.string().optional(), resumable: z.boolean() })
    .optional(),
  vendorRecords: z.array(z.object({ agent: z.string(), id: z.string() })).optional(),
  heardAt: z.number().optional(),
  state: sessionStateSchema,
  activeTurnId: z.string().optional(),
  queueDepth: z.number(),
  usedTokens: z.number(),
  lastFailure: failureSchema.optional(),
  unheardTurnIds: z.array(z.string()).optional(),
  createdAt: z.number(),
  updatedAt: z.number(),
});

export const turnInfoSchema = z.object({
  id: z.string(),
  sessionId: z.string(),
  requestedBy: z.string().optional(),
  parentTurnId: z.string().optional(),
  state: z.enum(["queued", "running", "waiting_permission", "completed", "failed", "cancelled"]),
  revision: z.number(),
  queuePosition: z.number(),
  pendingPermissionId: z.string().optional(),
  metadata: metadataSchema.optional(),
  failure: failureSchema.optional(),
  createdAt: z.number(),
  startedAt: z.number().optional(),
  completedAt: z.number().optional(),
});

export const permissionRequestSchema = z.object({
  id: z.string(),
  sessionId: z.string(),
  turnId: z.string(),
  agent: z.string(),
  ...toolActionSchema.shape,
  questions: z.array(questionSchema).optional(),
  state: z.enum(["pending", "resolved", "expired", "cancelled"]),
  outcome: permissionOutcomeSchema.optional(),
  answers: z.array(z.array(z.string())).optional(),
  reason: z.string().optional(),
  unanswered: z.string().optional(),
  always: z.string().optional(),
  rules: z.array(z.string()).optional(),
  resolvedBy: z.string().optional(),
  requestedAt: z.number(),
  expiresAt: z.number(),
  resolvedAt: z.number().optional(),
});
