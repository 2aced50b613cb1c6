import { classifyFailure, type Failure, type FailureKind } from "@stitchwork/core/adapter";

import type { AssistantMessage, RateLimitInfo, ResultMessage, RetryMessage } from "./protocol.ts";
import { modelOfWindow } from "./windows.ts";

const KINDS: Record<string, FailureKind> = {
  authentication_failed: "auth",
  oauth_org_not_allowed: "auth",
  verification_required: "auth",
  cloud_credential_error: "auth",
  account_on_hold: "billing",
  billing_error: "billing",
  rate_limit: "rate_limit",
  overloaded: "overloaded",
};

/** Why a turn failed, given the CLI's error message and its latest word on the plan. */
export function turnFailure(
  result: ResultMessage,
  report: AssistantMessage | undefined,
  latest: RateLimitInfo | undefined,
): Failure {
  const message = textOf(result);
  if (result.subtype === "error_max_turns") return { kind: "max_turns", message };
  if (result.subtype === "error_max_budget_usd") return { kind: "budget", message };
  if (result.subtype === "error_max_structured_output_retries") {
    return { kind: "invalid_output", message };
  }
  if (result.terminal_reason === "prompt_too_long") return { kind: "context", message };

  if (report?.error === "max_output_tokens") return { kind: "truncated", message };

  const stated = classifyFailure(message);
  // An older version says which window it was only in an event.
  const isRejected = stated.kind === "quota" && latest?.status === "rejected";
  if (result.api_error === "usage_limit_reached" || isRejected) {
    const { rate_limit_info: info = latest, limit_model } = report?.api_error_params ?? {};
    const resetsAt = info?.resetsAt ? info.resetsAt * 1000 : stated.resetsAt;
    const model = modelOfWindow(info?.rateLimitType) ?? limit_model?.toLowerCase();
    return { kind: "quota", message, resetsAt, ...(model && { model }) };
  }
  // A spent plan or balance can come with any status, so there the wording decides.
  const isSpent = stated.kind === "quota" || stated.kind === "billing";
  const coded = isSpent ? undefined : kindOf(report?.error, result.api_error_status);
  const kind = coded ?? stated.kind;
  const status = result.api_error_status;
  if (kind !== "other") return { ...stated, kind, message };
  return status
    ? { kind, message, status }
    : { kind: report?.error === "server_error" ? "unreachable" : kind, message };
}

export function retryFailure({ error, error_status, usage_limit }: RetryMessage): Failure {
  const status = error_status ? ` (status ${error_status})` : "";
  const message = `Claude Code's model request failed: ${error.replaceAll("_", " ")}${status}.`;
  if (!usage_limit && !error_status && !KINDS[error]) {
    return {
      kind: "unreachable",
      message: "Claude Code cannot reach its model, or lost the connection.",
    };
  }
  if (!usage_limit) return { kind: kindOf(error, error_status) ?? "other", message };
  const model = modelOfWindow(usage_limit.rate_limit_type);
  return { kind: "quota", message, resetsAt: usage_limit.resets_at * 1000, model };
}

export function startupFailure(result: ResultMessage): Failure {
  const message = textOf(result);
  // An older version gives only words.
  const isLost = message.startsWith("No conversation found");
  switch (isLost ? "resume_target_not_found" : result.startup_failure_reason) {
    case "resume_target_not_found":
      return { kind: "conversation_lost", message: `${message}. Start a new session.` };
    case "gateway_signin_required":
    case "org_signin_ended":
      return { kind: "auth", message };
    default:
      return { kind: "unavailable", message };
  }
}

function kindOf(error = "", status?: number | null): FailureKind | undefined {
  return KINDS[error] ?? (status && status >= 500 ? "overloaded" : undefined);
}

function textOf({ result, errors, subtype }: ResultMessage): string {
  return result || errors?.join("\n") || `Claude Code failed: ${subtype}.`;
}
