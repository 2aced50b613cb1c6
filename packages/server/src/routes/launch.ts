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
  detach: z.boolean().optional().describe("Goes on if the client hangs up."),
});

const outcomeSchema = runResultSchema
  .pick({
    ok: true,
    agent: true,
    output: true,
    durationMs: true,
    fallbacks: true,
    refused: true,
    billing: true,
    changedFiles: true,
  })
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
  let latest: LaunchOutcome | undefined;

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
        const { detach, ...request } = c.req.valid("json");
        const signal = AbortSignal.any([
          launch.stopper.signal,
          ...(detach ? [] : [c.req.raw.signal]),
        ]);
        latest = undefined;
        const turn = await gateway.start({ ...request, cwd, permissions, signal });
        for await (const event of turn) {
          if (event.type === "attempt") launch.agent = event.agent;
        }
        latest = outcomeOf(await turn.result);
        return c.json(latest, 200);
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
      method: "get",
      path: "/api/launch/outcome",
      operationId: "getLaunchOutcome",
      summary: "Say how the latest launch ended",
      responses: answers(200, z.object({ outcome: outcomeSchema.optional() })),
    },
    (c) => c.json({ outcome: latest }, 200),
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
  const {
    ok,
    agent,
    output,
    durationMs,
    fallbacks,
    refused,
    usage,
    failure,
    billing,
    changedFiles,
  } = result;
  return {
    ok,
    billing,
    changedFiles,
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
