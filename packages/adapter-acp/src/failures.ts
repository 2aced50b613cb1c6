import { classifyFailure, type Failure, RpcError } from "@stitchwork/core/adapter";

import { AUTH_REQUIRED } from "./protocol.ts";

const STOPS: Readonly<Record<string, Failure>> = {
  max_tokens: { kind: "context", message: "The agent reached its token limit." },
  max_turn_requests: { kind: "max_turns", message: "The agent reached its limit of model calls." },
  refusal: { kind: "other", message: "The agent refused to go on." },
  cancelled: { kind: "cancelled", message: "The agent cancelled the turn." },
};

export function failureOfStop(stopReason: string, isInAnswer: boolean): Failure | undefined {
  if (stopReason === "max_tokens" && isInAnswer) {
    return { kind: "truncated", message: "The answer was cut off at the model's output limit." };
  }
  return STOPS[stopReason];
}

/** The failure that a CLI's own wording of a failed model request states. */
export function failureOfText(message: string): Failure {
  const status = /^([45]\d\d)\b|\bHTTP ([45]\d\d)\b/.exec(message)?.slice(1).find(Boolean);
  const failure = { ...classifyFailure(status ? `HTTP ${status}: ${message}` : message), message };
  return status && failure.kind === "other" ? { ...failure, status: Number(status) } : failure;
}

/** The failure that an agent's error answer states. Any other error is thrown again. */
export function failureOfError(error: unknown): Failure {
  if (!(error instanceof RpcError)) throw error;
  const { code, data } = error;
  // "Internal error" is often the whole message, with the cause in the data.
  const detail = (data as { details?: unknown } | null | undefined)?.details ?? data;
  const cause = typeof detail === "string" || detail == null ? detail : JSON.stringify(detail);
  const message = cause && cause !== error.message ? `${error.message}: ${cause}` : error.message;
  // Some agents pass on the provider's HTTP status as the code.
  const status = code >= 400 && code < 600 ? code : undefined;
  const failure: Failure = {
    ...classifyFailure(status ? `HTTP ${status}: ${message}` : message),
    message,
  };
  if (status && failure.kind === "other") return { ...failure, status };
  // The code is also JSON-RPC's catch-all for server errors, so the wording comes first.
  return code === AUTH_REQUIRED && failure.kind === "other" ? { kind: "auth", message } : failure;
}
