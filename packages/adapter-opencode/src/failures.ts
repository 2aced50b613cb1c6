import { classifyFailure, type Failure, traitsOf } from "@stitchwork/core/adapter";

import type { RetryStatus, VendorError } from "./v1/api.ts";

/** OpenCode's own back-off stays under this, so a longer wait is one that the provider asked for. */
const LONGEST_BACK_OFF_MS = 60_000;
/** A wait this long is a spent window, whatever the provider calls it. */
const LONGEST_THROTTLE_MS = 15 * 60_000;

export const CUT_OFF: Failure = {
  kind: "truncated",
  message: "The answer was cut off at the model's output limit.",
};

/** A retry notice has no HTTP status: only the provider's words and the time of the next try. */
export function failureOfRetry({ message, next, action }: RetryStatus, now: number): Failure {
  const failure = withNextTry({ ...classifyFailure(message, { now }), message }, next, now);
  return action?.reason.endsWith("_limit") ? { ...failure, kind: "quota" } : failure;
}

/** A failure, given the time at which the request may be made again. */
export function withNextTry(stated: Failure, next: number, now: number): Failure {
  const wait = next - now;
  const isSpent = wait > LONGEST_THROTTLE_MS && stated.kind !== "overloaded";
  return {
    kind: isSpent ? "quota" : stated.kind,
    message: stated.message,
    resetsAt: wait > LONGEST_BACK_OFF_MS ? next : stated.resetsAt,
  };
}

export function failureOfError({ name, data = {} }: VendorError): Failure | undefined {
  const message = data.message ?? name;
  switch (name) {
    // The model answered in text, which core validates and may have repaired.
    case "StructuredOutputError":
      return undefined;
    case "MessageAbortedError":
      return { kind: "cancelled", message };
    case "ProviderAuthError":
      return { kind: "auth", message };
    case "ContextOverflowError":
      return { kind: "context", message };
    case "MessageOutputLengthError":
      return CUT_OFF;
    // It is about the task, whatever its wording says about access.
    case "ContentFilterError":
      return { kind: "other", message };
    default: {
      const status = data.statusCode ? `HTTP ${data.statusCode}: ` : "";
      const stated = classifyFailure(`${status}${message} ${data.responseBody ?? ""}`);
      return { ...stated, message, status: stated.kind === "other" ? data.statusCode : undefined };
    }
  }
}

/** One provider's limit leaves the models of the others usable. */
export function forProvider(failure: Failure, model: string | undefined): Failure {
  const { isLimit } = traitsOf(failure.kind);
  return isLimit && model ? { ...failure, model: `${model.split("/")[0]}/` } : failure;
}
