// The gateway's errors and failures, under the delegation tools' codes.
import { type ErrorCode, type Failure, type FailureKind, StitchworkError } from "@stitchwork/core";
import { messageOf } from "@stitchwork/core/base";

/** An error as a client sees it. */
export interface ErrorRecord {
  readonly code: string;
  readonly message: string;
  readonly retryable: boolean;
  readonly details?: Readonly<Record<string, unknown>> | undefined;
}

/** Thrown by a tool that knows its own code. */
export class ToolError extends Error {
  readonly record: ErrorRecord;

  constructor(record: ErrorRecord) {
    super(record.message);
    this.record = record;
  }
}

const RENAMED: Partial<Record<ErrorCode, string>> = {
  SESSION_NOT_FOUND: "AGENT_NOT_FOUND",
  SESSION_LIMIT_REACHED: "AGENT_LIMIT_REACHED",
  SESSION_HAS_SUBAGENTS: "AGENT_HAS_LIVE_DESCENDANTS",
  SCHEMA_INVALID: "STRUCTURED_SCHEMA_INVALID",
  AGENT_FAILED: "RUNTIME_FAILURE",
};

const FAILURES: Record<FailureKind, [code: string, retryable: boolean]> = {
  quota: ["QUOTA_EXHAUSTED", true],
  rate_limit: ["RATE_LIMITED", true],
  overloaded: ["OVERLOADED", true],
  billing: ["BILLING_REQUIRED", false],
  auth: ["AUTH_REQUIRED", false],
  context: ["CONTEXT_EXCEEDED", false],
  other: ["RUNTIME", false],
  unavailable: ["AGENT_UNAVAILABLE", false],
  unreachable: ["AGENT_UNAVAILABLE", true],
  truncated: ["CONTEXT_EXCEEDED", false],
  timeout: ["TIMEOUT", true],
  cancelled: ["CANCELLED", false],
  interrupted: ["RUNTIME_FAILURE", true],
  permission: ["PERMISSION_REQUIRED", false],
  budget: ["BUDGET_EXCEEDED", false],
  max_turns: ["MAX_TURNS_EXCEEDED", false],
  invalid_output: ["STRUCTURED_OUTPUT_INVALID", false],
  verify_failed: ["VERIFY_FAILED", false],
  conversation_lost: ["SESSION_RESUME_REQUIRED", false],
};

export function errorOf(error: unknown): ErrorRecord {
  if (error instanceof ToolError) return error.record;
  if (!StitchworkError.is(error)) {
    return { code: "RUNTIME_FAILURE", message: messageOf(error), retryable: false };
  }
  if (error.code === "GATEWAY_CLOSED") {
    return {
      code: "BROKER_UNAVAILABLE",
      message: "The hub is ending. Call again.",
      retryable: true,
    };
  }
  return { ...error.toJSON(), code: codeOf(error) };
}

export function failureError({ kind, message, resetsAt }: Failure): ErrorRecord {
  const [code, retryable] = FAILURES[kind];
  const runtimeCode = code.startsWith("RUNTIME") ? undefined : "RUNTIME";
  return { code, message, retryable, details: { kind, runtimeCode, resetsAt: isoTime(resetsAt) } };
}

export function isoTime(time: number | undefined): string | undefined {
  return time === undefined ? undefined : new Date(time).toISOString();
}

function codeOf({ code, details }: StitchworkError): string {
  if (code === "INVALID_ARGUMENT" && details?.agent) return "AGENT_UNAVAILABLE";
  if (code === "INVALID_ARGUMENT" && details?.roots) return "WORKSPACE_ROOT_AMBIGUOUS";
  return RENAMED[code] ?? code;
}
