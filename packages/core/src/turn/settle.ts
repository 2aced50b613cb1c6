import type { AgentCandidate } from "../agents/candidates.ts";
import { GRACE_MS } from "../agents/open-conversation.ts";
import { AgentRegistry } from "../agents/registry.ts";
import { settlesWithin } from "../base/time.ts";
import type { Reservation } from "../ledger/reservation.ts";
import { traitsOf } from "../model/failure.ts";
import { type Billing, whoPays } from "../model/quota.ts";
import type { AttemptSummary } from "../model/result.ts";
import type { AttemptReport } from "./attempt.ts";
import { holdFor, withRemedy } from "./failure-rules.ts";

/** An attempt that has ended, with its place in the ledger. */
export interface EndedAttempt {
  readonly agent: AgentCandidate;
  readonly reservation: Reservation;
  readonly report: AttemptReport;
  readonly cwd: string;
  /** How many agents were left before this one. */
  readonly fallbacks: number;
}

/** Enters an attempt in the ledger, and holds its agent if its failure calls for that. */
export async function settleAttempt(
  registry: AgentRegistry,
  ended: EndedAttempt,
): Promise<AttemptSummary> {
  const { agent, reservation, report, fallbacks } = ended;
  const { id, adapter, ledgerAgent } = agent;
  const { usage, bill, durationMs, model = ledgerAgent.model } = report;
  const known = { spentUntil: bill.spentUntil, model: ledgerAgent.model ?? model };
  const failure = report.failure && withRemedy(report.failure, known, adapter);
  const billing = bill.billing ?? (report.prompted ? await askBilling(registry, agent) : "unknown");

  if (bill.unexplainedOverage) await registry.ledger.observe(ledgerAgent, bill.unexplainedOverage);
  const hold = failure && holdFor(failure, registry.settings.cooldownMinutes);
  // The spent window already keeps `auto` away, and a hold would also refuse those who will pay.
  if (hold && !report.declinedOverage) await registry.ledger.hold(ledgerAgent, hold);
  registry.setFault(id, ended.cwd, failure && traitsOf(failure.kind).isFault ? failure : undefined);

  // A request that never got through must not use up a limit, however often it is tried.
  if (report.prompted && (report.work.begun || failure?.kind !== "unreachable")) {
    await reservation.settle({
      ...usage,
      ok: !failure,
      failure: failure?.kind,
      durationMs,
      fallbacks,
      billing,
      model,
    });
  } else {
    await reservation.release();
  }
  return {
    agent: id,
    model: model ?? null,
    billing,
    usage,
    durationMs,
    ...(failure && { failure }),
  };
}

/** The work is done, so a slow answer is not worth waiting for. */
async function askBilling(
  registry: AgentRegistry,
  { adapter, env, quota }: AgentCandidate,
): Promise<Billing> {
  const account = registry.account(adapter, undefined, env);
  const isKnown = await settlesWithin(account, GRACE_MS);
  return whoPays(isKnown ? (await account).billing : "unknown", quota.billing);
}
