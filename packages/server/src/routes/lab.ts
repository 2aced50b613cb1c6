import { setTimeout as sleep } from "node:timers/promises";

import type { OpenAPIHono } from "@hono/zod-openapi";
import type { Gateway } from "@stitchwork/core";
import {
  agentInfoSchema,
  historyEntrySchema,
  attemptRecordSchema,
  permissionModeSchema,
  skillSchema,
  usageHistorySchema,
} from "@stitchwork/core/schemas";
import * as z from "zod";

import { prefixOf } from "../guards.ts";
import { type HttpSettings, startFolder } from "../options.ts";
import { answers, routeGroup, streams } from "../route-kit.ts";
import { listSnapshots, snapshotSchema } from "../snapshot.ts";
import { eventStream, sseEvent } from "../sse.ts";
import { requestSchema } from "./permissions.ts";

const CHART_BARS = 60;
const GATHER_MS = 50;
const CHANGES = [
  "session_created",
  "session_state",
  "queued",
  "attempt",
  "permission_requested",
  "permission_resolved",
  "result",
] as const;

const runsSchema = z.object({ runs: z.array(attemptRecordSchema) });

const stateSchema = runsSchema.extend({
  now: z.number(),
  readOnly: z.boolean(),
  hasTasks: z.boolean(),
  notices: z.array(z.string()),
  /** The share of each window that `auto` leaves to the user, by agent. */
  reserves: z.record(z.string(), z.number()),
  agents: z.array(agentInfoSchema),
  usage: usageHistorySchema,
  /** The conversations that are at work, in any process. */
  running: z.array(historyEntrySchema),
  /** The folder and the mode of work that names none. */
  cwd: z.string(),
  permissions: permissionModeSchema,
});

const skillSummarySchema = skillSchema.pick({ name: true, description: true, agents: true });

const activitySchema = z.object({
  type: z.literal("activity"),
  sessions: z.array(snapshotSchema),
  permissions: z.array(requestSchema),
});

/** What the ledger knows, in one answer. */
export type LabState = z.infer<typeof stateSchema>;

/** A skill, without its prompt. */
export type SkillSummary = z.infer<typeof skillSummarySchema>;

/** What is going on in the gateway. */
export type Activity = z.infer<typeof activitySchema>;

/** What a dashboard reads. None of it starts an agent. */
export function labRoutes(gateway: Gateway, settings: HttpSettings): OpenAPIHono {
  const routes = routeGroup();

  routes.openapi(
    {
      method: "get",
      path: "/api/state",
      operationId: "getLabState",
      summary: "Get the agents, their quota, their use over the window and the latest attempts",
      responses: answers(200, stateSchema),
    },
    async (c) => {
      const { ledger } = gateway;
      const agents = await gateway.agents();
      const quotas = agents.map(({ quota }) => quota);
      const state: LabState = {
        now: Date.now(),
        readOnly: settings.readOnly,
        hasTasks: settings.tasks !== undefined,
        notices: [...(settings.notices?.() ?? [])],
        reserves: Object.fromEntries(
          Object.entries(gateway.settings.agents).map(([id, { reserve = 0 }]) => [id, reserve]),
        ),
        agents,
        usage: await ledger.history(quotas, { buckets: CHART_BARS }),
        runs: await ledger.attempts(),
        running: gateway.history.list({ running: true }),
        cwd: startFolder(gateway, settings),
        permissions: settings.permissions ?? gateway.settings.defaultPermissions,
      };
      return c.json(state, 200);
    },
  );

  routes.openapi(
    {
      method: "get",
      path: "/api/runs",
      operationId: "getLabRuns",
      summary: "List the latest 20 attempts, newest first",
      responses: answers(200, runsSchema),
    },
    async (c) => c.json({ runs: await gateway.ledger.attempts() }, 200),
  );

  routes.openapi(
    {
      method: "get",
      path: "/api/skills",
      operationId: "getLabSkills",
      summary: "List the skills, without their prompts",
      responses: answers(200, z.object({ skills: z.array(skillSummarySchema) })),
    },
    async (c) => {
      const { skills } = await gateway.skills();
      return c.json({ skills: skills.map((skill) => skillSummarySchema.parse(skill)) }, 200);
    },
  );

  routes.openapi(
    {
      method: "get",
      path: "/api/activity",
      operationId: "watchActivity",
      summary: "Get the sessions and the waiting requests, now and after every change",
      responses: streams(activitySchema),
    },
    (c) => eventStream(c, (signal) => followActivity(gateway, prefixOf(c), signal)),
  );

  return routes;
}

/** Each event is the whole picture, so a slow reader skips some and misses nothing. */
async function* followActivity(
  gateway: Gateway,
  prefix: string,
  signal: AbortSignal,
): AsyncGenerator<string> {
  let changed = Promise.withResolvers<void>();
  const wake = (): void => changed.resolve();
  const stops = CHANGES.map((type) => gateway.on(type, wake));
  signal.addEventListener("abort", wake);
  try {
    while (!signal.aborted) {
      changed = Promise.withResolvers();
      const activity: Activity = {
        type: "activity",
        sessions: listSnapshots(gateway, prefix),
        permissions: gateway.sessions.permissions(),
      };
      yield sseEvent(activity);
      await changed.promise;
      await sleep(GATHER_MS);
    }
  } finally {
    for (const stop of stops) stop();
  }
}
