import type { Prompt, TurnContext, TurnOutcome } from "../adapter/adapter.ts";
import type { AgentEvent, Billing } from "../adapter/events.ts";
import { type Failure, statedFailure } from "../adapter/failure.ts";
import { vetOutcome } from "../adapter/vet.ts";
import { messageOf } from "../errors.ts";
import type { Reservation } from "../ledger/index.ts";
import { describeExit, type ProcessExit } from "../process/agent-process.ts";
import type { Usage } from "../sessions/result.ts";
import { Countdown, settlesWithin } from "../time.ts";
import { BillWatch } from "./bill-watch.ts";
import { Deadlines } from "./deadlines.ts";
import { budgetFailure, failureFromMessage, wasCutOff, withNetworkKind } from "./failure-rules.ts";
import type { Job } from "./job.ts";
import { GRACE_MS, type OpenConversation, START_LIMIT_MS } from "./open-conversation.ts";
import { RetryWatch } from "./retry-watch.ts";
import type { Occupant } from "./seat.ts";
import type { SurveyedAgent } from "./survey.ts";
import { vettedContext } from "./turn-context.ts";
import { WorkLog } from "./work-log.ts";

const CHARACTERS_PER_TOKEN = 4;

/** What an attempt needs from the turn that makes it. */
export interface AttemptPlan {
  readonly agent: SurveyedAgent;
  readonly reservation: Reservation;
  compose(occupant: Occupant): Prompt;
  mayPay(billing: Billing): boolean;
  /** Whether the turn has a better course than to stay: another agent, or a wait of its own. */
  canLeave(failure: Failure): Promise<boolean>;
}

/** One agent's try at one turn. It watches the agent, and decides when to stop it. */
export class Attempt {
  readonly work = new WorkLog();
  readonly warnings: string[] = [];
  readonly startedAt = Date.now();
  readonly bill: BillWatch;
  /** False if the agent never got the prompt. */
  prompted = false;
  /** True if it was stopped only to save money: the vendor would have gone on. */
  declinedOverage = false;
  model: string | undefined;

  readonly #job: Job;
  readonly #plan: AttemptPlan;
  readonly #stopper = new AbortController();
  /** Aborts at the end too, so that no request outlives the attempt. */
  readonly #asking = new AbortController();
  readonly #stopped = Promise.withResolvers<undefined>();
  readonly #deadlines: Deadlines;
  readonly #retries: RetryWatch;

  readonly #reported = { inputTokens: 0, outputTokens: 0, cachedTokens: 0 };
  #estimate: Pick<Usage, "inputTokens" | "outputTokens"> | undefined;
  #occupant: Occupant | undefined;
  #open: OpenConversation | undefined;
  #promptLength = 0;

  #over = false;

  constructor(job: Job, plan: AttemptPlan) {
    this.#job = job;
    this.#plan = plan;
    this.bill = new BillWatch(plan.agent, (billing) => plan.mayPay(billing));
    const { settings, isRun } = job.session;
    const { idleSeconds } = job.fleet.settings;
    const limits = { timeoutSeconds: settings.timeoutSeconds, idleSeconds, capsMetered: isRun };
    this.#deadlines = new Deadlines(limits, (what) => this.#timeOut(`${plan.agent.id} ${what}`));
    this.#deadlines.setMetered(this.bill.isMetered);
    this.#retries = new RetryWatch({
      hasBegun: () => this.work.begun,
      longestWaitMs: () => this.#deadlines.longestWaitMs,
      canLeave: (failure) => plan.canLeave(failure),
      stop: (failure) => this.#stop(failure),
    });
  }

  get usage(): Usage {
    const { inputTokens, outputTokens } = this.#estimate ?? this.#reported;
    const { cachedTokens } = this.#reported;
    const totalTokens = inputTokens + outputTokens;
    return { inputTokens, outputTokens, cachedTokens, totalTokens, estimated: !!this.#estimate };
  }

  /** Resolves, and never rejects, once the agent and its tools have stopped. */
  async run(): Promise<TurnOutcome> {
    const { signal } = this.#job;
    const cancel = (): void => this.#stop(signal.reason as Failure);
    signal.addEventListener("abort", cancel);
    if (signal.aborted) cancel();

    const starting = new Countdown(START_LIMIT_MS, () => this.#checkStart());
    const working = this.#converse()
      .catch((error: unknown) => this.#explain(error))
      .then(vetOutcome);
    const finished = await Promise.race([working, this.#stopped.promise]);
    const stopped = this.#stopper.signal.aborted;
    const canStop = this.prompted && !this.#open?.exit;
    const deaf = stopped && canStop && !(await settlesWithin(working, GRACE_MS));
    const outcome = stopped ? { failure: this.#stopper.signal.reason as Failure } : finished;

    this.#over = true;
    this.#asking.abort();
    signal.removeEventListener("abort", cancel);
    this.#open?.scope.off("exit", this.#onExit).off("diagnostic", this.#onDiagnostic);
    this.#deadlines.pause();
    starting.pause();
    const concluded = this.#conclude(outcome ?? {});
    this.#retries.clear();

    if (deaf) await this.#job.seat.vacate("kill");
    else if (!this.#open?.conversation || this.#open.exit) await this.#job.seat.vacate("retire");
    return concluded;
  }

  async #converse(): Promise<TurnOutcome> {
    const { agent, reservation } = this.#plan;
    const { adapter, ledgerAgent } = agent;
    const { signal } = this.#stopper;
    const occupant = await this.#job.seat.take(adapter, signal, (open) => {
      this.#open = open;
      open.scope.on("exit", this.#onExit).on("diagnostic", this.#onDiagnostic);
    });
    const conversation = await occupant.open.ready;
    if (adapter.readUsage && conversation.id) await reservation.bind(conversation.id);
    // It costs a write, so it is done only where a limit must stay exact.
    if (ledgerAgent.limits?.requests !== undefined) await reservation.markSent();
    signal.throwIfAborted();

    const prompt = this.#plan.compose(occupant);
    for (const message of [...occupant.warnings, ...(conversation.warnings ?? [])]) {
      this.#onEvent({ type: "warning", message });
    }
    this.#occupant = occupant;
    this.#promptLength = prompt.text.length;
    this.prompted = true;
    return conversation.prompt(prompt, vettedContext(adapter.id, this.#context(occupant)));
  }

  #context({ delegationServer }: Occupant): TurnContext {
    const asker = { agent: this.#plan.agent.id, signal: this.#asking.signal };
    return {
      signal: this.#stopper.signal,
      emit: (event) => this.#onEvent(event),
      requestPermission: async (action) => {
        const isDelegation = delegationServer && action.mcpServer === delegationServer;
        if (isDelegation && !asker.signal.aborted) return { allowed: true };
        return this.#offTheClock(this.#job.requestPermission(action, asker));
      },
      askUser: (questions) => this.#offTheClock(this.#job.askUser(questions, asker)),
    };
  }

  async #offTheClock<Answer>(answer: Promise<Answer>): Promise<Answer> {
    this.#deadlines.pause();
    try {
      return await answer;
    } finally {
      this.#deadlines.resume();
    }
  }

  #onEvent(event: AgentEvent): void {
    if (this.#over) return;
    const hadBegun = this.work.begun;
    this.work.add(event);
    if (!hadBegun && this.work.begun) this.#confirm();
    if (event.type !== "diagnostic" && event.type !== "raw") {
      this.#deadlines.heard(this.work.runningTools > 0);
    }
    this.#job.emit(event);

    switch (event.type) {
      case "text":
      case "thought":
        this.#retries.clear();
        break;
      case "tool":
        this.#retries.onStep();
        break;
      case "usage":
        this.#reported.inputTokens += event.inputTokens;
        this.#reported.outputTokens += event.outputTokens;
        this.#reported.cachedTokens += event.cachedTokens ?? 0;
        this.#job.spend(event.inputTokens + event.outputTokens);
        break;
      case "model":
        this.model = event.model;
        break;
      case "billing":
        this.bill.onBilling(event.billing);
        this.#deadlines.setMetered(this.bill.isMetered);
        // Before any work, only overage is news that comes with an answer which is paid for.
        if (!this.work.begun && event.billing !== "overage") this.#guardBill();
        break;
      case "warning":
        this.warnings.push(event.message);
        break;
      case "quota":
        void this.#job.fleet.ledger.observe(this.#plan.agent.ledgerAgent, event);
        this.bill.onReading(event);
        this.#deadlines.setMetered(this.bill.isMetered);
        break;
      case "retry":
        void this.#retries.onRetry({ ...event, failure: withNetworkKind(event.failure) });
        break;
      default:
    }
    // A tool call means another model request. Without one, the answer is already paid for.
    if (this.work.runningTools > 0 || event.type === "tool") this.#guardSpending();
  }

  #guardSpending(): void {
    const budget = this.#job.spentBudget();
    if (budget !== undefined) this.#stop(budgetFailure(budget));
    this.#guardBill();
  }

  #guardBill(): void {
    const { refusal } = this.bill;
    if (!refusal || this.#stopper.signal.aborted) return;
    this.declinedOverage = refusal.kind === "quota";
    this.#stop(refusal);
  }

  readonly #onDiagnostic = (text: string): void => this.#onEvent({ type: "diagnostic", text });

  readonly #onExit = (exit: ProcessExit): void => {
    // The adapter goes first: it may have read a last message, or know why a start failed.
    void this.#open?.startExplained().then(() => {
      setImmediate(() => this.#stop(this.#classify(describeExit(exit))));
    });
  };

  #checkStart(): void {
    const message = `${this.#plan.agent.id} did not start within ${START_LIMIT_MS / 1000} s.`;
    if (!this.prompted) this.#stop({ kind: "unavailable", message });
  }

  /** Time that ran out during a retry is the fault of what was being retried. */
  #timeOut(message: string): void {
    const retried = this.#retries.failure;
    if (retried && retried.kind !== "other") this.#stop(retried);
    else this.#stop({ kind: "timeout", message: `${message} ${retried?.message ?? ""}`.trim() });
  }

  #stop(failure: Failure): void {
    if (this.#over) return;
    this.#stopper.abort(failure);
    this.#asking.abort();
    this.#stopped.resolve(undefined);
  }

  #explain(error: unknown): TurnOutcome {
    return { failure: statedFailure(error) ?? this.#classify(messageOf(error)) };
  }

  #classify(message: string): Failure {
    const kind = this.prompted ? "other" : "unavailable";
    // A killed process gave no reason: the end of its log may be about an earlier turn.
    const wasKilled = this.#open?.exit?.exitCode === null;
    return wasKilled ? { kind, message } : failureFromMessage(message, kind);
  }

  #confirm(): void {
    if (this.#occupant) this.#job.seat.confirm(this.#occupant);
  }

  #conclude(outcome: TurnOutcome): TurnOutcome {
    let failure = outcome.failure && withNetworkKind(outcome.failure);
    if (!failure && !this.work.begun && outcome.data === undefined) {
      const message = `${this.#plan.agent.id} ended its turn without an answer. Try again.`;
      failure = this.#retries.failure ?? { kind: "other", message };
    }
    if (!failure) this.#confirm();

    const modelRan = this.work.begun || !failure || (wasCutOff(failure) && this.prompted);
    if (modelRan && this.usage.totalTokens === 0) {
      this.#estimate = {
        inputTokens: Math.ceil(this.#promptLength / CHARACTERS_PER_TOKEN),
        outputTokens: Math.ceil(this.work.characters / CHARACTERS_PER_TOKEN),
      };
      this.#job.spend(this.usage.totalTokens);
    }
    return { ...outcome, failure, exitCode: outcome.exitCode ?? this.#open?.exit?.exitCode };
  }
}
