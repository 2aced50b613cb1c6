// The tools that give subagents tasks, and follow them.
import { StitchworkError, type TurnInfo } from "@stitchwork/core";
import { attachmentSchema, permissionOutcomeSchema } from "@stitchwork/core/schemas";
import * as z from "zod";

import { ToolError } from "../contract/errors.ts";
import { type Direction, messageId, parseMessageId } from "../contract/message-ids.ts";
import { answer, type Call, fields, READ_ONLY, type Tool, tool } from "../tool.ts";
import { waitForTurn } from "../waiting.ts";
import { refuseRoot } from "./subagents.ts";

const { id, waitMs } = fields;

export const turnTools: Record<string, Tool> = {
  send: tool({
    description:
      "Queue a task for a subagent and return its turnId at once. Send all independent tasks before you wait.",
    input: z.object({
      agentId: id,
      content: fields.content,
      idempotencyKey: fields.idempotencyKey.optional(),
      attachments: z
        .array(attachmentSchema.omit({ name: true }))
        .max(32)
        .optional(),
      timeoutMs: z.int().min(1).max(86_400_000).optional().describe("Ignored"),
    }),
    call({ agentId, content: prompt, idempotencyKey, attachments }, call) {
      refuseRoot(agentId, call);
      const turn = call.gateway.sessions.get(agentId).send({ prompt, idempotencyKey, attachments });
      const receipt = {
        accepted: true,
        messageId: messageId(turn.id, "inbound"),
        turnId: turn.id,
        queuePosition: turn.info.queuePosition,
      };
      return answer({ receipt });
    },
  }),

  get_message: tool({
    description: "Read one task or reply.",
    input: z.object({ messageId: id }),
    annotations: READ_ONLY,
    async call(input, call) {
      const { turn, direction } = findMessage(input.messageId, call);
      const message = await call.records.message(turn, direction);
      if (!message) throw noSuchMessage(input.messageId);
      return answer({ message });
    },
  }),

  wait_message: tool({
    description:
      "Wait for a turn's reply, permission request or failure. Pass waitMs 30000, and call again after timed_out: the turn goes on.",
    input: z.object({ turnId: id.optional(), messageId: id.optional(), waitMs }),
    annotations: READ_ONLY,
    async call(input, call) {
      const { gateway, records } = call;
      const turnId =
        input.turnId ?? (input.messageId && findMessage(input.messageId, call).turn.id);
      if (!turnId) throw new StitchworkError("INVALID_ARGUMENT", "Give a turnId or a messageId.");
      const { ready, form } = await waitForTurn(call, turnId, input.waitMs);
      if (ready) return form ?? answer({ result: await records.ready(ready) });
      const turn = await records.turn(gateway.sessions.turn(turnId).info);
      return answer({ result: { status: "timed_out", turn, ...retryAfter(input.waitMs) } });
    },
  }),

  wait_many: tool({
    description:
      "Wait for any or all of some turns. A permission request returns early. Pass waitMs 30000, and go on with pendingTurnIds.",
    input: z.object({
      turnIds: z.array(id).min(1).max(64),
      mode: z.enum(["any", "all"]).default("any"),
      waitMs,
    }),
    annotations: READ_ONLY,
    async call({ turnIds, mode, waitMs: timeoutMs }, { gateway, records, request: { signal } }) {
      const found = await gateway.sessions.wait(turnIds, { mode, timeoutMs, signal });
      const result = {
        mode,
        ready: await Promise.all(found.ready.map((ready) => records.ready(ready))),
        pendingTurnIds: found.pending,
        timedOut: found.timedOut,
        ...(found.timedOut && retryAfter(timeoutMs)),
      };
      return answer({ result });
    },
  }),

  get_turn: tool({
    description: "Show a turn's state, revision and error.",
    input: z.object({ turnId: id }),
    annotations: READ_ONLY,
    async call({ turnId }, { gateway, records }) {
      return answer({ turn: await records.turn(gateway.sessions.turn(turnId).info) });
    },
  }),

  wait_turn: tool({
    description: "Wait until a turn changes after a revision.",
    input: z.object({
      turnId: id,
      afterRevision: z.int().min(0).optional().describe("Default: the current one"),
      waitMs,
    }),
    annotations: READ_ONLY,
    async call({ turnId, afterRevision, waitMs: timeoutMs }, { gateway, records, request }) {
      const turn = gateway.sessions.turn(turnId);
      const after = afterRevision ?? turn.info.revision;
      const info = await turn.changed(after, { timeoutMs, signal: request.signal });
      const changed = info.revision > after;
      const advice = !changed && info.completedAt === undefined && retryAfter(timeoutMs);
      return answer({ result: { changed, turn: await records.turn(info), ...advice } });
    },
  }),

  respond_permission: tool({
    description: "Answer a permission request, then wait again. cancel also ends the turn.",
    input: z.object({
      permissionId: id,
      outcome: permissionOutcomeSchema,
      answers: z
        .array(z.array(z.string().max(100_000)).max(64))
        .max(64)
        .optional()
        .describe("The choices for each question"),
    }),
    call({ permissionId, outcome, answers }, { gateway, records }) {
      const decision = answers && outcome.startsWith("allow") ? { answers } : outcome;
      const request = gateway.sessions.respond(permissionId, decision);
      return answer({ permission: records.permission(request) });
    },
  }),

  cancel: tool({
    description: "Cancel a turn, and the turns that it started.",
    input: z.object({ turnId: id, reason: z.string().max(4096).optional() }),
    async call({ turnId, reason }, { gateway, records }) {
      const turn = gateway.sessions.turn(turnId);
      await turn.cancel(reason || undefined);
      return answer({ turn: await records.turn(turn.info) });
    },
  }),
};

function findMessage(id: string, { gateway }: Call): { turn: TurnInfo; direction: Direction } {
  const parsed = parseMessageId(id);
  if (!parsed) throw noSuchMessage(id);
  try {
    return { turn: gateway.sessions.turn(parsed.turnId).info, direction: parsed.direction };
  } catch (error) {
    throw StitchworkError.is(error, "TURN_NOT_FOUND") ? noSuchMessage(id) : error;
  }
}

function noSuchMessage(id: string): ToolError {
  const message = `There is no message ${id}. Take the id from a receipt or a turn.`;
  return new ToolError({ code: "MESSAGE_NOT_FOUND", message, retryable: false });
}

function retryAfter(waitedMs: number): { retryAfterMs: number } {
  return { retryAfterMs: Math.min(1000, waitedMs) };
}
