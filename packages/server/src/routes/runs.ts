import type { OpenAPIHono } from "@hono/zod-openapi";
import type { Gateway, RunRequest, Turn } from "@stitchwork/core";
import {
  runResultSchema,
  sessionSettingsSchema,
  turnInfoSchema,
  turnInputSchema,
} from "@stitchwork/core/schemas";
import * as z from "zod";

import { frameSchema, framesOf } from "../frames.ts";
import { imagesSchema, toAttachments } from "../images.ts";
import type { HttpSettings } from "../options.ts";
import { answers, body, params, routeGroup, streams } from "../route-kit.ts";
import { eventStream, sseEvent } from "../sse.ts";

const requestSchema = sessionSettingsSchema
  .omit({ mode: true })
  .extend({
    ...turnInputSchema.partial().shape,
    attachments: imagesSchema,
    resume: z.string().optional().describe("The sessionId of a conversation to follow up."),
    skill: z.string().optional(),
    input: z.string().optional(),
    schema: z.record(z.string(), z.unknown()).optional().describe("A JSON Schema for the answer."),
  })
  .meta({ id: "RunRequest" });

const resultSchema = runResultSchema.meta({ id: "RunResult" });
const runSchema = turnInfoSchema.extend({ result: resultSchema.optional() }).meta({ id: "Run" });

/** Single tasks: awaited, streamed, or left to run. The paths are relative to `/api/v1`. */
export function runRoutes(gateway: Gateway, settings: HttpSettings): OpenAPIHono {
  const routes = routeGroup();

  // The gateway refuses a request that has no task, or two.
  const toRequest = (asked: z.infer<typeof requestSchema>, hangUp?: AbortSignal): RunRequest =>
    ({
      cwd: settings.cwd,
      permissions: settings.permissions,
      ...asked,
      attachments: toAttachments(asked.attachments),
      // A client that gives a key means to come back for the result.
      signal: asked.idempotencyKey === undefined ? hangUp : undefined,
    }) as RunRequest;

  routes.openapi(
    {
      method: "post",
      path: "/runs",
      operationId: "run",
      summary: "Run a prompt or a skill, and answer when it ends. Hanging up cancels it",
      request: { body: body(requestSchema) },
      responses: answers(200, resultSchema),
    },
    async (c) => c.json(await gateway.run(toRequest(c.req.valid("json"), c.req.raw.signal)), 200),
  );

  routes.openapi(
    {
      method: "post",
      path: "/runs/stream",
      operationId: "streamRun",
      summary: "Run a prompt or a skill, and stream its events. Hanging up cancels it",
      request: { body: body(requestSchema) },
      responses: streams(frameSchema),
    },
    async (c) => {
      const turn = await gateway.start(toRequest(c.req.valid("json"), c.req.raw.signal));
      // A run drops its events if it ends with no reader, so the reading starts now.
      const events = turn[Symbol.asyncIterator]();
      const first = await events.next();
      return eventStream(c, async function* () {
        for (let step = first; !step.done; step = await events.next()) {
          for (const frame of framesOf(step.value)) yield sseEvent(frame);
        }
      });
    },
  );

  routes.openapi(
    {
      method: "post",
      path: "/runs/start",
      operationId: "startRun",
      summary: "Start a run, and answer at once",
      request: { body: body(requestSchema) },
      responses: answers(202, runSchema),
    },
    async (c) => c.json(await describe(await gateway.start(toRequest(c.req.valid("json")))), 202),
  );

  routes.openapi(
    {
      method: "get",
      path: "/runs/{id}",
      operationId: "getRun",
      summary: "Get a started run or a session's turn, with its result once it has ended",
      request: { params },
      responses: answers(200, runSchema),
    },
    async (c) => c.json(await describe(gateway.sessions.turn(c.req.valid("param").id)), 200),
  );

  routes.openapi(
    {
      method: "post",
      path: "/runs/{id}/cancel",
      operationId: "cancelRun",
      summary: "Cancel a started run or a session's turn",
      request: { params },
      responses: answers(200, runSchema),
    },
    async (c) => {
      const turn = gateway.sessions.turn(c.req.valid("param").id);
      await turn.cancel();
      return c.json(await describe(turn), 200);
    },
  );

  return routes;
}

async function describe(turn: Turn): Promise<z.infer<typeof runSchema>> {
  const { info } = turn;
  return info.completedAt === undefined ? info : { ...info, result: await turn.result };
}
