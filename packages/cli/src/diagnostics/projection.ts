// What the diagnostics show, by allow-list: no prompt, no thought, and no tool's input or output.
import type { Journal, PermissionRequest, SessionInfo, TurnInfo } from "@stitchwork/core";
import {
  agentRecord,
  type ErrorRecord,
  isoTime,
  rootRecord,
  type Shown,
  type ShownEvent,
} from "@stitchwork/mcp/contract";

import { latestEvents } from "./events.ts";
import type { Instance, Place } from "./workspaces.ts";

/** Every JSON object names it, so that scripts written for cs-agent-mcp keep working. */
export const SCHEMA = "cs-agent-mcp.diagnostics.v1";
export const MAX_TEXT_LENGTH = 2000;
const MAX_LOCATIONS = 20;
const SEARCH_PAGE = 100;

const AGENT_FIELDS = [
  "agentId",
  "kind",
  "parentAgentId",
  "agent",
  "name",
  "cwd",
  "mode",
  "depth",
  "state",
  "activeTurnId",
  "queueDepth",
  "createdAt",
  "updatedAt",
];
const EVENT_FIELDS = [
  "kind",
  "agent",
  "parentAgentId",
  "state",
  "messageId",
  "inReplyTo",
  "queuePosition",
  "stream",
  "text",
  "tag",
  "toolCallId",
  "status",
  "title",
  "permissionId",
  "inferredKind",
  "outcome",
  "stopReason",
  "reason",
];

/** An error, with its message cut short. */
interface ErrorSummary {
  readonly code: string;
  readonly message: string;
  readonly retryable: boolean;
  readonly runtimeCode?: string;
  readonly truncated?: true;
}

/** An agent in a list. */
export interface AgentSummary {
  readonly instance: Instance;
  readonly agentId: string;
  readonly kind: "root" | "managed";
  readonly parentAgentId?: string;
  readonly agent: string;
  readonly name?: string;
  readonly cwd: string;
  readonly mode: string;
  readonly depth: number;
  readonly state: SessionInfo["state"];
  readonly activeTurnId?: string;
  readonly queueDepth: number;
  readonly createdAt: string;
  readonly updatedAt: string;
  readonly maxTurns?: number;
  readonly lastError?: ErrorSummary;
}

/** An agent, with what it is busy with. */
export interface AgentDetail extends AgentSummary {
  readonly activeTurn?: Pick<TurnInfo, "state" | "revision" | "pendingPermissionId"> & {
    readonly turnId: string;
    readonly createdAt?: string;
    readonly startedAt?: string;
  };
  readonly pendingPermission?: {
    readonly permissionId: string;
    readonly state: string;
    readonly inferredKind: string;
    readonly requestedAt?: string;
    readonly expiresAt?: string;
  };
}

/** One event of `agents attach`. */
export interface EventSummary extends Omit<
  ShownEvent,
  "data" | "rootExecutionId" | "actorAgentId"
> {
  readonly summary: string;
  readonly truncated: boolean;
  readonly detail: Shown;
}

/** A workspace's root: its clients, who are one agent. */
export function rootSummary(place: Place, sessions: readonly SessionInfo[]): AgentSummary {
  const { files, roots, instance } = place;
  // Its clients' default agent is not on record.
  const root = { id: files.id, cwd: roots[0] ?? "", agent: "auto", seenAt: Date.now() };
  return { instance, ...pick(rootRecord(root, sessions), AGENT_FIELDS) } as AgentSummary;
}

/** A session, as `agents list` shows it. */
export function agentSummary(place: Place, session: SessionInfo): AgentSummary {
  const record = agentRecord(session, place.files.id);
  return {
    instance: place.instance,
    ...pick(record, AGENT_FIELDS),
    maxTurns: session.settings.maxTurns,
    lastError: errorSummary(record.lastError),
  } as AgentSummary;
}

/** A session, or without one the root, as `agents status` shows it. */
export function agentDetail(place: Place, journal: Journal, session?: SessionInfo): AgentDetail {
  if (!session) return rootSummary(place, journal.liveSessions());
  const turn = journal.turn(session.activeTurnId ?? "");
  const request = turn && pendingRequest(journal, turn);
  return {
    ...agentSummary(place, session),
    activeTurn: turn && {
      turnId: turn.id,
      state: turn.state,
      revision: turn.revision,
      pendingPermissionId: turn.pendingPermissionId,
      createdAt: isoTime(turn.createdAt),
      startedAt: isoTime(turn.startedAt),
    },
    pendingPermission: request && {
      permissionId: request.id,
      state: request.state,
      inferredKind: request.kind,
      requestedAt: isoTime(request.requestedAt),
      expiresAt: isoTime(request.expiresAt),
    },
  };
}

/** An event's allowed fields, with each text cut short. */
export function eventSummary(event: ShownEvent): EventSummary {
  const { cursor, type, timestamp, agentId, turnId, data } = event;
  const error = errorSummary(data.error);
  let truncated = error?.truncated ?? false;
  const cut = (value: unknown): unknown => {
    if (typeof value !== "string") return value;
    truncated ||= value.length > MAX_TEXT_LENGTH;
    return shorten(value);
  };

  const isThought = data.stream === "thought";
  const allowed = Object.entries(pick(data, isThought ? ["stream"] : EVENT_FIELDS));
  const detail = Object.fromEntries(allowed.map(([name, value]) => [name, cut(value)]));
  const locations = data.locations as { path: string }[] | undefined;
  truncated ||= (locations?.length ?? 0) > MAX_LOCATIONS;
  detail.locations = locations?.slice(0, MAX_LOCATIONS).map(({ path }) => ({ path: cut(path) }));
  detail.error = error;

  const { text, reason, outcome, state, stopReason, inferredKind, agent } = detail;
  const gist = [error?.message, text, reason, outcome, state, stopReason, inferredKind, agent];
  const summary = isThought ? "thinking" : (gist.find((each) => typeof each === "string") ?? type);
  return { cursor, type, timestamp, agentId, turnId, summary, truncated, detail };
}

function pendingRequest(journal: Journal, turn: TurnInfo): PermissionRequest | undefined {
  if (!turn.pendingPermissionId) return undefined;
  for (let before: number | undefined; ;) {
    const events = latestEvents(journal, { turnId: turn.id, before }, SEARCH_PAGE);
    if (events.length === 0) return undefined;
    for (const event of events) {
      if (event.type !== "permission_requested") continue;
      if (event.request.id === turn.pendingPermissionId) return event.request;
    }
    before = events[0]?.cursor;
  }
}

function errorSummary(error: unknown): ErrorSummary | undefined {
  if (!error) return undefined;
  const { code, message, retryable, details } = error as ErrorRecord;
  const runtimeCode = details?.runtimeCode as string | undefined;
  const truncated = message.length > MAX_TEXT_LENGTH || undefined;
  return { code, message: shorten(message), retryable, runtimeCode, truncated };
}

function shorten(text: string): string {
  return text.slice(0, MAX_TEXT_LENGTH).toWellFormed();
}

function pick(record: Shown, names: readonly string[]): Shown {
  return Object.fromEntries(
    names.flatMap((name) => (name in record ? [[name, record[name]]] : [])),
  );
}
