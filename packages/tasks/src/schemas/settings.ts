import { isAbsolute } from "node:path";

import { permissionModeSchema, sessionSettingsSchema } from "@stitchwork/core/schemas";
import * as z from "zod";

export const command = z.string().max(10_000).regex(/\S/, "give a command");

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
