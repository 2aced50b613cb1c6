import * as z from "zod";

import { questionSchema, toolActionSchema } from "../adapter/events.ts";
import { failureSchema } from "../adapter/failure.ts";
import { permissionModeSchema } from "../adapter/settings.ts";
import { sessionSettingsSchema } from "./request.ts";

export const sessionStateSchema = z.enum([
  "idle",
  "running",
  "waiting_permission",
  /** No process is open for it. The next turn resumes its conversation. */
  "dormant",
  /** Its last turn failed. It still takes turns. */
  "failed",
  "destroying",
  "destroyed",
]);

export const sessionInfoSchema = z.object({
  id: z.string(),
  parentId: z.string().optional(),
  /** The turn that the parent was running when it made this session. */
  createdByTurnId: z.string().optional(),
  /** 1 for a session with no parent, unless the gateway itself was started by an agent. */
  depth: z.number(),
  /** The `caller` of the gateway that made it. */
  caller: z.string(),
  /** Whether an agent made it, so that it counts towards `maxSubagents`. */
  delegated: z.boolean(),
  /** True for a run, which is destroyed when its one turn ends. */
  isRun: z.boolean(),
  /** The options in force, with defaults filled in. */
  settings: sessionSettingsSchema
    .required({
      agent: true,
      cwd: true,
      mode: true,
      permissions: true,
    })
    .extend({
      /** A skill's agents. They rank like `prefer`, but opt in to nothing. */
      suggested: z.array(z.string()).optional(),
    }),
  /** The widest mode that its creator could have given it. */
  ceiling: permissionModeSchema,
  schema: z.record(z.string(), z.unknown()).optional(),
  /** The agent that holds the conversation, and the vendor's id for it. */
  conversation: z
    .object({ agent: z.string(), id: z.string().optional(), resumable: z.boolean() })
    .optional(),
  state: sessionStateSchema,
  activeTurnId: z.string().optional(),
  queueDepth: z.number(),
  /** Its subagents' tokens included. */
  usedTokens: z.number(),
  lastFailure: failureSchema.optional(),
  createdAt: z.number(),
  updatedAt: z.number(),
});

/** A session at one moment. */
export type SessionInfo = z.infer<typeof sessionInfoSchema>;

export const turnInfoSchema = z.object({
  id: z.string(),
  sessionId: z.string(),
  /** The session that sent it, and that session's turn. Absent when it came from outside. */
  requestedBy: z.string().optional(),
  parentTurnId: z.string().optional(),
  state: z.enum(["queued", "running", "waiting_permission", "completed", "failed", "cancelled"]),
  /** Rises with every change. */
  revision: z.number(),
  /** Its place among the session's waiting turns when it was accepted, from 1. */
  queuePosition: z.number(),
  pendingPermissionId: z.string().optional(),
  failure: failureSchema.optional(),
  createdAt: z.number(),
  startedAt: z.number().optional(),
  completedAt: z.number().optional(),
});

/** A turn at one moment. */
export type TurnInfo = z.infer<typeof turnInfoSchema>;

export const permissionOutcomeSchema = z.enum([
  "allow_once",
  "allow_always",
  "reject_once",
  "reject_always",
  /** Rejects, and cancels the turn. */
  "cancel",
]);

/** An answer to a permission request. "Always" lasts while the session's gateway runs. */
export type PermissionOutcome = z.infer<typeof permissionOutcomeSchema>;

export const permissionRequestSchema = z.object({
  id: z.string(),
  sessionId: z.string(),
  turnId: z.string(),
  agent: z.string(),
  ...toolActionSchema.shape,
  /** Present when the agent asks the user something, rather than asking to act. */
  questions: z.array(questionSchema).optional(),
  state: z.enum(["pending", "resolved", "expired", "cancelled"]),
  outcome: permissionOutcomeSchema.optional(),
  /** The choices that were made for each question. */
  answers: z.array(z.array(z.string())).optional(),
  /** The reason that was given with a refusal. */
  reason: z.string().optional(),
  /** What kept it from being put to anyone. */
  unanswered: z.string().optional(),
  /** The session that answered, if one did. */
  resolvedBy: z.string().optional(),
  requestedAt: z.number(),
  expiresAt: z.number(),
  resolvedAt: z.number().optional(),
});

/** An agent's request to act, or its question. */
export type PermissionRequest = z.infer<typeof permissionRequestSchema>;

export const permissionDecisionSchema = z.union([
  z.boolean(),
  permissionOutcomeSchema,
  z.strictObject({ answers: z.array(z.array(z.string())) }),
  /** Refuses once, and tells the agent why. */
  z.strictObject({ refuse: z.string().max(10_000) }),
  /** Refuses because nobody could be asked, and says what was in the way. */
  z.strictObject({ unanswered: z.string().max(1000) }),
]);

/** Yes or no, an outcome, a refusal with its reason, or for questions the choices made for each. */
export type PermissionDecision = z.infer<typeof permissionDecisionSchema>;

/** Decides what the mode does not approve. `signal` aborts once the request needs no answer. */
export type PermissionHandler = (
  request: PermissionRequest,
  context: { readonly signal: AbortSignal },
) => PermissionDecision | Promise<PermissionDecision>;
