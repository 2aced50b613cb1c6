import type { Ledger } from "../ledger/ledger.ts";
import type { Reservation } from "../ledger/reservation.ts";
import type { QuotaSnapshot } from "../model/quota.ts";
import type { SessionInfo } from "../model/session.ts";
import { mayPay, safeConcurrency } from "../router/consent.ts";
import type { AgentCandidate, Routing } from "./candidates.ts";

/** How long the first attempt on a plan gets to find out where the plan stands, before others join. */
const FIRST_NEWS_MS = 10_000;

/** The turn that wants a place. */
export interface Applicant {
  readonly session: Pick<SessionInfo, "settings" | "depth">;
  readonly tried: readonly string[];
  /** How long it has waited for one. */
  readonly crowdedMs: number;
}

/** Reserves a request on the best agent that has a place. Near a paid edge, one run finds out. */
export async function reserveFirst(
  ledger: Ledger,
  { route, candidates }: Routing,
  { session, tried, crowdedMs }: Applicant,
): Promise<{ agent: AgentCandidate; reservation: Reservation } | undefined> {
  const eligible = route.verdicts.filter(
    ({ agent, eligible }) => eligible && !tried.includes(agent),
  );
  for (const agent of eligible.flatMap((each) =>
    candidates.filter(({ id }) => id === each.agent),
  )) {
    const hasPlace = (quota: QuotaSnapshot): boolean => {
      const isUnread =
        agent.adapter.readQuota && quota.heardAt === undefined && crowdedMs < FIRST_NEWS_MS;
      const places = isUnread ? 1 : safeConcurrency(quota);
      // The agents above a subagent are waiting for it, and would never give up their places.
      return places > 0 && (quota.running ?? 0) - (session.depth - 1) < places;
    };
    const isGuarded =
      agent.billing === "subscription" && !mayPay("overage", agent, session.settings, candidates);
    const reservation = await ledger.reserve(agent.ledgerAgent, isGuarded ? hasPlace : undefined);
    if (reservation) return { agent, reservation };
  }
  return undefined;
}
