import { sessionSettingsSchema, turnInputSchema } from "@stitchwork/core/schemas";
import * as z from "zod";

import { MAX_TASKS_AT_ONCE, MAX_TASK_LENGTH } from "../read/task.ts";
import { command } from "./settings.ts";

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
