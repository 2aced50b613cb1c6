import type { Ledger } from "../ledger/ledger.ts";
import type { Reservation } from "../ledger/reservation.ts";
import type { QuotaSnapshot } from "../model/quota.ts";
import type { SessionInfo } from "../model/session.ts";
import { attemptsWithin, mayPay, safeConcurrency } from "../router/consent.ts";
import type { Route } from "../router/route.ts";
import type { AgentCandidate, Routing } from "./candidates.ts";

/** How long the first attempt on a plan gets to find out where the plan stands, before others join. */
const FIRST_NEWS_MS = 10_000;
/** In a large race, a turn settles for an agent that was the best a moment ago. */
const MAX_SECOND_THOUGHTS = 4;

/** The turn that wants a place. */
export interface Applicant {
  readonly session: Pick<SessionInfo, "settings" | "depth">;
  readonly tried: readonly string[];
  /** How long it has waited for one. */
  readonly crowdedMs: number;
}

/** An agent with a request reserved on it. */
interface Reserved {
  readonly agent: AgentCandidate;
  readonly reservation: Reservation;
}

/** Of one process's turns, one at a time chooses among several agents, so that each sees the others. */
const CHOOSING = new WeakMap<Ledger, Promise<unknown>>();

/** Reserves a request on the best agent that has a place. */
export function reserveFirst(
  ledger: Ledger,
  routing: Routing,
  applicant: Applicant,
): Promise<Reserved | undefined> {
  if (eligibleIn(routing.route, applicant.tried).length < 2) {
    return reserveBest(ledger, routing, applicant);
  }
  const reserving = (CHOOSING.get(ledger) ?? Promise.resolve()).then(() =>
    reserveBest(ledger, routing, applicant),
  );
  CHOOSING.set(
    ledger,
    reserving.catch(() => {}),
  );
  return reserving;
}

async function reserveBest(
  ledger: Ledger,
  routing: Routing,
  applicant: Applicant,
): Promise<Reserved | undefined> {
  const candidates = new Map(routing.candidates.map((each) => [each.id, each]));
  const passed = [...applicant.tried];
  let { route } = routing;
  let secondThoughts = MAX_SECOND_THOUGHTS;
  for (;;) {
    const [chosen = ""] = eligibleIn(route, passed);
    const agent = candidates.get(chosen);
    if (!agent) return undefined;
    /** Others may have started on it since it was chosen, in any process. */
    const isStillBest = (quota: QuotaSnapshot): boolean => {
      if (quota.running === candidates.get(chosen)?.quota.running || secondThoughts === 0) {
        return true;
      }
      candidates.set(chosen, { ...agent, quota: { ...agent.quota, running: quota.running } });
      route = routing.reroute([...candidates.values()]);
      return eligibleIn(route, passed)[0] === chosen;
    };
    const reservation = await ledger.reserve(
      agent.ledgerAgent,
      (quota) => hasPlace(quota, agent, routing, applicant) && isStillBest(quota),
    );
    if (reservation) return { agent, reservation };
    if (eligibleIn(route, passed)[0] === chosen) passed.push(chosen);
    else secondThoughts--;
  }
}

/** Near a paid edge or the user's reserve, one run finds out. */
function hasPlace(
  quota: QuotaSnapshot,
  agent: AgentCandidate,
  { route, candidates }: Routing,
  { session, crowdedMs }: Applicant,
): boolean {
  const isGuarded =
    agent.billing === "subscription" && !mayPay("overage", agent, session.settings, candidates);
  const isUnread =
    agent.adapter.readQuota && quota.heardAt === undefined && crowdedMs < FIRST_NEWS_MS;
  const reserve = route.routedBy === "auto" && quota.headroom !== null ? agent.reserve : undefined;
  const places = Math.min(
    isGuarded && isUnread ? 1 : Infinity,
    isGuarded ? safeConcurrency(quota) : Infinity,
    reserve ? attemptsWithin((quota.headroom ?? 1) - reserve) : Infinity,
  );
  // The agents above a subagent are waiting for it, and would never give up their places.
  return places > 0 && (quota.running ?? 0) - (session.depth - 1) < places;
}

function eligibleIn({ verdicts }: Route, passed: readonly string[]): string[] {
  return verdicts
    .filter(({ agent, eligible }) => eligible && !passed.includes(agent))
    .map(({ agent }) => agent);
}
