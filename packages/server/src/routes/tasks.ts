import type { OpenAPIHono } from "@hono/zod-openapi";
import { fileChangeSchema } from "@stitchwork/core/schemas";
import type { TaskQueue } from "@stitchwork/tasks";
import {
  taskDetailsSchema,
  taskPromptSchema,
  taskRequestSchema,
  taskSchema,
} from "@stitchwork/tasks/schemas";
import * as z from "zod";

import { imagesSchema, toAttachments } from "../images.ts";
import type { HttpSettings } from "../options.ts";
import { answers, body, params, routeGroup } from "../route-kit.ts";

const LONGEST_WAIT_MS = 600_000;

const requestSchema = taskRequestSchema
  .extend({ attachments: imagesSchema })
  .meta({ id: "TaskRequest" });
const oneTask = taskSchema.meta({ id: "Task" });
const someTasks = z.object({ tasks: z.array(oneTask) });

const listQuery = z.object({
  ids: z.string().optional().describe("Some ids, with commas between them. Default: all."),
  waitMs: z.coerce
    .number()
    .int()
    .min(0)
    .max(LONGEST_WAIT_MS)
    .optional()
    .describe("First wait this long for them to end."),
});

const appliedSchema = z.object({
  task: oneTask,
  changes: z.array(fileChangeSchema),
  undoId: z.string().optional(),
  wasRechecked: z.boolean(),
});

/** The queue of tasks. The paths are relative to `/api/v1`. */
export function taskRoutes(
  queue: TaskQueue,
  { cwd, permissions, readOnly }: HttpSettings,
): OpenAPIHono {
  const routes = routeGroup();

  routes.openapi(
    {
      method: "post",
      path: "/tasks",
      operationId: "addTasks",
      summary: "Queue work, each piece for a worktree and a branch of its own",
      request: { body: body(requestSchema) },
      responses: answers(201, someTasks),
    },
    async (c) => {
      const asked = c.req.valid("json");
      const request = {
        ...(!asked.after && { cwd }),
        permissions,
        ...asked,
        attachments: toAttachments(asked.attachments),
      };
      return c.json({ tasks: await queue.add(request) }, 201);
    },
  );

  routes.openapi(
    {
      method: "get",
      path: "/tasks",
      operationId: "listTasks",
      summary: "List the tasks, oldest first, or wait for them",
      request: { query: listQuery },
      responses: answers(200, someTasks),
    },
    async (c) => {
      const { ids: given, waitMs = 0 } = c.req.valid("query");
      const ids = given?.split(",");
      // Waiting takes up interrupted tasks, and a read-only server starts nothing.
      const tasks = readOnly
        ? (ids?.map((id) => oneTask.parse(queue.show(id))) ?? queue.list())
        : await queue.wait(ids, { timeoutMs: waitMs, signal: c.req.raw.signal });
      return c.json({ tasks }, 200);
    },
  );

  routes.openapi(
    {
      method: "get",
      path: "/tasks/{id}",
      operationId: "getTask",
      summary: "Get a task, with its messages, its answer and its check's output",
      request: { params },
      responses: answers(200, taskDetailsSchema),
    },
    (c) => c.json(queue.show(c.req.valid("param").id), 200),
  );

  routes.openapi(
    {
      method: "get",
      path: "/tasks/{id}/diff",
      operationId: "getTaskDiff",
      summary: "Get what is on a task's branch",
      request: { params },
      responses: answers(200, z.object({ patch: z.string() })),
    },
    async (c) => c.json({ patch: (await queue.diff(c.req.valid("param").id)).patch }, 200),
  );

  routes.openapi(
    {
      method: "post",
      path: "/tasks/{id}/apply",
      operationId: "applyTask",
      summary: "Bring a task's change into the checkout, all or nothing",
      request: { params },
      responses: answers(200, appliedSchema),
    },
    async (c) =>
      c.json(await queue.apply(c.req.valid("param").id, { signal: c.req.raw.signal }), 200),
  );

  routes.openapi(
    {
      method: "post",
      path: "/tasks/{id}/reply",
      operationId: "replyToTask",
      summary: "Have a task go on with one more request",
      request: { params, body: body(z.strictObject({ prompt: taskPromptSchema })) },
      responses: answers(200, oneTask),
    },
    async (c) =>
      c.json(await queue.reply(c.req.valid("param").id, c.req.valid("json").prompt), 200),
  );

  routes.openapi(
    {
      method: "post",
      path: "/tasks/{id}/retry",
      operationId: "retryTask",
      summary: "Have an agent finish a task on the checkout as it is now",
      request: { params },
      responses: answers(200, oneTask),
    },
    async (c) => c.json(await queue.retry(c.req.valid("param").id), 200),
  );

  routes.openapi(
    {
      method: "post",
      path: "/tasks/{id}/cancel",
      operationId: "cancelTask",
      summary: "Stop a task, and keep what it has done",
      request: { params },
      responses: answers(200, oneTask),
    },
    async (c) => c.json(await queue.cancel(c.req.valid("param").id), 200),
  );

  routes.openapi(
    {
      method: "delete",
      path: "/tasks/{id}",
      operationId: "dropTask",
      summary: "Stop a task and forget it. A ref keeps its work",
      request: { params },
      responses: answers(200, z.object({ id: z.string(), keptAt: z.string().optional() })),
    },
    async (c) => c.json(await queue.drop(c.req.valid("param").id), 200),
  );

  return routes;
}
