import { classifyFailure, type Failure, traitsOf } from "@stitchwork/core/adapter";

import { CUT_OFF, withNextTry } from "../failures.ts";
import type { VendorError } from "./api.ts";

const KINDS: Readonly<Record<string, Failure["kind"]>> = {
  "provider.auth": "auth",
  "provider.quota": "quota",
  "provider.free-limit": "quota",
  "provider.chatgpt-limit": "quota",
  "provider.rate-limit": "rate_limit",
};

export function failureOf(error: VendorError, now: number): Failure {
  const { type, message, status, response, retryAfterMs } = error;
  if (type === "output-limit") return CUT_OFF;
  // It is about the task, whatever its wording says about access.
  if (type === "provider.content-filter") return { kind: "other", message };
  const said = `${status ? `HTTP ${status}: ` : ""}${message} ${response?.body ?? ""}`;
  const stated = classifyFailure(said, { now });
  const isExact = stated.kind === "billing" || stated.kind === "quota";
  const kind = isExact ? stated.kind : (KINDS[type] ?? stated.kind);
  const failure = { ...stated, kind, message, status: kind === "other" ? status : undefined };
  const mayPass = retryAfterMs !== undefined && traitsOf(kind).isLimit;
  return mayPass ? withNextTry(failure, now + retryAfterMs, now) : failure;
}
