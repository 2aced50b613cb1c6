import { fileChangeSchema } from "@stitchwork/core/schemas";
import * as z from "zod";

import { TASK_STATES } from "../read/task.ts";

const commandResultSchema = z.object({
  output: z.string(),
  exitCode: z.number().optional(),
  fault: z.string().optional(),
});

export const taskSchema = z.object({
  id: z.string(),
  state: z.enum(TASK_STATES),
  title: z.string(),
  branch: z.string(),
  base: z.string(),
  commit: z.string(),
  cwd: z.string(),
  createdAt: z.number(),
  endedAt: z.number().optional(),
  reason: z.string().optional(),
  agent: z.string().optional(),
  sessionId: z.string().optional(),
  worktree: z.string().optional(),
  verify: z.string().optional(),
  verified: z.boolean(),
  failedOnBase: z.boolean().optional(),
  changes: z.array(fileChangeSchema),
  changedLines: z.number(),
  changedTests: z.array(z.string()),
  tokens: z.number(),
  warnings: z.array(z.string()),
  after: z.string().optional(),
  bestOf: z
    .object({
      ids: z.array(z.string()),
      rank: z.number().optional(),
      reason: z.string().optional(),
    })
    .optional(),
});

export const taskDetailsSchema = taskSchema.extend({
  messages: z.array(z.string()),
  output: z.string().optional(),
  check: commandResultSchema.optional(),
  baseCheck: commandResultSchema.optional(),
});
