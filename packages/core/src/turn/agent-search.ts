import { type AgentCandidate, chooseAgent, type Routing } from "../agents/candidates.ts";
import { AgentRegistry } from "../agents/registry.ts";
import { reserveFirst } from "../agents/reserve.ts";
import { unlessAborted } from "../base/time.ts";
import type { Reservation } from "../ledger/reservation.ts";
import { type Failure, traitsOf } from "../model/failure.ts";
import type { Billing } from "../model/quota.ts";
import { mayPay } from "../router/consent.ts";
import type { Route } from "../router/route.ts";
import { budgetFailure } from "./failure-rules.ts";
import type { TurnHost } from "./turn-host.ts";

/** While it waits, a turn looks this often for a hold that has ended early. */
const RECHECK_MS = 5000;
/** And this often for a place beside the attempts that are under way. */
const CROWDED_RECHECK_MS = 100;
const LONGEST_NETWORK_WAIT_MS = 30_000;
const CROWDED =
  "The plan may be close to your reserve or to paid overage, so this waits for earlier runs to finish.";

/** An agent with a request reserved on it. */
export interface Choice {
  readonly agent: AgentCandidate;
  readonly reservation: Reservation;
  /** Why it was chosen. */
  readonly reason: string;
  mayPay(billing: Billing): boolean;
}

/** Finds the agent for each attempt of one turn, and waits for one where the turn may. */
export class AgentSearch {
  readonly #registry: AgentRegistry;
  readonly #host: TurnHost;
  readonly #attempted = new Set<string>();
  /** The agents that have failed, and have not returned since. */
  #tried: string[] = [];
  /** An agent that is used only if no other can be. */
  #lastResort: string | undefined;
  #lastFailure: Failure | undefined;
  #waitingUntil: number | undefined;
  #networkWaitMs = 2000;

  constructor(registry: AgentRegistry, host: TurnHost) {
    this.#registry = registry;
    this.#host = host;
  }

  /** The next agent, or why there is none. It rejects once the turn is stopped. */
  async next(): Promise<Choice | Failure> {
    const host = this.#host;
    for (let crowdedMs = 0; ;) {
      host.signal.throwIfAborted();
      const budget = host.budget.spent();
      if (budget !== undefined) return budgetFailure(budget);

      const spared =
        this.#lastResort && (await this.hasAlternative(this.#lastResort)) ? [this.#lastResort] : [];
      const routing = await this.#route([...this.#tried, ...spared]);
      const { route, candidates } = routing;
      if (route.agent === null || this.#tried.includes(route.agent)) {
        const refusal = this.#explainRefusal(route);
        if (await this.#waitOut(refusal, routing)) continue;
        return refusal;
      }

      const session = host.session();
      const reserved = await reserveFirst(this.#registry.ledger, routing, {
        session,
        tried: this.#tried,
        crowdedMs,
      });
      if (reserved) {
        const { agent } = reserved;
        this.#attempted.add(agent.id);
        this.#lastFailure = this.#waitingUntil = undefined;
        const reason = route.verdicts.find((each) => each.agent === agent.id)?.reason ?? "";
        return {
          ...reserved,
          reason,
          mayPay: (billing) => mayPay(billing, agent, session.settings, candidates),
        };
      }
      // The first miss is usually a lost race, which the next look will see.
      if (crowdedMs === CROWDED_RECHECK_MS) {
        host.emit({ type: "waiting", until: Date.now(), reason: CROWDED });
      }
      await host.sleepWithoutSlot(CROWDED_RECHECK_MS);
      crowdedMs += CROWDED_RECHECK_MS;
    }
  }

  /** Passes over an agent until it returns. */
  leave(agent: string, failure: Failure): void {
    this.#tried.push(agent);
    this.#lastFailure = failure;
  }

  /** Goes to other agents from now on, for as long as there are any. */
  putLast(agent: string): void {
    this.#lastResort = agent;
  }

  /** Whether another agent could take the turn now. */
  async hasAlternative(agent: string): Promise<boolean> {
    if (this.#host.session().settings.agent !== "auto") return false;
    const routing = await this.#route([...this.#tried, agent]).catch(() => undefined);
    return Boolean(routing?.route.agent);
  }

  #route(tried: readonly string[]): Promise<Routing> {
    const session = this.#host.session();
    const isOutOfFallbacks = this.#attempted.size > this.#registry.settings.maxFallbacks;
    const history = {
      current: session.conversation?.agent,
      tried,
      only: isOutOfFallbacks ? [...this.#attempted] : undefined,
    };
    const needs = { ...session, env: this.#host.env };
    return unlessAborted(this.#host.signal, chooseAgent(this.#registry, needs, history));
  }

  /** After an attempt, the agent's own failure says more than the router's refusal alone. */
  #explainRefusal({ refusal, routedBy }: Route): Failure {
    const failure = this.#lastFailure;
    if (!failure) {
      return (
        refusal ?? {
          kind: "quota",
          message: "Other runs used the last requests that the limit allows. Try again.",
        }
      );
    }
    const resetsAt = refusal?.resetsAt ?? failure.resetsAt;
    const message =
      routedBy === "auto" && refusal
        ? `${failure.message.replace(/\.$/, "")}. ${refusal.message}`
        : failure.message;
    return { ...failure, message, ...(resetsAt && { resetsAt }) };
  }

  /** Waits a while if the caller asked for that, and time alone will help. */
  async #waitOut({ message: reason }: Failure, { route, candidates }: Routing): Promise<boolean> {
    const host = this.#host;
    if (!host.session().settings.waitForQuota) return false;
    const unreachable = candidates.filter(
      ({ id, quota }) => this.#tried.includes(id) && quota.hold?.kind === "unreachable",
    );
    if (unreachable.length > 0) {
      this.#networkWaitMs = Math.min(2 * this.#networkWaitMs, LONGEST_NETWORK_WAIT_MS);
      host.emit({ type: "waiting", until: Date.now() + this.#networkWaitMs, reason });
      await host.sleepWithoutSlot(this.#networkWaitMs);
      this.#tried = this.#tried.filter((agent) => !unreachable.some(({ id }) => id === agent));
      return true;
    }

    const throttled = route.agent === null ? undefined : candidates[0]?.quota.hold;
    const until =
      route.refusal?.resetsAt ?? (throttled && traitsOf(throttled.kind).passes && throttled.until);
    // The hold may have ended just after the last look.
    if (!until) return this.#waitingUntil !== undefined && this.#readmit();
    if (until !== this.#waitingUntil) host.emit({ type: "waiting", until, reason });
    this.#waitingUntil = until;
    await host.sleepWithoutSlot(Math.min(Math.max(until - Date.now(), 10), RECHECK_MS));
    await this.#readmit();
    return true;
  }

  /** Forgets the failures of the agents that are back, and says whether any is. */
  async #readmit(): Promise<boolean> {
    const before = this.#tried.length;
    const stillOut = (await this.#route([])).candidates.filter(
      ({ fault, quota: { hold } }) => fault ?? (hold && (hold.retestAt ?? Infinity) > Date.now()),
    );
    this.#tried = this.#tried.filter((agent) => stillOut.some(({ id }) => id === agent));
    return this.#tried.length < before;
  }
}
