// The zod schemas of what a queue takes and gives, for a door that checks or describes them.
import { isAbsolute } from "node:path";

import {
  fileChangeSchema,
  permissionModeSchema,
  sessionSettingsSchema,
  turnInputSchema,
} from "@stitchwork/core/schemas";
import * as z from "zod";

import { MAX_TASKS_AT_ONCE, MAX_TASK_LENGTH, TASK_STATES } from "../read/task.ts";

const command = z.string().max(10_000).regex(/\S/, "give a command");

const patternInProject = z
  .string()
  .min(1)
  .refine(
    (pattern) => !isAbsolute(pattern) && !/^~|\.\./.test(pattern),
    "give a path inside the repository, such as .env",
  );

export const taskSettingsSchema = z.strictObject({
  verify: command.optional().describe("The check that a task must pass, such as npm test."),
  retries: sessionSettingsSchema.shape.retries,
  setup: command.optional().describe("Makes a new worktree ready, such as npm ci."),
  copy: z
    .array(patternInProject)
    .max(256)
    .optional()
    .describe("Ignored files that a worktree needs, such as .env."),
  permissions: permissionModeSchema.optional().describe("Default: approve-sandboxed."),
  concurrency: z
    .int()
    .min(1)
    .max(256)
    .optional()
    .describe("How many run at once. Default: 2 for each eligible agent."),
  notify: command.optional().describe("A command that is run as each task ends."),
});

export const taskPromptSchema = z
  .string()
  .max(MAX_TASK_LENGTH, `over ${MAX_TASK_LENGTH} characters; put the text in a file, and name that`)
  .regex(/\S/, "it is empty; say what the agent should do");

// Nobody is there to ask, and an MCP server's settings may hold secrets, which are never stored.
export const taskRequestSchema = sessionSettingsSchema
  .omit({ mode: true, interactive: true, mcpServers: true, isolation: true, waitForQuota: true })
  .extend({
    prompt: z.union([taskPromptSchema, z.array(taskPromptSchema).min(1).max(MAX_TASKS_AT_ONCE)]),
    attachments: turnInputSchema.shape.attachments,
    skill: z.string().min(1).max(256).optional(),
    schema: z.union([z.boolean(), z.record(z.string(), z.json())]).optional(),
    verify: command.nullable().optional(),
    setup: command.nullable().optional(),
    after: z.string().max(64).optional(),
    bestOf: z.int().min(1).max(16).optional(),
  });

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
