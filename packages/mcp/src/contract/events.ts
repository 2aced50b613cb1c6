// The journal's events, as the delegation tools show them.
import type { GatewayEvent } from "@stitchwork/core";
import { noticeOf } from "@stitchwork/core/transcript";

import type { Shown } from "./agents.ts";
import { messageId } from "./message-ids.ts";
import { endingOf, hasReply } from "./records.ts";

type Body = [type: string, data: Shown];

/** What an event does not say about its session. */
export interface Tree {
  readonly rootId: string;
  readonly parentOf: (sessionId: string) => string | undefined;
}

/** An event under its MCP name and cursor. */
export interface ShownEvent {
  readonly rootExecutionId: string;
  readonly cursor: string;
  readonly type: string;
  readonly agentId: string;
  readonly actorAgentId: string | undefined;
  readonly turnId: string | undefined;
  readonly timestamp: string;
  readonly data: Shown;
}

const MAX_DELTA_LENGTH = 4096;
const ABANDONED = "The message that was being written is abandoned. Disregard its text.";

/** Joins a run of text into one event, because each costs its reader a hundred tokens. */
export function appendEvent(
  events: ShownEvent[],
  next: ShownEvent,
  maxLength: number = MAX_DELTA_LENGTH,
): void {
  const last = events.at(-1);
  const continues =
    next.type === "turn.text_delta" &&
    last?.type === next.type &&
    last.turnId === next.turnId &&
    last.data.stream === next.data.stream &&
    last.data.messageId === next.data.messageId;
  const text = continues ? (last.data.text as string) + (next.data.text as string) : undefined;
  if (text === undefined || text.length > maxLength) events.push(next);
  else events.splice(-1, 1, { ...next, data: { ...next.data, text } });
}

/** The journal's event n gives at most two, with the cursors 2n and 2n + 1. */
export function showEvent(event: GatewayEvent, tree: Tree): ShownEvent[] {
  const { rootId } = tree;
  const bodies = bodiesOf(event, tree);
  const answered = event.type === "permission_resolved" && event.request.outcome;
  return bodies.map(([type, data], index) => ({
    rootExecutionId: rootId,
    cursor: String(2 * event.cursor + 2 - bodies.length + index),
    type,
    actorAgentId: answered ? (event.request.resolvedBy ?? rootId) : undefined,
    agentId: event.sessionId,
    turnId: event.turnId,
    timestamp: new Date(event.at).toISOString(),
    data,
  }));
}

function bodiesOf(event: GatewayEvent, { rootId, parentOf }: Tree): Body[] {
  const inReplyTo = messageId(event.turnId ?? "", "inbound");
  switch (event.type) {
    case "session_created": {
      const parentAgentId = parentOf(event.sessionId) ?? rootId;
      return [["agent.created", { kind: "managed", agent: event.agent, parentAgentId }]];
    }
    case "session_state":
      if (event.state === "destroyed") return [["agent.destroyed", { discardSession: false }]];
      return [["agent.state_changed", { state: event.state }]];
    case "queued":
      return [
        ["message.accepted", { messageId: inReplyTo }],
        ["turn.queued", { queuePosition: event.queuePosition }],
      ];
    case "started":
      return [["turn.started", {}]];
    case "text": {
      const data = { text: event.text, stream: "output", messageId: event.messageId };
      return [["turn.text_delta", { type: "text_delta", ...data }]];
    }
    case "thought":
      return [["turn.text_delta", { type: "text_delta", text: event.text, stream: "thought" }]];
    case "tool": {
      const { id: toolCallId, title, kind, input: rawInput, output: rawOutput } = event;
      const status = event.status === "running" ? "in_progress" : event.status;
      const locations = event.paths?.map((path) => ({ path }));
      const call = { toolCallId, status, title, kind, locations, rawInput, rawOutput };
      return [["turn.tool_call", { type: "tool_call", text: title, ...call }]];
    }
    case "permission_requested": {
      const { id: permissionId, kind: inferredKind } = event.request;
      return [["permission.requested", { permissionId, inferredKind }]];
    }
    case "permission_resolved": {
      const { id: permissionId, outcome, state } = event.request;
      return [["permission.resolved", { permissionId, outcome, state }]];
    }
    case "result": {
      const { result } = event;
      const failed = result.failure?.kind === "cancelled" ? "cancelled" : "failed";
      const ending: Body = [`turn.${result.ok ? "completed" : failed}`, endingOf(result)];
      const reply = { messageId: messageId(event.turnId ?? "", "outbound"), inReplyTo };
      return hasReply(result) ? [["message.completed", reply], ending] : [ending];
    }
    case "usage": {
      const { inputTokens, outputTokens, cachedTokens } = event;
      const breakdown = { inputTokens, outputTokens, cachedTokens };
      const text = `Used ${inputTokens + outputTokens} tokens.`;
      return [["turn.status", { type: "status", text, tag: event.type, breakdown }]];
    }
    default: {
      const text = event.type === "text_reset" ? ABANDONED : noticeOf(event)?.text;
      return text ? [["turn.status", { type: "status", text, tag: event.type }]] : [];
    }
  }
}
