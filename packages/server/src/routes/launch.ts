import type { OpenAPIHono } from "@hono/zod-openapi";
import type { Gateway, RunResult } from "@stitchwork/core";
import { runResultSchema } from "@stitchwork/core/schemas";
import * as z from "zod";

import { refusal } from "../errors.ts";
import type { HttpSettings } from "../options.ts";
import { answers, body, routeGroup } from "../route-kit.ts";

const requestSchema = z.object({
  skill: z.string(),
  input: z.string().optional(),
  agent: z.string().optional(),
});

const outcomeSchema = runResultSchema
  .pick({ ok: true, agent: true, output: true, durationMs: true, fallbacks: true, refused: true })
  .extend({
    tokens: z.number(),
    estimated: z.boolean(),
    cancelled: z.boolean().optional(),
    /** Why it did not succeed. */
    reason: z.string().optional(),
    /** What the agent was not allowed to do, and the settings that it could not honour. */
    notes: z.array(z.string()),
  });

/** How a launch ended. */
export type LaunchOutcome = z.infer<typeof outcomeSchema>;

interface SkillLaunch {
  readonly stopper: AbortController;
  agent?: string;
}

/** The lab's launcher, which runs one skill at a time. */
export function launchRoutes(gateway: Gateway, { cwd, permissions }: HttpSettings): OpenAPIHono {
  const routes = routeGroup();
  let current: SkillLaunch | undefined;

  routes.openapi(
    {
      method: "post",
      path: "/api/launch",
      operationId: "launch",
      summary: "Run a skill, and answer when it ends. Hanging up cancels it",
      request: { body: body(requestSchema) },
      responses: answers(200, outcomeSchema),
    },
    async (c) => {
      if (current) throw refusal(409, "A launch is running. Wait for it, or cancel it.");
      const launch: SkillLaunch = { stopper: new AbortController() };
      current = launch;
      try {
        const signal = AbortSignal.any([launch.stopper.signal, c.req.raw.signal]);
        const turn = await gateway.start({ ...c.req.valid("json"), cwd, permissions, signal });
        for await (const event of turn) {
          if (event.type === "attempt") launch.agent = event.agent;
        }
        return c.json(outcomeOf(await turn.result), 200);
      } finally {
        current = undefined;
      }
    },
  );

  routes.openapi(
    {
      method: "get",
      path: "/api/launch/status",
      operationId: "getLaunch",
      summary: "Say whether a launch is running, and on which agent",
      responses: answers(200, z.object({ running: z.boolean(), agent: z.string().optional() })),
    },
    (c) => c.json({ running: current !== undefined, agent: current?.agent }, 200),
  );

  routes.openapi(
    {
      method: "post",
      path: "/api/launch/cancel",
      operationId: "cancelLaunch",
      summary: "Cancel the running launch",
      responses: answers(200, z.object({ cancelled: z.boolean() })),
    },
    (c) => {
      current?.stopper.abort();
      return c.json({ cancelled: current !== undefined }, 200);
    },
  );

  return routes;
}

function outcomeOf(result: RunResult): LaunchOutcome {
  const { ok, agent, output, durationMs, fallbacks, refused, usage, failure } = result;
  return {
    ok,
    agent,
    output,
    tokens: usage.totalTokens,
    estimated: usage.estimated,
    durationMs,
    fallbacks,
    refused,
    cancelled: failure?.kind === "cancelled" || undefined,
    reason: failure?.message,
    notes: [...result.denied.map(({ message }) => message), ...result.warnings],
  };
}
