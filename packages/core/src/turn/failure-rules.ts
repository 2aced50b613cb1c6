// What each kind of failure means for the turn and for the agent.
import type { Adapter } from "../adapter/adapter.ts";
import { classifyFailure, isAboutNetwork, isAboutOneModel } from "../kit/classify.ts";
import { type Failure, type FailureKind, traitsOf } from "../model/failure.ts";
import type { Hold } from "../model/quota.ts";

const MINUTE_MS = 60_000;
const UNREACHABLE_HOLD_MS = 5 * MINUTE_MS;
/** No plan has a longer window, so a later reset is a misreading. */
const LONGEST_HOLD_MS = 35 * 24 * 60 * MINUTE_MS;

/** Whether another agent might succeed. A task that simply failed would only fail again. */
export function failsOver(failure: Failure): boolean {
  // What one vendor refuses, another may take.
  return traitsOf(failure.kind).failsOver ?? failure.status !== undefined;
}

/** Tells a model request that never got through from a task that failed. */
export function withNetworkKind(failure: Failure): Failure {
  const { kind, message, status = 0 } = failure;
  const isNetwork = kind === "other" && (status >= 500 || isAboutNetwork(message));
  return isNetwork ? { ...failure, kind: "unreachable" } : failure;
}

/** The hold that a failure puts on its agent in every process, if any. */
export function holdFor(
  failure: Failure,
  cooldownMinutes: number,
  now = Date.now(),
): Hold | undefined {
  const { kind, resetsAt, model } = failure;

  if (kind === "unreachable") return { kind, until: now + UNREACHABLE_HOLD_MS };
  if (!traitsOf(kind).isLimit) return undefined;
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
  return traitsOf(failure.kind).isStop ? null : 1;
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
