// The three tools for tasks. Applying one is left to the user.
import { sessionSettingsSchema } from "@stitchwork/core/schemas";
import type { Task, TaskQueue } from "@stitchwork/tasks";
import { taskPromptSchema, taskRequestSchema } from "@stitchwork/tasks/schemas";
import * as z from "zod";

import { answer, fields, READ_ONLY, type Tool, tool } from "../tool.ts";

/** Under the 60 s after which many clients give up on a call. */
const LONGEST_WAIT_MS = 50_000;
const MOST_LISTED = 100;
const MOST_FILES = 200;
const PATCH_LENGTH = 50_000;

export function taskTools(queue: TaskQueue): Record<string, Tool> {
  const { agent, prefer, exclude, permissions } = sessionSettingsSchema.shape;
  return {
    task_add: tool({
      description:
        "Queue work that another agent does in its own git worktree, and that ends as a branch for the user to review. It goes on after you leave, and waits out spent quota.",
      input: z.object({
        prompt: taskPromptSchema,
        verify: z
          .string()
          .max(10_000)
          .optional()
          .describe("A command that must pass, such as npm test"),
        setup: z
          .string()
          .max(10_000)
          .optional()
          .describe("A command that makes the worktree ready"),
        after: fields.id.optional().describe("A task whose result it starts from"),
        bestOf: taskRequestSchema.shape.bestOf,
        agent,
        prefer,
        exclude,
        permissions,
        cwd: fields.cwd,
      }),
      async call(input, { ownVendor }) {
        await queue.resume();
        const tasks = await queue.add({ ...input, avoid: ownVendor() });
        return answer({ tasks: tasks.map(summaryOf) });
      },
    }),

    task_list: tool({
      description: "List the tasks. With waitMs, first wait for them to end.",
      input: z.object({
        ids: z.array(fields.id).max(MOST_LISTED).optional().describe("Default: all"),
        waitMs: z.int().min(0).max(LONGEST_WAIT_MS).default(0),
      }),
      async call({ ids, waitMs }, { request }) {
        const tasks = await queue.wait(ids, { timeoutMs: waitMs, signal: request.signal });
        const omitted = Math.max(0, tasks.length - MOST_LISTED);
        return answer({
          tasks: tasks.slice(omitted).map(summaryOf),
          ...(omitted > 0 && { omitted }),
        });
      },
    }),

    task_show: tool({
      description:
        "Show a task's answer, its check's output and its diff. Only the user can apply it, with `stitchwork task apply`.",
      input: z.object({ id: fields.id }),
      annotations: READ_ONLY,
      async call({ id }) {
        const { messages: _messages, changes, ...task } = queue.show(id);
        const { patch } = await queue.diff(id);
        const isCut = patch.length > PATCH_LENGTH || changes.length > MOST_FILES;
        return answer({
          task: { ...task, changes: changes.slice(0, MOST_FILES) },
          patch: patch.slice(0, PATCH_LENGTH).toWellFormed(),
          ...(isCut && { truncated: true }),
        });
      },
    }),
  };
}

function summaryOf({
  id,
  state,
  title,
  branch,
  agent,
  verified,
  reason,
  warnings,
  bestOf,
}: Task): Partial<Task> {
  return { id, state, title, branch, agent, verified, reason, warnings, bestOf };
}
