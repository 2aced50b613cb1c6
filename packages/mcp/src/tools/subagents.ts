// The tools that make, show and end subagents.
import type { SessionInfo } from "@stitchwork/core";
import { messageOf } from "@stitchwork/core/base";
import {
  permissionModeSchema,
  sessionSettingsSchema,
  sessionStateSchema,
} from "@stitchwork/core/schemas";
import * as z from "zod";

import type { Shown } from "../contract/agents.ts";
import { ToolError } from "../contract/errors.ts";
import { readEvents } from "../event-pages.ts";
import { answer, type Call, fields, MAX_WAIT_MS, READ_ONLY, type Tool, tool } from "../tool.ts";

const settings = sessionSettingsSchema.shape;

export const subagentTools: Record<string, Tool> = {
  capabilities: tool({
    description:
      "List the agents and limits. probeAgents starts those agents, to see if they work.",
    input: z.object({ probeAgents: z.array(z.string().min(1).max(128)).max(32).default([]) }),
    annotations: READ_ONLY,
    async call({ probeAgents }, call) {
      const { limits, permissionTimeoutSeconds } = call.gateway.settings;
      const capabilities = {
        tools: call.toolNames,
        limits: {
          maxDelegationDepth: limits.maxDepth,
          maxManagedAgents: limits.maxSubagents,
          maxQueuedTurnsPerAgent: limits.maxQueuedTurns,
          maxConcurrentTurns: limits.maxRunningTurns,
          maxWaitMs: MAX_WAIT_MS,
          permissionTimeoutMs: permissionTimeoutSeconds * 1000,
          eventPageSize: 100,
        },
        agents: await availability(probeAgents, call),
      };
      return answer({ capabilities });
    },
  }),

  create: tool({
    description:
      "Start a subagent that keeps its context from task to task. Make one for each independent role, and destroy it when done.",
    input: z.object({
      agent: fields.agent,
      name: settings.name,
      cwd: fields.cwd,
      mode: settings.mode.describe("oneshot starts afresh if its conversation is lost"),
      permissions: permissionModeSchema.optional().describe("What it may do unasked"),
      sessionOptions: z
        .object({
          model: z.string().min(1).max(256).optional(),
          systemPrompt: settings.systemPrompt,
          allowedTools: settings.allowedTools,
          maxTurns: settings.maxTurns.describe("A hard cap on model requests. Usually omit"),
        })
        .optional(),
    }),
    async call({ sessionOptions, ...asked }, { gateway, records, ownVendor }) {
      const options = { ...asked, ...sessionOptions, avoid: ownVendor(), interactive: true };
      return answer({ agent: records.agent((await gateway.sessions.create(options)).info) });
    },
  }),

  list: tool({
    description: "List yourself and the subagents below you, oldest first.",
    input: z.object({
      parentAgentId: fields.id.optional(),
      agent: z.string().min(1).max(128).optional(),
      state: z.enum(["creating", ...sessionStateSchema.options]).optional(),
      cursor: fields.cursor,
      limit: fields.limit,
    }),
    annotations: READ_ONLY,
    call({ cursor, limit, ...wanted }, call) {
      const { gateway, options, records } = call;
      if (wanted.parentAgentId && !isRoot(wanted.parentAgentId, call)) {
        gateway.sessions.get(wanted.parentAgentId);
      }
      const sessions = gateway.sessions.list();
      const root = options.sessionId ? [] : [records.root(sessions)];
      const found = [...root, ...sessions.map((session) => records.agent(session))].filter(
        (agent) => Object.entries(wanted).every(([field, value]) => agent[field] === value),
      );
      const start = Number(cursor ?? 0);
      const hasMore = found.length > start + limit;
      const nextCursor = hasMore ? String(start + limit) : undefined;
      return answer({ result: { agents: found.slice(start, start + limit), nextCursor, hasMore } });
    },
  }),

  status: tool({
    description: "Show a subagent's state, queue and pending permission request.",
    input: z.object({ agentId: fields.id }),
    annotations: READ_ONLY,
    call({ agentId }, call) {
      const { gateway, records } = call;
      const info = isRoot(agentId, call) ? undefined : gateway.sessions.get(agentId).info;
      const live = gateway.sessions.list({ destroyed: false });
      const children = live.filter(({ parentId }) => parentId === info?.id);
      const pending = gateway.sessions.permissions().find(({ sessionId }) => sessionId === agentId);
      const status = {
        agent: info ? records.agent(info) : records.root(gateway.sessions.list()),
        childCount: children.length,
        pendingPermission: pending && records.permission(pending),
        runtime: info && runtimeOf(info),
      };
      return answer({ status });
    },
  }),

  events: tool({
    description:
      "Read subagents' events after a cursor. To get an answer, use wait_message instead.",
    input: z.object({
      afterCursor: fields.cursor,
      agentId: fields.id.optional(),
      turnId: fields.id.optional(),
      limit: fields.limit,
      waitMs: fields.waitMs,
    }),
    annotations: READ_ONLY,
    async call({ afterCursor, agentId, ...query }, call) {
      const sessionId = agentId && isRoot(agentId, call) ? undefined : agentId;
      const after = Math.min(Number(afterCursor ?? 0), Number.MAX_SAFE_INTEGER);
      return answer({ page: await readEvents(call, { ...query, sessionId, after }) });
    },
  }),

  destroy: tool({
    description:
      "End a subagent and cancel its turns. cascade ends its own subagents too; discardSession erases its history.",
    input: z.object({
      agentId: fields.id,
      cascade: z.boolean().optional(),
      discardSession: z.boolean().optional(),
    }),
    async call({ agentId, cascade, discardSession }, call) {
      refuseRoot(agentId, call);
      const session = call.gateway.sessions.get(agentId);
      const before = session.info;
      await session.destroy({ cascade, discard: discardSession });
      // A run leaves no record behind.
      const after = before.isRun ? { ...before, state: "destroyed" as const } : session.info;
      return answer({ agent: call.records.agent(after) });
    },
  }),
};

/** The root agent stands for the clients, so nobody can direct it. */
export function refuseRoot(agentId: string, { records }: Call): void {
  if (agentId !== records.rootId) return;
  const message = "The root agent is not a subagent. Give the id of one that you created.";
  throw new ToolError({ code: "UNAUTHORIZED", message, retryable: false });
}

/** It throws if a subagent asks about the root. */
function isRoot(agentId: string, call: Call): boolean {
  if (call.options.sessionId) refuseRoot(agentId, call);
  return agentId === call.records.rootId;
}

async function availability(probed: readonly string[], { gateway }: Call): Promise<Shown[]> {
  const known = new Map((await gateway.agents({ all: true })).map((info) => [info.id, info]));
  const looks = [...new Set([...known.keys(), ...probed])].map(async (agent) => {
    const { available: installed = false, headroom } = known.get(agent) ?? {};
    const facts = { agent, installed, ...(installed && { headroom }) };
    if (!probed.includes(agent)) return { ...facts, availability: "unknown" };
    return gateway.probe(agent).then(
      () => ({ ...facts, availability: "available" }),
      (error: unknown) => ({ ...facts, availability: "unavailable", reason: messageOf(error) }),
    );
  });
  return Promise.all(looks);
}

function runtimeOf({ state, settings, conversation, usedTokens }: SessionInfo): Shown | undefined {
  if (state === "dormant" || state === "failed" || state === "destroyed") return undefined;
  const agent = conversation?.agent ?? settings.agent;
  return {
    summary: `${agent} is ${state}`,
    backendSessionId: conversation?.id,
    details: { agent },
    usage: { cumulative: { totalTokens: usedTokens } },
  };
}
