// The five tools for single tasks, skills and quota.
import type { CallToolResult } from "@modelcontextprotocol/server";
import type { RunRequest, RunResult } from "@stitchwork/core";
import {
  agentInfoSchema,
  MAX_PROMPT_LENGTH,
  permissionModeSchema,
  quotaSnapshotSchema,
  runResultSchema,
  sessionSettingsSchema,
  skillListSchema,
  skillSchema,
} from "@stitchwork/core/schemas";
import { traitsOf } from "@stitchwork/core/transcript";
import * as z from "zod";

import { stopIfAbandoned } from "../cancellation.ts";
import { prefixOf } from "../greeting.ts";
import { stateOf } from "../person.ts";
import { type Answer, answer, type Call, fields, READ_ONLY, type Tool, tool } from "../tool.ts";
import { waitForTurn } from "../waiting.ts";

/** Under the 60 s after which many clients give up on a call. */
const DEFAULT_WAIT_MS = 50_000;

const runOptions = {
  agent: fields.agent.optional(),
  prefer: sessionSettingsSchema.shape.prefer.describe("Agents for auto to try first"),
  exclude: sessionSettingsSchema.shape.exclude,
  cwd: fields.cwd,
  model: z.string().min(1).max(256).optional().describe("Needs a named agent"),
  permissions: permissionModeSchema.optional().describe("What it may do unasked"),
  timeoutSeconds: z.int().min(1).max(86_400).optional(),
  waitMs: z.int().min(0).max(86_400_000).optional().describe("Return a turnId after this long"),
};

/** The members of a run's result are there once it has ended. */
const runOutput = runResultSchema
  .omit({ data: true })
  .partial()
  .extend({
    status: z.enum(["completed", "failed", "cancelled", "running", "action_required"]),
    turnId: z.string(),
    rateLimited: z.boolean().optional(),
    cancelled: z.boolean().optional(),
    permission: z.looseObject({ permissionId: z.string() }).optional(),
    next: z.string().optional(),
  });

const listedAgent = agentInfoSchema.omit({ quota: true }).extend({
  coolingUntil: quotaSnapshotSchema.shape.coolingUntil,
});
const listedSkill = skillSchema.pick({ name: true, description: true, agents: true });

export const runTools: Record<string, Tool> = {
  agents_list: tool({
    description:
      "List the coding agents: which are installed, and the share of quota each has left.",
    input: z.object({}),
    output: z.object({ agents: z.array(listedAgent) }),
    annotations: READ_ONLY,
    async call(_input, { gateway }) {
      const known = await gateway.agents();
      const agents = known.map(({ quota: { coolingUntil }, ...rest }) => ({
        ...rest,
        coolingUntil,
      }));
      return answer({ agents });
    },
  }),

  agent_run: tool({
    description:
      "Give one self-contained task to another coding agent and get its answer. By default an agent with quota left runs it, and another takes over if that one runs out. Not for work that you can do quickly yourself.",
    input: z.object({
      prompt: z.string().min(1).max(MAX_PROMPT_LENGTH),
      resume: fields.id.optional().describe("An earlier run's sessionId, to follow up on it"),
      verify: z
        .string()
        .max(10_000)
        .optional()
        .describe("A command that must pass, such as npm test"),
      effort: sessionSettingsSchema.shape.effort,
      ...runOptions,
    }),
    output: runOutput,
    call: run,
  }),

  skills_list: tool({
    description: "List the reusable prompts that skill_run takes.",
    input: z.object({}),
    output: skillListSchema.extend({ skills: z.array(listedSkill) }),
    annotations: READ_ONLY,
    async call(_input, { gateway }) {
      const { skills, skipped } = await gateway.skills();
      return answer({ skills: skills.map((skill) => listedSkill.parse(skill)), skipped });
    },
  }),

  skill_run: tool({
    description: "Like agent_run, with a skill applied to an input as the prompt.",
    input: z.object({
      skill: z.string().min(1).max(256),
      input: z.string().max(MAX_PROMPT_LENGTH),
      ...runOptions,
    }),
    output: runOutput,
    call: run,
  }),

  quota_status: tool({
    description:
      "Show each agent's use, limits, reset times and forecasts. Headroom is null when unknown.",
    input: z.object({}),
    output: z.object({ windowMinutes: z.number(), agents: z.array(quotaSnapshotSchema) }),
    annotations: READ_ONLY,
    async call(_input, { gateway }) {
      const agents = await gateway.quota();
      return answer({ windowMinutes: gateway.settings.windowMinutes, agents });
    },
  }),
};

async function run(input: RunRequest & { waitMs?: number }, call: Call): Promise<Answer> {
  const { gateway, options, records, request } = call;
  const { waitMs = defaultWaitOf(call), ...task } = input;
  const begun = stateOf(request)?.turnId;
  const turn = begun
    ? gateway.sessions.turn(begun)
    : await gateway.start({ ...task, avoid: call.ownVendor(), interactive: true });

  const { ready, form } = await waitForTurn(call, turn.id, waitMs);
  await stopIfAbandoned(call, turn);
  if (form) return form;
  if (ready && !ready.permission) return ended(await turn.result, turn.id, ready.turn.state);

  const prefix = prefixOf(options);
  const next = `${prefix}wait_message with this turnId and waitMs 30000, until it ends.`;
  if (!ready?.permission) {
    return answer({ status: "running", turnId: turn.id, next: `Call ${next}` });
  }
  return answer({
    status: "action_required",
    turnId: turn.id,
    permission: records.permission(ready.permission),
    next: `Call ${prefix}respond_permission, then ${next}`,
  });
}

function defaultWaitOf({ options: { runWaitMs, sessionId }, request }: Call): number {
  // A subagent's CLI has its own tool timeout, which neither progress nor its root's extends.
  if (sessionId) return Math.min(runWaitMs ?? Infinity, DEFAULT_WAIT_MS);
  return runWaitMs ?? (request._meta?.progressToken === undefined ? DEFAULT_WAIT_MS : Infinity);
}

function ended(result: RunResult, turnId: string, status: string): CallToolResult {
  const kind = result.failure?.kind;
  const { data: _data, ...facts } = result;
  const payload = {
    ...facts,
    status,
    turnId,
    ...((kind === "quota" || kind === "rate_limit") && { rateLimited: true }),
    ...(kind === "cancelled" && { cancelled: true }),
  };
  const { content, structuredContent } = answer(payload, textOf(result));
  const followUp = {
    type: "text",
    text: `To follow up, call agent_run with resume ${result.sessionId}.`,
  } as const;
  return {
    content: result.refused ? content : [...content, followUp],
    structuredContent,
    ...(!result.ok && { isError: true }),
  };
}

/** The answer, then everything that a client which reads only text must not miss. */
function textOf(result: RunResult): string {
  const { agent, output, failure, usage, fallbacks, changedFiles } = result;
  if (result.refused) return `Refused: ${failure?.message}`;
  const facts = [
    `${agent} (${result.routedBy})`,
    `${usage.estimated ? "~" : ""}${usage.totalTokens} tokens`,
    `${(result.durationMs / 1000).toFixed(1)} s`,
    ...(result.verified ? ["verified"] : []),
    ...fallbacks.map((left) => `after ${left.agent} (${traitsOf(left.failure.kind).label})`),
  ];
  const notes = [
    failure && `Failed: ${failure.message}`,
    ...result.denied.map(({ message }) => message),
    ...result.warnings,
    changedFiles.length > 0 &&
      `Changed${result.changesPartial ? ", at least" : ""}: ${changedFiles.join(", ")}`,

    `[${facts.join(", ")}]`,
  ];
  return [output, notes.filter(Boolean).join("\n")].filter(Boolean).join("\n\n");
}
