import { ERROR_CODES, type ErrorCode, StitchworkError } from "@stitchwork/core/base";
import type { Context } from "hono";
import { HTTPException } from "hono/http-exception";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import * as z from "zod";

export const errorSchema = z
  .object({ error: z.string(), code: z.enum(ERROR_CODES).optional() })
  .meta({ id: "Error" });

const KEPT_AT_EACH_END = 1000;

const STATUS: Partial<Record<ErrorCode, ContentfulStatusCode>> = {
  INVALID_ARGUMENT: 400,
  SCHEMA_INVALID: 400,
  SKILL_NOT_FOUND: 400,
  UNAUTHORIZED: 403,
  DELEGATION_DEPTH_EXCEEDED: 403,
  SESSION_NOT_FOUND: 404,
  TURN_NOT_FOUND: 404,
  PERMISSION_NOT_FOUND: 404,
  CHANGES_NOT_FOUND: 404,
  TASK_NOT_FOUND: 404,
  TASK_BUSY: 409,
  APPLY_CONFLICT: 409,
  APPLY_CHECK_FAILED: 409,
  SESSION_BUSY: 409,
  UNDO_CONFLICT: 409,
  SESSION_HAS_SUBAGENTS: 409,
  IDEMPOTENCY_CONFLICT: 409,
  PERMISSION_ALREADY_RESOLVED: 409,
  PERMISSION_EXPIRED: 410,
  SESSION_LIMIT_REACHED: 429,
  TURN_QUEUE_FULL: 429,
  AGENT_FAILED: 502,
  AGENT_UNAVAILABLE: 503,
  SANDBOX_UNAVAILABLE: 503,
  GATEWAY_CLOSED: 503,
  TASKS_UNAVAILABLE: 503,
  LEDGER_UNAVAILABLE: 503,
  JOURNAL_UNAVAILABLE: 503,
  JOURNAL_IN_USE: 503,
};

/** An error to throw from a handler. */
export function refusal(status: ContentfulStatusCode, message: string): HTTPException {
  return new HTTPException(status, { message });
}

/** Answers with `{ error }`, whatever was thrown. */
export function answerError(error: Error, c: Context): Response {
  const { message } = error;
  // A message may quote a field of any length. Its end says what to do.
  const text =
    message.length > 2 * KEPT_AT_EACH_END
      ? `${message.slice(0, KEPT_AT_EACH_END)}…${message.slice(-KEPT_AT_EACH_END)}`
      : message;
  if (StitchworkError.is(error)) {
    return c.json({ error: text, code: error.code }, STATUS[error.code] ?? 500);
  }
  return c.json({ error: text }, error instanceof HTTPException ? error.status : 500);
}
