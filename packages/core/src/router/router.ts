import { formatReturn } from "../base/format.ts";
import type { Failure } from "../model/failure.ts";
import {
  activeHold,
  autoObstacle,
  describeHold,
  namedObstacle,
  type Obstacle,
} from "./obstacles.ts";
import type { Candidate, Route, RouteRequest } from "./route.ts";
import { worthOf } from "./worth.ts";

/**
 * Orders the agents that could take an `auto` request, best first. It gets them in the default
 * order and may leave some out. It cannot add one, so limits and the billing rule always hold.
 */
export type RoutingStrategy = (
  eligible: readonly Candidate[],
  request: RouteRequest,
) => readonly Candidate[];

/** Options of a {@link Router}. */
export interface RouterOptions {
  readonly strategy?: RoutingStrategy;
}

interface Blocked extends Obstacle {
  readonly candidate: Candidate;
}

/** Chooses an agent. It is a pure function of the request and the candidates. */
export class Router {
  readonly #strategy: RoutingStrategy;

  constructor(options: RouterOptions = {}) {
    this.#strategy = options.strategy ?? ((eligible) => eligible);
  }

  /** The choice, with a reason for each agent, or a refusal that says what would change it. */
  route(request: RouteRequest, candidates: readonly Candidate[]): Route {
    if (request.agent !== "auto") return routeNamed(request, candidates);

    const considered = candidates.filter(
      ({ id, optIn }) => !optIn || id === request.current || request.prefer?.includes(id),
    );

    const eligible: Candidate[] = [];
    const blocked: Blocked[] = [];
    for (const candidate of considered) {
      const obstacle = autoObstacle(candidate, request, candidates);
      if (obstacle) blocked.push({ ...obstacle, candidate });
      else eligible.push(candidate);
    }

    const ranked = rank(eligible, request);
    const picked = new Set(this.#strategy([...ranked], request).map(({ id }) => id));
    const order = [...picked].flatMap((id) => ranked.filter((each) => each.id === id));
    for (const candidate of ranked.filter(({ id }) => !picked.has(id))) {
      blocked.push({ candidate, kind: "unavailable", reason: "was left out by the strategy" });
    }

    const verdicts = [
      ...order.map((each) => ({ agent: each.id, eligible: true, reason: merits(each, request) })),
      ...blocked.map(({ candidate, reason }) => ({ agent: candidate.id, eligible: false, reason })),
    ];
    if (order[0]) return { agent: order[0].id, routedBy: "auto", verdicts };
    return { agent: null, routedBy: "auto", verdicts, refusal: refuse(blocked, request) };
  }
}

function routeNamed(request: RouteRequest, candidates: readonly Candidate[]): Route {
  const { agent, waitForQuota, now } = request;
  const routedBy = "explicit";
  const candidate = candidates.find(({ id }) => id === agent);
  const obstacle = candidate ? namedObstacle(candidate, now) : unknownAgent(candidates);
  if (!obstacle) {
    return { agent, routedBy, verdicts: [{ agent, eligible: true, reason: "was asked for" }] };
  }
  const { kind, reason, until } = obstacle;
  const advice =
    until === undefined || waitForQuota ? "" : " Wait for it (--wait, waitForQuota), or use auto.";
  const message = `${agent} ${reason}.${advice}`;
  return {
    agent: null,
    routedBy,
    verdicts: [{ agent, eligible: false, reason }],
    refusal: until === undefined ? { kind, message } : { kind, message, resetsAt: until },
  };
}

function unknownAgent(candidates: readonly Candidate[]): Obstacle {
  const known = candidates.filter(({ optIn }) => !optIn).map(({ id }) => id);
  return {
    kind: "unavailable",
    reason: `is not a known agent (use ${["auto", ...known].join(", ")})`,
  };
}

function rank(eligible: readonly Candidate[], request: RouteRequest): Candidate[] {
  const { current, now } = request;
  const prefer = [...(request.prefer ?? []), ...(request.suggested ?? [])];
  const worths = new Map(eligible.map((each) => [each, worthOf(each, now)]));
  const keys: ((candidate: Candidate) => number)[] = [
    (candidate) => Number(activeHold(candidate, now) !== undefined),
    ({ id }) => Number(id !== current),
    ({ id }) => (prefer.includes(id) ? prefer.indexOf(id) : prefer.length),
    (candidate) => Number(isAvoided(candidate, request)),
    (candidate) => worths.get(candidate)!.tier,
    (candidate) => -worths.get(candidate)!.score,
    ({ quota }) => quota.usedTokens,
    ({ quota }) => quota.usedRequests,
  ];
  return eligible.toSorted((a, b) => keys.reduce((order, key) => order || key(a) - key(b), 0));
}

function isAvoided({ id, vendor = id }: Candidate, { avoid = [] }: RouteRequest): boolean {
  return avoid.includes(id) || avoid.includes(vendor);
}

function merits(candidate: Candidate, request: RouteRequest): string {
  const { current, prefer, suggested, now } = request;
  const { hold } = candidate.quota;
  const { notes } = worthOf(candidate, now);
  if (prefer?.includes(candidate.id)) notes.unshift("is preferred");
  else if (suggested?.includes(candidate.id)) notes.unshift("is named by the skill");
  else if (isAvoided(candidate, request)) notes.push("is to be avoided, so comes last");
  if (candidate.id === current) notes.unshift("has this session");
  if (hold && activeHold(candidate, now)) {
    notes.push(`${describeHold(hold)}, so comes last; back ${formatReturn(hold.until, now)}`);
  } else if (hold && hold.until > now) {
    notes.push("is on hold, but may be back by now");
  }
  return notes.join(", ");
}

function refuse(blocked: readonly Blocked[], request: RouteRequest): Failure {
  const present = blocked.filter(({ candidate }) => candidate.installed);
  if (present.length === 0) {
    const hints = blocked.flatMap(({ candidate }) => candidate.installHint ?? []);
    const step = hints.length > 0 ? `Install one: ${hints.join(", or ")}` : "Install or add one.";
    return { kind: "unavailable", message: `No agent is installed. ${step}` };
  }

  const reasons = blocked
    .filter(({ candidate }) => candidate.installed || request.prefer?.includes(candidate.id))
    .map(({ candidate, reason }) => `${candidate.id} ${reason}`);
  const message = `No agent can take this now: ${reasons.join("; ")}.`;
  const [first] = present
    .filter(({ until }) => until !== undefined)
    .toSorted((a, b) => Number(a.until) - Number(b.until));
  if (!first) {
    return {
      kind: present.find(({ kind }) => kind !== "unavailable")?.kind ?? "unavailable",
      message,
    };
  }
  const advice = request.waitForQuota ? "" : " To wait for the first, use --wait (waitForQuota).";
  return { kind: first.kind, message: message + advice, resetsAt: first.until };
}
