// What each kind of failure means for the turn and for the agent.
import type { Adapter } from "../adapter/adapter.ts";
import { classifyFailure, isAboutNetwork, isAboutOneModel } from "../adapter/classify.ts";
import type { Failure, FailureKind } from "../adapter/failure.ts";
import type { Hold } from "../ledger/index.ts";

const MINUTE_MS = 60_000;
const UNREACHABLE_HOLD_MS = 5 * MINUTE_MS;
/** No plan has a longer window, so a later reset is a misreading. */
const LONGEST_HOLD_MS = 35 * 24 * 60 * MINUTE_MS;

/** Whether time alone ends a failure of this kind. */
export function isLimit({ kind }: Pick<Failure, "kind">): boolean {
  return kind === "quota" || kind === "rate_limit" || kind === "overloaded";
}

/** Whether a failure is this process's own trouble with the agent: its login, or its start. */
export function isFault({ kind }: Failure): boolean {
  return kind === "auth" || kind === "unavailable";
}

/** Whether another agent might succeed. A task that simply failed would only fail again. */
export function failsOver(failure: Failure): boolean {
  const { kind, status } = failure;
  // What one vendor refuses, or finds too long, another may take.
  const isRefusal =
    kind === "billing" || kind === "context" || (kind === "other" && status !== undefined);
  return isLimit(failure) || isFault(failure) || isRefusal || kind === "unreachable";
}

/** Tells a model request that never got through from a task that failed. */
export function withNetworkKind(failure: Failure): Failure {
  const { kind, message, status = 0 } = failure;
  const isNetwork = kind === "other" && (status >= 500 || isAboutNetwork(message));
  return isNetwork ? { ...failure, kind: "unreachable" } : failure;
}

/** Whether the gateway stopped an agent that was doing nothing wrong. */
export function wasCutOff({ kind }: Failure): boolean {
  return kind === "cancelled" || kind === "timeout";
}

/** The hold that a failure puts on its agent in every process, if any. */
export function holdFor(failure: Failure, cooldownMinutes: number): Hold | undefined {
  const { kind, resetsAt, model } = failure;
  const now = Date.now();
  if (kind === "unreachable") return { kind, until: now + UNREACHABLE_HOLD_MS };
  if (!isLimit(failure) && kind !== "billing") return undefined;
  if (kind === "overloaded") return { kind, until: now + MINUTE_MS, model };
  if (resetsAt === undefined) return { kind, until: now + cooldownMinutes * MINUTE_MS, model };
  const until = Math.min(Math.max(resetsAt, now + MINUTE_MS), now + LONGEST_HOLD_MS);
  return { kind, until, model };
}

/** The failure that a message states, or one of the `fallback` kind. */
export function failureFromMessage(message: string, fallback: FailureKind): Failure {
  const found = classifyFailure(message);
  return found.kind === "other" ? { kind: fallback, message } : { ...found, message };
}

export function budgetFailure(budget: number): Failure {
  const message = `The budget of ${budget} tokens is used up. Start a session with a larger one.`;
  return { kind: "budget", message };
}

/** The exit code of an attempt whose process lives on. */
export function exitCodeFor(failure: Failure | undefined): number | null {
  if (!failure) return 0;
  return wasCutOff(failure) ? null : 1;
}

/** Adds what the vendor's message leaves out: when the limit lifts, what it binds, or how to log in. */
export function withRemedy(
  failure: Failure,
  { spentUntil, model = "default" }: { spentUntil?: number; model?: string },
  { help }: Adapter,
): Failure {
  if (failure.kind === "billing" && isAboutOneModel(failure.message)) return { ...failure, model };
  const resetsAt = failure.resetsAt ?? spentUntil;
  if (failure.kind === "quota" && resetsAt) return { ...failure, resetsAt };
  if (failure.kind !== "auth" || !help?.login || failure.message.includes(help.login)) {
    return failure;
  }
  return { ...failure, message: `${failure.message} To log in: ${help.login}` };
}
