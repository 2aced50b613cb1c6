import * as z from "zod";

import { StitchworkError } from "../errors.ts";

const vendorFailureKindSchema = z.enum([
  "quota",
  "rate_limit",
  "overloaded",
  "billing",
  "auth",
  "context",
  "other",
]);

/** The kinds of failure that a vendor's message can state. */
export type VendorFailureKind = z.infer<typeof vendorFailureKindSchema>;

export const failureKindSchema = z.enum([
  ...vendorFailureKindSchema.options,
  "unavailable",
  "unreachable",
  "truncated",
  "timeout",
  "cancelled",
  "interrupted",
  "permission",
  "budget",
  "max_turns",
  "invalid_output",
  "conversation_lost",
]);

/** The vendors' kinds, and those that arise in the gateway. */
export type FailureKind = z.infer<typeof failureKindSchema>;

export const failureSchema = z.object({
  kind: failureKindSchema,
  message: z.string(),
  /** When the limit lifts, if that is known. */
  resetsAt: z.number().optional(),
  /** Set when the limit binds only the models whose name contains this. */
  model: z.string().optional(),
  /** The HTTP status with which the vendor refused the model request, if it did. */
  status: z.number().optional(),
});

/** Why a turn did not succeed. */
export type Failure = z.infer<typeof failureSchema>;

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
