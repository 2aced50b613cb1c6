import { formatReturn } from "../base/format.ts";
import { type FailureKind, traitsOf } from "../model/failure.ts";
import type { Hold } from "../model/quota.ts";
import { consentStep, mayPay } from "./consent.ts";
import type { Candidate, RouteRequest } from "./route.ts";

/** Why an agent cannot take a request. */
export interface Obstacle {
  readonly kind: FailureKind;
  /** Reads on from the agent's id: "is not installed". */
  readonly reason: string;
  /** Set when waiting is enough. */
  readonly until?: number;
}

const HOLD_REASONS: Partial<Record<FailureKind, string>> = {
  billing: "has a billing problem",
  auth: "could not log in",
};

/** The hold that applies now: not one that has ended, or that is due for a test. */
export function activeHold({ quota: { hold } }: Candidate, now: number): Hold | undefined {
  return hold && hold.until > now && (hold.retestAt ?? Infinity) > now ? hold : undefined;
}

/** Reads on from the agent's id: "is overloaded". */
export function describeHold({ kind, model }: Hold): string {
  return (
    (HOLD_REASONS[kind] ?? `is ${traitsOf(kind).label}`) +
    (model === undefined ? "" : ` for ${model}`)
  );
}

/** What keeps an agent from running even when it is named. */
export function namedObstacle(candidate: Candidate, now: number): Obstacle | undefined {
  return (
    setupObstacle(candidate) ?? quotaObstacle(candidate, activeHold(candidate, now), now, false)
  );
}

/** What keeps an agent out of `auto`. */
export function autoObstacle(
  candidate: Candidate,
  request: RouteRequest,
  candidates: readonly Candidate[],
): Obstacle | undefined {
  const { id, billing, quota, fault } = candidate;
  const { now } = request;
  const setup = setupObstacle(candidate);
  if (setup) return setup;
  if (fault) return { kind: fault.kind, reason: `failed (${oneLine(fault.message)})` };

  const tried = request.tried?.includes(id) ?? false;
  const hold = tried ? (quota.hold ?? undefined) : activeHold(candidate, now);
  const limit = quotaObstacle(candidate, hold, now, tried);
  const unpaid = billingObstacle(candidate, request, candidates);
  if (unpaid) return { kind: "unavailable", reason: unpaid };
  const isOverage = billing === "overage" || quota.overage;
  if (isOverage && !mayPay("overage", candidate, request, candidates)) {
    const planReturns = quota.overage ? (quota.resetsAt ?? undefined) : undefined;
    if (limit && limit.until === undefined) return limit;
    const until = latest(planReturns, limit?.until);
    const back = until === undefined ? "" : `, back ${formatReturn(until, now)}`;
    const reason = `has spent its plan${back}; more is billed per token (prefer it to allow that)`;
    return { kind: "quota", reason, until };
  }
  if (limit) return limit;
  const kept = reserveObstacle(candidate, now);
  if (kept) return kept;
  return tried ? { kind: "unavailable", reason: "has already failed in this turn" } : undefined;
}

/** Why the way in which an agent is paid for keeps it out of `auto`, and what would let it in. */
export function billingObstacle(
  candidate: Candidate,
  request: Pick<RouteRequest, "agent" | "prefer">,
  candidates: readonly Candidate[],
): string | undefined {
  const { id, billing, billingDoubt } = candidate;
  if (billing === "overage" || mayPay(billing, candidate, request, candidates)) return undefined;
  const step = `prefer it, or ${consentStep(id)}`;
  if (billing === "api") return `bills per token (${step})`;
  if (billingDoubt === undefined) return `does not say who pays (${step})`;
  return `did not say who pays (${oneLine(billingDoubt)}; try again, or prefer it)`;
}

function reserveObstacle({ id, reserve, quota }: Candidate, now: number): Obstacle | undefined {
  // Fractions that were meant to be equal may differ in their last digit.
  const isReached = (left: number): boolean =>
    reserve !== undefined && reserve > 0 && left <= reserve + 1e-9;
  if (!isReached(quota.headroom ?? Infinity)) return undefined;
  const binding = quota.windows.filter(
    ({ usedFraction }) =>
      isReached(1 - usedFraction) && 1 - usedFraction >= (quota.headroom ?? 0) - 1e-9,
  );
  const until = binding.reduce(
    (time: number | undefined, { resetsAt }) => latest(time, resetsAt ?? undefined),
    undefined,
  );
  const back = until === undefined ? "" : `, back ${formatReturn(until, now)}`;
  return {
    kind: "quota",
    until,
    reason: `is down to your reserve${back} (name it, or lower agents.${id}.reserve)`,
  };
}

function setupObstacle({ id, ...candidate }: Candidate): Obstacle | undefined {
  const kind = "unavailable";
  if (!candidate.enabled) return { kind, reason: `is disabled (set agents.${id}.enabled to true)` };
  if (!candidate.installed) {
    const hint = candidate.installHint ?? `install it, or set agents.${id}.binary`;
    return { kind, reason: `is not installed (${hint})` };
  }
  if (candidate.unsupported === undefined) return undefined;
  return { kind, reason: `cannot take this request (${oneLine(candidate.unsupported)})` };
}

function quotaObstacle(
  { id, quota }: Candidate,
  hold: Hold | undefined,
  now: number,
  tried: boolean,
): Obstacle | undefined {
  if (hold?.kind === "billing" || hold?.kind === "auth") {
    const reason = `${describeHold(hold)} (fix that, then run \`stitchwork quota clear ${id}\`)`;
    return { kind: hold.kind, reason };
  }
  const blocking = hold && (tried || !traitsOf(hold.kind).steers) ? hold : undefined;
  if (quota.exhausted) {
    const until = latest(quota.resetsAt ?? undefined, blocking?.until);
    const back = until === undefined ? "" : `, back ${formatReturn(until, now)}`;
    const own = quota.windows.find(
      (each) => each.source === "configured" && each.usedFraction >= 1,
    );
    const reason = own
      ? `has used its limit of ${own.name}${back} (or raise agents.${id}.limits.${own.name})`
      : `is out of quota${back}`;
    return { kind: "quota", reason, until };
  }
  if (!blocking) return undefined;
  const reason = `${describeHold(blocking)}, back ${formatReturn(blocking.until, now)}`;
  return { kind: blocking.kind, reason, until: blocking.until };
}

function latest(first: number | undefined, second: number | undefined): number | undefined {
  return first === undefined ? second : Math.max(first, second ?? first);
}

function oneLine(text: string): string {
  const line = text.slice(0, 400).replaceAll(/\s+/g, " ").trim();
  return line.replace(/\.$/, "");
}
