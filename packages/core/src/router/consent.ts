// Who pays: `auto` uses an agent only if it is known to cost nothing more, or the user chose it.
import type { Billing } from "../model/quota.ts";
import type { Candidate, RouteRequest } from "./route.ts";

/** The share of a window that one attempt is taken to need. */
export const SHARE_OF_AN_ATTEMPT = 0.05;

/** Whether the user has, or has had, a plan on any agent. One that cannot say may have one. */
function mayHavePlan(candidates: readonly Candidate[], asking: Candidate): boolean {
  return candidates.some((each) => {
    const isPlan = each.billing === "subscription" || each.billing === "overage";
    const isDoubted = each !== asking && each.billingDoubt !== undefined;
    return each.quota.hadPlan || (each.installed && (isPlan || isDoubted));
  });
}

/** Whether a request may use the agent while it is paid for in this way. */
export function mayPay(
  billing: Billing,
  candidate: Candidate,
  request: Pick<RouteRequest, "agent" | "prefer">,
  candidates: readonly Candidate[],
): boolean {
  const { id, meteredAllowed, quota } = candidate;
  const isNamed = request.agent === id || request.prefer?.includes(id);
  if (billing === "subscription" || isNamed || meteredAllowed) return true;
  if (billing === "overage") return false;
  if (!mayHavePlan(candidates, candidate)) return true;
  if (meteredAllowed === false || quota.hadPlan) return false;

  // A limit on a key is a budget. A limit on a plan says nothing about money.
  const hasLimit = quota.tokenLimit !== null || quota.requestLimit !== null;
  const isVouchedFor = candidate.addedByUser && candidate.billingDoubt === undefined;
  return hasLimit || (billing === "unknown" && isVouchedFor === true);
}

/** How many attempts may run at once on a plan whose end must not be passed. */
export function safeConcurrency({ overage, overageEnabled, headroom }: Candidate["quota"]): number {
  if (overage) return 0;
  if (!overageEnabled) return Infinity;
  return attemptsWithin(headroom ?? 0);
}

/** How many attempts fit into a share of a window. One may always find out. */
export function attemptsWithin(share: number): number {
  return Math.max(1, Math.floor(share / SHARE_OF_AN_ATTEMPT));
}

/** The setting that lets an agent join `auto` whoever pays. */
export function consentStep(id: string): string {
  return `set agents.${id}.allowMetered to true`;
}
