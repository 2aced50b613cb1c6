import { APICallError } from "@ai-sdk/provider";
import type { Failure, FailureKind, RunFailure } from "@stitchwork/core";

const MARKER = Symbol.for("stitchwork.agent-call-error");

/** What a vendor's API would have answered, for code that tells errors apart by that. */
const STATUS_CODES: Partial<Record<FailureKind, number>> = {
  auth: 401,
  billing: 402,
  quota: 429,
  rate_limit: 429,
  overloaded: 503,
  unavailable: 503,
  unreachable: 503,
};

/** A turn that failed. It is never retried: the gateway has tried what it can, and files may have changed. */
export class AgentCallError extends APICallError {
  readonly failure: Failure;
  /** The attempts, the usage and the files that changed. */
  readonly result: RunFailure;

  constructor(result: RunFailure) {
    const { agent, failure } = result;
    super({
      message: failure.message,
      url: `stitchwork:${agent ?? "auto"}`,
      requestBodyValues: undefined,
      statusCode: STATUS_CODES[failure.kind],
      isRetryable: false,
    });
    this.failure = failure;
    this.result = result;
    Object.defineProperty(this, MARKER, { value: true });
  }

  /** Like `instanceof`, but also true for an error from another copy of this package. */
  static override isInstance(error: unknown): error is AgentCallError {
    return error instanceof Error && MARKER in error;
  }
}
