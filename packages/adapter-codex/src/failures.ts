import { stripVTControlCharacters } from "node:util";

import {
  type AgentEvent,
  classifyFailure,
  type EventOf,
  type Failure,
  type FailureKind,
  type QuotaReading,
  traitsOf,
} from "@stitchwork/core/adapter";

import type { TurnError } from "./protocol.ts";

/** Only its log shows the first retry on a WebSocket, and how long any retry will wait. */
export const RETRY_LOG_FILTER = "codex_core::responses_retry=warn";

const KINDS: Record<string, FailureKind> = {
  usageLimitExceeded: "quota",
  apiKeySpendLimitExceeded: "billing",
  projectSpendLimitExceeded: "billing",
  organizationSpendLimitExceeded: "billing",
  rateLimitExceeded: "rate_limit",
  serverOverloaded: "overloaded",
  flexUnavailable: "overloaded",
  policyCapacityUnavailable: "overloaded",
  internalServerError: "overloaded",
  contextWindowExceeded: "context",
  unauthorized: "auth",
};

/** What an error means, given the latest plan windows and the model in use. */
export function failureOf(
  { message: summary, codexErrorInfo: info, additionalDetails }: TurnError,
  windows: QuotaReading["windows"],
  model: string,
): Failure {
  const message = additionalDetails ? `${summary}: ${additionalDetails}` : summary;
  const status = typeof info === "object" && Object.values(info ?? {})[0]?.httpStatusCode;
  const stated = classifyFailure(status ? `${message} (status ${status})` : message);
  const coded = typeof info === "string" ? KINDS[info] : undefined;
  // The user's own cap on one thread, whose wording would pass for a spent plan.
  if (info === "sessionBudgetExceeded") return { kind: "budget", message };
  // A spent plan or balance can come with any code, so there the wording decides.
  const isSpent = stated.kind === "billing" || (stated.kind === "quota" && coded !== "billing");
  const kind = isSpent ? stated.kind : (coded ?? stated.kind);
  const bindsOneModel = /usage limit for \S/.test(message);
  const resets = windows
    .filter((window) => window.usedFraction >= 1 && Boolean(window.model) === bindsOneModel)
    .flatMap((window) => window.resetsAt ?? []);
  // A workspace is told that it lacks credits, when its window will return without any.
  const isWindow = kind === "quota" || (info === "usageLimitExceeded" && resets.length > 0);
  if (!isWindow && kind !== "other") return { ...stated, kind, message };
  if (!isWindow) return unexplainedFailure(message, status || statusIn(message));

  const resetsAt = resets.length > 0 ? Math.max(...resets) : stated.resetsAt;
  return { kind: "quota", message, resetsAt, ...(bindsOneModel && { model }) };
}

function unexplainedFailure(message: string, status: number | undefined): Failure {
  if (/^Incomplete response.*max_output_tokens/.test(message)) {
    return { kind: "truncated", message };
  }
  return { kind: "other", message, ...(status && { status }) };
}

/** Codex names most statuses, but for a 400 it gives the vendor's body as it came. */
function statusIn(message: string): number | undefined {
  const named = /^unexpected status (\d{3})/.exec(message)?.[1];
  if (named) return Number(named);
  return message.startsWith("{") ? 400 : undefined;
}

export function parseRetryLog(
  line: string,
): { turnId: string; retry: EventOf<AgentEvent, "retry"> } | undefined {
  if (!line.includes("retrying response stream")) return undefined;
  // The log is plain text with colours, or JSON under LOG_FORMAT=json.
  const plain = stripVTControlCharacters(line).replaceAll('"', "");
  const field = (name: string): string | undefined =>
    [...plain.matchAll(new RegExp(`\\b${name}[=:]([\\w.µ-]+)`, "g"))].at(-1)?.[1];
  const turnId = field("turn_id");
  if (!turnId) return undefined;

  const status = field("http_status_code");
  const cause = status ? `status ${status}` : field("error_kind")?.replaceAll("_", " ");
  const message = `Codex's model request failed: ${cause}.`;
  const delay = /^([\d.]+)(m?)s$/.exec(field("delay") ?? "");
  const waitMs = delay ? Number(delay[1]) * (delay[2] ? 1 : 1000) : 0;
  const retryAt = Math.round(Date.now() + waitMs);
  // A 401 or 403 may be a spent plan, and only the body, which is not logged, would tell.
  const { kind } = classifyFailure(message);
  const failure: Failure = traitsOf(kind).steers
    ? { kind, message, resetsAt: retryAt }
    : { kind: "other", message };
  return { turnId, retry: { type: "retry", failure, retryAt } };
}
