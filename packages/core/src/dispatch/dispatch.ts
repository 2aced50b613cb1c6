import { setTimeout as sleep } from "node:timers/promises";

import type { Prompt, TurnOutcome } from "../adapter/adapter.ts";
import type { Billing } from "../adapter/events.ts";
import type { Failure } from "../adapter/failure.ts";
import { messageOf } from "../errors.ts";
import type { Reservation } from "../ledger/index.ts";
import { mayPay } from "../router/consent.ts";
import type { Route } from "../router/index.ts";
import { emptyResult, type RunResult } from "../sessions/result.ts";
import { repairRequest, schemaRequest } from "../sessions/structured-output.ts";
import { settlesWithin, unlessAborted } from "../time.ts";
import { Attempt } from "./attempt.ts";
import { changedFiles } from "./changed-files.ts";
import {
  budgetFailure,
  exitCodeFor,
  failsOver,
  holdFor,
  isFault,
  isLimit,
  wasCutOff,
  withRemedy,
} from "./failure-rules.ts";
import { type EarlierWork, handover } from "./handover.ts";
import type { Job } from "./job.ts";
import { GRACE_MS } from "./open-conversation.ts";
import { reserveFirst } from "./reserve.ts";
import type { Occupant } from "./seat.ts";
import { type Survey, survey, type SurveyedAgent, whoPays } from "./survey.ts";
import { MAX_ANSWER_LENGTH } from "./work-log.ts";

/** While it waits, a turn looks this often for a hold that has ended early. */
const RECHECK_MS = 5000;
/** And this often for a place beside the attempts that are under way. */
const CROWDED_RECHECK_MS = 100;
const LONGEST_NETWORK_WAIT_MS = 30_000;
const CROWDED =
  "The plan may be near its end, and more is billed per token, so earlier runs go first.";

/** Carries out one turn: route, reserve, attempt, settle, hold and hand over. */
export class Dispatch {
  readonly #job: Job;
  readonly #result: RunResult;
  readonly #earlier: EarlierWork[] = [];
  /** The agents that have failed, and have not returned since. */
  #tried: string[] = [];
  /** The last attempt's failure, while the turn looks for another agent. */
  #setback: { agent: string; failure: Failure } | undefined;
  /** The request to mend an answer that missed its schema, and who gave that answer. */
  #repair: { text: string; occupant: Occupant | undefined } | undefined;
  #waitingUntil: number | undefined;
  #networkWaitMs = 2000;

  constructor(job: Job) {
    this.#job = job;
    this.#result = emptyResult(job.session.settings.agent);
  }

  /** It never rejects. */
  async run(): Promise<RunResult> {
    const startedAt = performance.now();
    const result = this.#result;
    const failure = await this.#pursue().catch((error: unknown): Failure => {
      const { aborted, reason } = this.#job.signal;
      return aborted ? (reason as Failure) : { kind: "unavailable", message: messageOf(error) };
    });

    result.ok = !failure;
    if (failure) result.failure = failure;
    if (result.agent === null && !this.#job.signal.aborted) result.refused = true;
    result.denied = [...this.#job.denied];
    result.changedFiles = [...new Set(this.#earlier.flatMap((work) => work.changedFiles))];
    result.warnings = [...new Set([...result.warnings, ...this.#job.fleet.readings.problems])];
    result.durationMs = Math.round(performance.now() - startedAt);
    return result;
  }

  async #pursue(): Promise<Failure | undefined> {
    const { fleet, session, signal } = this.#job;
    let crowdedMs = 0;
    for (;;) {
      signal.throwIfAborted();
      const budget = this.#job.spentBudget();
      if (budget !== undefined) return budgetFailure(budget);

      const found = await this.#survey(this.#tried);
      const { route } = found;
      if (route.agent === null || this.#tried.includes(route.agent)) {
        const refusal = this.#explainRefusal(route);
        if (!(await this.#waitOut(refusal, found))) return refusal;
        continue;
      }

      const reserved = await reserveFirst(fleet.ledger, found, {
        session,
        tried: this.#tried,
        crowdedMs,
      });
      if (!reserved) {
        // The first miss is usually a lost race, which the next survey will see.
        if (crowdedMs === CROWDED_RECHECK_MS) {
          this.#job.emit({ type: "waiting", until: Date.now(), reason: CROWDED });
        }
        await this.#job.standAside(() => sleep(CROWDED_RECHECK_MS, undefined, { signal }));
        crowdedMs += CROWDED_RECHECK_MS;
        continue;
      }

      const { agent, reservation } = reserved;
      this.#announce(agent.id, route);
      // Only a reservation's first ending counts, and one with none would renew itself for ever.
      const attempt = this.#attempt(agent, reservation, found).finally(() => reservation.release());
      const { failure, data } = await attempt;
      if (failure && !failsOver(failure)) return failure;
      if (failure) {
        this.#setback = { agent: agent.id, failure };
        this.#tried.push(agent.id);
        continue;
      }

      const problem = await unlessAborted(signal, this.#checkAnswer(data));
      if (problem === undefined) return undefined;
      if (this.#repair) return { kind: "invalid_output", message: problem };
      this.#repair = { text: repairRequest(problem), occupant: this.#job.seat.occupant };
    }
  }

  #survey(tried: readonly string[]): Promise<Survey> {
    const { fleet, session, signal } = this.#job;
    const attempted = [...new Set([...this.#earlier.map(({ agent }) => agent), ...tried])];
    const surveying = survey(fleet, session, {
      current: session.conversation?.agent,
      tried,
      only: attempted.length > fleet.settings.maxFallbacks ? attempted : undefined,
    });
    return unlessAborted(signal, surveying);
  }

  #announce(agent: string, { verdicts }: Route): void {
    if (this.#setback && this.#setback.agent !== agent) {
      const { agent: from, failure } = this.#setback;
      const isRateLimit = failure.kind === "quota" || failure.kind === "rate_limit";
      const reason = isRateLimit ? "rate-limited" : failure.kind;
      this.#result.fallbacks.push({ agent: from, reason, failure });
      this.#job.emit({ type: "failover", from, to: agent, failure });
    }
    this.#setback = this.#waitingUntil = undefined;
    this.#job.emit({
      type: "attempt",
      agent,
      reason: verdicts.find((each) => each.agent === agent)?.reason ?? "",
    });
  }

  async #attempt(
    agent: SurveyedAgent,
    reservation: Reservation,
    { candidates }: Survey,
  ): Promise<TurnOutcome> {
    const { fleet, session } = this.#job;
    const { adapter, ledgerAgent } = agent;
    const attempt = new Attempt(this.#job, {
      agent,
      reservation,
      compose: (occupant) => this.#compose(occupant),
      mayPay: (billing) => mayPay(billing, agent, session.settings, candidates),
      canLeave: async ({ kind }) =>
        (kind === "unreachable" && session.settings.waitForQuota) ||
        this.#hasAlternative(adapter.id),
    });
    const outcome = await attempt.run();
    const { usage, work, bill, model = ledgerAgent.model } = attempt;
    const known = { spentUntil: bill.spentUntil, model: ledgerAgent.model ?? model };
    const failure = outcome.failure && withRemedy(outcome.failure, known, adapter);
    if (bill.unexplainedOverage) await fleet.ledger.observe(ledgerAgent, bill.unexplainedOverage);
    if (failure) await this.#clearAway(adapter.id, attempt, failure);

    const billing = bill.billing ?? (attempt.prompted ? await this.#billing(agent) : "unknown");
    const hold = failure && holdFor(failure, fleet.settings.cooldownMinutes);
    // The spent window already keeps `auto` away, and a hold would also refuse those who will pay.
    if (hold && !attempt.declinedOverage) await fleet.ledger.hold(ledgerAgent, hold);
    fleet.setFault(
      adapter.id,
      session.settings.cwd,
      failure && isFault(failure) ? failure : undefined,
    );
    // A request that never got through must not use up a limit, however often it is tried.
    if (attempt.prompted && (work.begun || failure?.kind !== "unreachable")) {
      const { inputTokens, outputTokens, estimated } = usage;
      await reservation.settle({
        inputTokens,
        outputTokens,
        estimated,
        ok: !failure,
        failure: failure?.kind,
        durationMs: Date.now() - attempt.startedAt,
        fallbacks: this.#result.fallbacks.length,
        billing,
        model,
      });
    } else {
      await reservation.release();
    }

    const files = await changedFiles(session.settings.cwd, work, attempt.startedAt);
    this.#earlier.push({ agent: adapter.id, work, changedFiles: files });
    const exitCode = outcome.exitCode ?? exitCodeFor(failure);
    Object.assign(this.#result, { agent: adapter.id, model: model ?? null, billing, exitCode });
    this.#addToResult(attempt);
    return { ...outcome, failure };
  }

  /** The work is done, so a slow answer is not worth waiting for. */
  async #billing({ adapter, env, quota }: SurveyedAgent): Promise<Billing> {
    const account = this.#job.fleet.account(adapter, undefined, env);
    const isKnown = await settlesWithin(account, GRACE_MS);
    return whoPays(isKnown ? (await account).billing : "unknown", quota.billing);
  }

  /**
   * A stopped agent may have left commands in the background, and only the end of its process is
   * sure to end those. A session that will go on with the same agent keeps it.
   */
  async #clearAway(agent: string, { work }: Attempt, failure: Failure): Promise<void> {
    const { seat } = this.#job;
    if (seat.isLasting && !(failsOver(failure) && (await this.#hasAlternative(agent)))) return;
    if (wasCutOff(failure) || work.ranCommands) await seat.vacate("retire");
    else void seat.vacate("keep");
  }

  #addToResult({ usage, work, warnings }: Attempt): void {
    const result = this.#result;
    result.output = work.answer;
    result.usage.inputTokens += usage.inputTokens;
    result.usage.outputTokens += usage.outputTokens;
    result.usage.cachedTokens += usage.cachedTokens;
    result.usage.totalTokens += usage.totalTokens;
    result.usage.estimated ||= usage.estimated;
    result.warnings.push(...warnings);
    if (work.answerWasCut) {
      result.warnings.push(`Only the last ${MAX_ANSWER_LENGTH} characters of the answer are kept.`);
    }
  }

  #compose(occupant: Occupant): Prompt {
    const { input, session, steering } = this.#job;
    const { informed, preamble, options, open } = occupant;
    if (this.#repair?.occupant === occupant && informed) {
      return { text: this.#repair.text, attachments: [] };
    }

    const task = [input.prompt, ...steering].join("\n\n");
    const parts = [
      informed ? undefined : preamble,
      handover(task, informed ? [] : this.#job.history(), this.#earlier),
      session.schema && !options.schema ? schemaRequest(session.schema) : undefined,
      this.#repair?.text,
    ];

    let { attachments = [] } = input;
    if (attachments.length > 0 && !open.adapter.capabilities.images) {
      const message = `${open.adapter.id} takes no images, so it did not see the attachments.`;
      this.#result.warnings.push(message);
      attachments = [];
    }
    return { text: parts.filter(Boolean).join("\n\n"), attachments };
  }

  async #hasAlternative(agent: string): Promise<boolean> {
    if (this.#job.session.settings.agent !== "auto") return false;
    const found = await this.#survey([...this.#tried, agent]).catch(() => undefined);
    return Boolean(found?.route.agent);
  }

  /** Sets the result's `data`, or says what is wrong with the answer. */
  async #checkAnswer(data: unknown): Promise<string | undefined> {
    const check = await this.#job.answerCheck();
    if (!check) return undefined;
    if (data !== undefined) this.#result.output = JSON.stringify(data);
    const checked = await check(this.#result.output);
    if ("problem" in checked) return checked.problem;
    this.#result.data = checked.data;
    return undefined;
  }

  /** After an attempt, the agent's own failure says more than the router's refusal alone. */
  #explainRefusal({ refusal, routedBy }: Route): Failure {
    const failure = this.#setback?.failure;
    if (!failure) {
      return refusal ?? { kind: "quota", message: "Other runs took the last requests. Try again." };
    }
    const resetsAt = refusal?.resetsAt ?? failure.resetsAt;
    const message =
      routedBy === "auto" && refusal
        ? `${failure.message.replace(/\.$/, "")}. ${refusal.message}`
        : failure.message;
    return { ...failure, message, ...(resetsAt && { resetsAt }) };
  }

  /** Waits a while if the caller asked for that, and time alone will help. */
  async #waitOut(refusal: Failure, { route, candidates }: Survey): Promise<boolean> {
    const { session, signal } = this.#job;
    if (!session.settings.waitForQuota) return false;
    const unreachable = candidates.filter(
      ({ id, quota }) => this.#tried.includes(id) && quota.hold?.kind === "unreachable",
    );
    if (unreachable.length > 0) {
      const ms = (this.#networkWaitMs = Math.min(2 * this.#networkWaitMs, LONGEST_NETWORK_WAIT_MS));
      this.#job.emit({ type: "waiting", until: Date.now() + ms, reason: refusal.message });
      await this.#job.standAside(() => sleep(ms, undefined, { signal }));
      this.#tried = this.#tried.filter((agent) => !unreachable.some(({ id }) => id === agent));
      return true;
    }
    const throttled = route.agent === null ? undefined : candidates[0]?.quota.hold;
    const until = route.refusal?.resetsAt ?? (throttled && isLimit(throttled) && throttled.until);
    if (!until) return false;

    if (until !== this.#waitingUntil) {
      this.#job.emit({ type: "waiting", until, reason: refusal.message });
    }
    this.#waitingUntil = until;
    const ms = Math.min(Math.max(until - Date.now(), 10), RECHECK_MS);
    await this.#job.standAside(() => sleep(ms, undefined, { signal }));

    const stillOut = (await this.#survey([])).candidates.filter(
      ({ fault, quota: { hold } }) => fault ?? (hold && (hold.retestAt ?? Infinity) > Date.now()),
    );
    this.#tried = this.#tried.filter((agent) => stillOut.some(({ id }) => id === agent));
    return true;
  }
}
