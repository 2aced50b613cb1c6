import { StitchworkError } from "../base/errors.ts";
import type { Failure } from "../model/failure.ts";

/** An error for an adapter to throw when it knows the kind of failure. */
export function agentError(failure: Failure): StitchworkError {
  return new StitchworkError("AGENT_FAILED", failure.message, { details: { failure } });
}

/** The failure that {@link agentError} put into an error. */
export function statedFailure(error: unknown): Failure | undefined {
  return StitchworkError.is(error, "AGENT_FAILED")
    ? (error.details?.failure as Failure)
    : undefined;
}
