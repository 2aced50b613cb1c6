import { inspect } from "node:util";

export const ERROR_CODES = [
  "INVALID_ARGUMENT",
  "INVALID_CONFIG",
  "UNAUTHORIZED",
  "GATEWAY_CLOSED",
  "AGENT_UNAVAILABLE",
  "AGENT_FAILED",
  "SANDBOX_UNAVAILABLE",
  "SKILL_NOT_FOUND",
  "SESSION_NOT_FOUND",
  "SESSION_BUSY",
  "SESSION_LIMIT_REACHED",
  "SESSION_HAS_SUBAGENTS",
  "DELEGATION_DEPTH_EXCEEDED",
  "TURN_NOT_FOUND",
  "TURN_QUEUE_FULL",
  "IDEMPOTENCY_CONFLICT",
  "CHANGES_NOT_FOUND",
  "UNDO_CONFLICT",
  "TASK_NOT_FOUND",
  "TASK_BUSY",
  "TASKS_UNAVAILABLE",
  "APPLY_CONFLICT",
  "APPLY_CHECK_FAILED",
  "PERMISSION_NOT_FOUND",
  "PERMISSION_ALREADY_RESOLVED",
  "PERMISSION_EXPIRED",
  "SCHEMA_INVALID",
  "LEDGER_UNAVAILABLE",
  "JOURNAL_UNAVAILABLE",
  "JOURNAL_IN_USE",
  "FORMAT_TOO_NEW",
  "HUB_UNAVAILABLE",
  "HUB_START_FAILED",
  "HUB_VERSION_MISMATCH",
  "WORKSPACE_ROOT_INVALID",
] as const;

/** Every reason for which Stitchwork throws. */
export type ErrorCode = (typeof ERROR_CODES)[number];

/** What a {@link StitchworkError} may carry beside its code and message. */
export interface ErrorExtras {
  readonly retryable?: boolean;
  readonly details?: Readonly<Record<string, unknown>>;
  readonly cause?: unknown;
}

const MARKER = Symbol.for("stitchwork.error");

/** The one error that Stitchwork throws. Its message says what to do next. */
export class StitchworkError extends Error {
  override readonly name = "StitchworkError";
  readonly code: ErrorCode;
  /** Whether the same call may succeed later. */
  readonly retryable: boolean;
  readonly details: Readonly<Record<string, unknown>> | undefined;

  constructor(code: ErrorCode, message: string, extras: ErrorExtras = {}) {
    super(message, "cause" in extras ? { cause: extras.cause } : undefined);
    this.code = code;
    this.retryable = extras.retryable ?? false;
    this.details = extras.details;
    Object.defineProperty(this, MARKER, { value: true });
  }

  /** Like `instanceof`, but also true for an error from another copy of this package. */
  static is(error: unknown, code?: ErrorCode): error is StitchworkError {
    const marked = error instanceof Error && MARKER in error;
    return marked && (code === undefined || (error as unknown as StitchworkError).code === code);
  }

  toJSON(): Pick<StitchworkError, "code" | "message" | "retryable" | "details"> {
    const { code, message, retryable, details } = this;
    return { code, message, retryable, details };
  }
}

/** The message of anything thrown. */
export function messageOf(error: unknown): string {
  if (error instanceof Error) return error.message;
  return typeof error === "string" ? error : inspect(error, { breakLength: Infinity });
}
