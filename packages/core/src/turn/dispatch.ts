import { vendorOf } from "../agents/accounts.ts";
import { describeLoss } from "../agents/project-loss.ts";
import { Readings } from "../agents/readings.ts";
import { AgentRegistry } from "../agents/registry.ts";
import { messageOf } from "../base/errors.ts";
import { type Failure, traitsOf } from "../model/failure.ts";
import type { QuotaSnapshot } from "../model/quota.ts";
import {
  type AttemptSummary,
  emptyFacts,
  type ResultFacts,
  type RunResult,
  type RunSuccess,
  totalUsage,
} from "../model/result.ts";
import { MAX_MESSAGE_LENGTH } from "../model/transcript.ts";
import { ChangeTracker } from "../workspace/change-tracker.ts";
import { AgentSearch, type Choice } from "./agent-search.ts";
import { Attempt, type AttemptReport } from "./attempt.ts";
import { type Check, Checks } from "./checks.ts";
import { exitCodeFor, failsOver } from "./failure-rules.ts";
import { composePrompt, type FollowUp } from "./prompts.ts";
import { settleAttempt } from "./settle.ts";
import type { TurnHost } from "./turn-host.ts";
import { VerifyCheck } from "./verify.ts";

/** Carries out one turn: it finds an agent, lets it try, and goes on until the turn's checks pass. */
export class Dispatch {
  readonly #registry: AgentRegistry;
  readonly #host: TurnHost;
  readonly #checks: Checks;
  readonly #search: AgentSearch;
  readonly #tracker: ChangeTracker;
  readonly #facts: ResultFacts;
  /** Why the last attempt did not end the turn. */
  #lastFailure: Failure | undefined;
  #followUp: FollowUp | undefined;
  #ranCommands = false;

  constructor(registry: AgentRegistry, host: TurnHost, checks: readonly Check[]) {
    const { id: sessionId, settings } = host.session();
    this.#registry = registry;
    this.#host = host;

    this.#search = new AgentSearch(registry, host);
    this.#tracker = new ChangeTracker({
      id: host.id,
      sessionId,
      cwd: settings.cwd,
      env: registry.env,
      journal: host.journal,
    });
    const verify =
      settings.verify && new VerifyCheck(settings.verify, registry, host, this.#tracker);
    this.#checks = new Checks(verify ? [...checks, verify] : checks);
    this.#facts = emptyFacts({ id: host.id, sessionId }, settings.agent);
  }

  /** It never rejects. */
  async run(): Promise<RunResult> {
    const startedAt = performance.now();
    const { signal } = this.#host;
    const ending = await this.#attemptUntilDone().catch((error: unknown): Failure =>
      signal.aborted
        ? (signal.reason as Failure)
        : { kind: "unavailable", message: messageOf(error) },
    );
    await this.#endBackgroundCommands();
    const { changes, isPartial } = await this.#tracker.finish();

    const { attempts, warnings } = this.#facts;
    const last = attempts.at(-1);
    const facts: ResultFacts = {
      ...this.#facts,
      usage: totalUsage(attempts),
      durationMs: Math.round(performance.now() - startedAt),
      model: last?.model ?? null,
      billing: last?.billing ?? "unknown",
      changedFiles: changes.map(({ path }) => path),
      changes,
      ...(isPartial && { changesPartial: true }),
      ...(this.#host.session().settings.verify && { verified: "agent" in ending }),
      warnings: [...warnings, ...Readings.of(this.#registry).problems],
    };
    if ("agent" in ending) return { ...facts, ...ending, ok: true };
    const isRefused = !last && !signal.aborted;
    return {
      ...facts,
      ok: false,
      agent: last?.agent ?? null,
      failure: ending,
      ...(isRefused && { refused: true }),
    };
  }

  async #attemptUntilDone(): Promise<Failure | Pick<RunSuccess, "agent" | "output" | "data">> {
    const refusal = await this.#checks.refusal();
    if (refusal) return refusal;
    for (;;) {
      const choice = await this.#search.next();
      if ("kind" in choice) return choice;

      // Only a reservation's first ending counts, and one with none would renew itself for ever.
      const { agent, failure } = await this.#attemptWithPlugins(choice).finally(() =>
        choice.reservation.release(),
      );
      this.#lastFailure = failure;
      if (failure && !failsOver(failure)) return failure;
      if (failure) {
        this.#search.leave(agent, failure);
        continue;
      }

      const verdict = await this.#checks.run(
        { agent, output: this.#facts.output },
        this.#host.signal,
      );
      if (!("failure" in verdict)) return { agent, output: verdict.output, data: verdict.data };
      if (verdict.next === "nobody") return verdict.failure;
      if (verdict.next === "another") this.#search.putLast(agent);
      this.#lastFailure = verdict.failure;
      this.#followUp = { request: verdict.request, conversation: this.#host.conversation.current };
    }
  }

  #attemptWithPlugins(choice: Choice): Promise<AttemptSummary> {
    const { id, adapter, ledgerAgent } = choice.agent;
    const attempt = {
      number: this.#facts.attempts.length + 1,
      agent: id,
      vendor: vendorOf(adapter),
      model: ledgerAgent.model,
      quota: async () => (await this.#registry.ledger.snapshots([ledgerAgent]))[0] as QuotaSnapshot,
    };
    return this.#host.plugins.aroundAttempt(attempt, () => this.#attempt(choice));
  }

  async #attempt(choice: Choice): Promise<AttemptSummary> {
    const { agent, reservation, reason } = choice;
    const host = this.#host;
    const registry = this.#registry;
    const facts = this.#facts;
    const tracker = this.#tracker;
    const { cwd, waitForQuota } = host.session().settings;
    await this.#announceFailover(agent.id);
    host.emit({ type: "attempt", agent: agent.id, reason });

    const number = facts.attempts.length + 1;
    const report = await new Attempt(host, {
      number,
      agent,
      reservation,
      tracker,
      idleSeconds: registry.settings.idleSeconds,
      compose: (current) =>
        composePrompt(host, current, { isFirst: number === 1, followUp: this.#followUp, tracker }),
      observe: (reading) => void registry.ledger.observe(agent.ledgerAgent, reading),
      mayPay: (billing) => choice.mayPay(billing),
      canLeave: async ({ kind }) =>
        (kind === "unreachable" && waitForQuota) || this.#search.hasAlternative(agent.id),
    }).run();
    this.#ranCommands ||= report.work.ranCommands;
    if (report.failure) await this.#closeAfterFailure(agent.id, report, report.failure);
    const summary = await settleAttempt(registry, {
      agent,
      reservation,
      report,
      cwd,
      // A further try after a check is no rescue.
      fallbacks: facts.attempts.at(-1)?.failure ? facts.fallbacks.length : 0,
    });

    const isStructured = report.data !== undefined && host.session().schema !== undefined;
    facts.attempts.push(summary);
    facts.output = isStructured ? JSON.stringify(report.data) : report.work.answer;
    facts.exitCode = report.exitCode ?? exitCodeFor(summary.failure);
    if (report.work.answerWasCut) {
      facts.warnings.push(`Only the last ${MAX_MESSAGE_LENGTH} characters of the answer are kept.`);
    }
    host.emit({ type: "attempt_ended", ...summary });
    return summary;
  }

  async #announceFailover(to: string): Promise<void> {
    const [from, failure] = [this.#facts.attempts.at(-1)?.agent, this.#lastFailure];
    if (!from || !failure || from === to) return;
    const reason =
      failure.kind === "quota" || failure.kind === "rate_limit" ? "rate-limited" : failure.kind;
    this.#facts.fallbacks.push({ agent: from, reason, failure });
    this.#host.emit({ type: "failover", from, to, failure });
    const message = await describeLoss(this.#registry, this.#host.session(), from, to);
    if (message) this.#host.emit({ type: "warning", message });
  }

  /** What a run has left in the background ends with the warm process that started it. */
  async #endBackgroundCommands(): Promise<void> {
    const { conversation } = this.#host;
    const mayHaveStrays = this.#ranCommands && this.#host.session().isRun;
    if (mayHaveStrays && conversation.current?.open.scope.hasSharedStrays) {
      await conversation.close("retire");
    }
  }

  /**
   * A stopped agent may have left commands in the background, and only the end of its process is
   * sure to end those. A session that will go on with the same agent keeps it.
   */
  async #closeAfterFailure(
    agent: string,
    { work }: AttemptReport,
    failure: Failure,
  ): Promise<void> {
    const { conversation } = this.#host;
    const isLeft =
      this.#host.session().isRun ||
      (failsOver(failure) && (await this.#search.hasAlternative(agent)));
    if (!isLeft) return;
    if (traitsOf(failure.kind).isStop || work.ranCommands) await conversation.close("retire");
    else void conversation.close("keep");
  }
}
