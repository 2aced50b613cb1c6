import type { OpenAPIHono } from "@hono/zod-openapi";
import type { Gateway } from "@stitchwork/core";
import {
  agentHealthSchema,
  agentInfoSchema,
  attemptRecordSchema,
  quotaSnapshotSchema,
  skillListSchema,
} from "@stitchwork/core/schemas";
import * as z from "zod";

import { answers, body, routeGroup } from "../route-kit.ts";
import { executableOf } from "../snapshot.ts";

const providerSchema = agentInfoSchema.extend({ executable: z.string() }).meta({ id: "Provider" });

/** The agents, their quota and the skills. The paths are relative to `/api/v1`. */
export function agentRoutes(gateway: Gateway): OpenAPIHono {
  const routes = routeGroup();

  routes.openapi(
    {
      method: "get",
      path: "/providers",
      operationId: "listProviders",
      summary: "List the agents, and what each can do",
      responses: answers(200, z.object({ providers: z.array(providerSchema) })),
    },
    async (c) => {
      const agents = await gateway.agents({ all: true });
      const providers = agents.map((it) => ({ ...it, executable: executableOf(gateway, it.id) }));
      return c.json({ providers }, 200);
    },
  );

  routes.openapi(
    {
      method: "get",
      path: "/diagnosis",
      operationId: "diagnose",
      summary: "Ask each agent's CLI for its version, login and billing",
      responses: answers(200, z.object({ agents: z.array(agentHealthSchema) })),
    },
    async (c) => c.json({ agents: await gateway.diagnose() }, 200),
  );

  routes.openapi(
    {
      method: "get",
      path: "/quota",
      operationId: "getQuota",
      summary: "Get each agent's quota. Stale readings are renewed first, unless refresh is false",
      request: { query: z.object({ refresh: z.enum(["true", "false"]).optional() }) },
      responses: answers(
        200,
        z.object({ windowMinutes: z.number(), agents: z.array(quotaSnapshotSchema) }),
      ),
    },
    async (c) => {
      const agents = await gateway.quota({ refresh: c.req.valid("query").refresh !== "false" });
      return c.json({ windowMinutes: gateway.settings.windowMinutes, agents }, 200);
    },
  );

  routes.openapi(
    {
      method: "post",
      path: "/quota/clear",
      operationId: "clearHolds",
      summary: "End the holds on one agent, or on all",
      request: { body: body(z.strictObject({ agent: z.string().min(1).optional() })) },
      responses: answers(200, z.object({ cleared: z.literal(true) })),
    },
    async (c) => {
      await gateway.clearHolds(c.req.valid("json").agent);
      return c.json({ cleared: true } as const, 200);
    },
  );

  routes.openapi(
    {
      method: "get",
      path: "/runs",
      operationId: "listAttempts",
      summary: "List the latest attempts of every process, newest first",
      request: { query: z.object({ limit: z.coerce.number().int().min(1).max(1000).optional() }) },
      responses: answers(200, z.object({ runs: z.array(attemptRecordSchema) })),
    },
    async (c) => c.json({ runs: await gateway.ledger.attempts(c.req.valid("query")) }, 200),
  );

  routes.openapi(
    {
      method: "get",
      path: "/skills",
      operationId: "listSkills",
      summary: "List the skills, and the files that were skipped",
      responses: answers(200, skillListSchema),
    },
    async (c) => c.json(await gateway.skills(), 200),
  );

  return routes;
}
