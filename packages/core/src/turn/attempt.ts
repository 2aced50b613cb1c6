import type { PermissionAnswer, TurnContext, TurnOutcome } from "../adapter/adapter.ts";
import { vetOutcome } from "../adapter/vet.ts";
import { vettedContext } from "../adapter/vetted-context.ts";
import type { AgentCandidate } from "../agents/candidates.ts";
import { GRACE_MS, OpenConversation, START_LIMIT_MS } from "../agents/open-conversation.ts";
import type { CurrentConversation } from "../agents/session-conversation.ts";
import { messageOf } from "../base/errors.ts";
import { Countdown, settlesWithin } from "../base/time.ts";
import type { Reservation } from "../ledger/reservation.ts";
import { isChange, isOpenEnded, type ToolAction } from "../model/action.ts";
import type { AgentEvent, UsageEvent } from "../model/agent-events.ts";
import { type Failure, traitsOf } from "../model/failure.ts";
import { isWider } from "../model/permissions.ts";
import type { Billing, QuotaReading } from "../model/quota.ts";
import type { Usage } from "../model/result.ts";
import { isAllowedTool } from "../permissions/allowed-tools.ts";
import { AttemptPermissions } from "../permissions/attempt-permissions.ts";
import { statedFailure } from "../process/agent-error.ts";
import { describeExit, type ProcessExit } from "../process/agent-process.ts";
import { OVER } from "../process/process-scope.ts";
import { ChangeTracker } from "../workspace/change-tracker.ts";
import { AttemptWork } from "./attempt-work.ts";
import { BillWatch } from "./bill-watch.ts";
import { Deadlines } from "./deadlines.ts";
import { budgetFailure, failureFromMessage, withNetworkKind } from "./failure-rules.ts";
import type { ComposedPrompt } from "./prompts.ts";
import { RetryWatch } from "./retry-watch.ts";
import type { ToolCalls } from "./tool-calls.ts";
import type { TurnHost } from "./turn-host.ts";

const CHARACTERS_PER_TOKEN = 4;
const STOPPED = { allowed: false, message: "The turn was stopped." } as const;

/** What an attempt needs from the turn that makes it. */
export interface AttemptPlan {
  /** From 1. */
  readonly number: number;
  readonly agent: AgentCandidate;
  readonly reservation: Reservation;
  readonly idleSeconds: number;
  readonly tracker: ChangeTracker;
  compose(current: CurrentConversation): Promise<ComposedPrompt>;
  observe(reading: QuotaReading): void;
  mayPay(billing: Billing): boolean;
  /** Whether the turn has a better course than to stay: another agent, or a wait of its own. */
  canLeave(failure: Failure): Promise<boolean>;
}

/** How an attempt ended. */
export interface AttemptReport extends TurnOutcome {
  readonly work: AttemptWork;
  readonly bill: BillWatch;
  readonly usage: Usage;
  readonly model: string | undefined;
  readonly durationMs: number;
  /** False if the agent never got the prompt. */
  readonly prompted: boolean;
  /** True if it was stopped only to save money: the vendor would have gone on. */
  readonly declinedOverage: boolean;
}

/** One agent's try at one turn. It watches the agent, and decides when to stop it. */
export class Attempt {
  readonly #host: TurnHost;
  readonly #plan: AttemptPlan;
  readonly #work: AttemptWork;
  readonly #bill: BillWatch;
  readonly #deadlines: Deadlines;
  readonly #retries: RetryWatch;
  readonly #stopper = new AbortController();
  /** Aborts at the end too, so that no request outlives the attempt. */
  readonly #asking = new AbortController();
  readonly #stopped = Promise.withResolvers<undefined>();
  readonly #tokens = { inputTokens: 0, outputTokens: 0, cachedTokens: 0, estimated: false };
  #open: OpenConversation | undefined;
  #permissions: AttemptPermissions | undefined;
  #toolCalls: ToolCalls | undefined;
  #model: string | undefined;
  /** Undefined until the agent has the prompt. */
  #promptLength: number | undefined;
  /** For each command that was asked about, whether it only reads. */
  readonly #reads = new Map<string, boolean>();
  #steps = 0;
  #declinedOverage = false;
  #over = false;

  constructor(host: TurnHost, plan: AttemptPlan) {
    const { settings, isRun } = host.session();
    const limits = {
      timeoutSeconds: settings.timeoutSeconds,
      idleSeconds: plan.idleSeconds,
      capsMetered: isRun,
    };
    this.#host = host;
    this.#plan = plan;
    this.#work = new AttemptWork(plan.number);
    this.#bill = new BillWatch(plan.agent, (billing) => plan.mayPay(billing));
    this.#deadlines = new Deadlines(
      limits,
      (what) => this.#timeOut(`${plan.agent.id} ${what}`),
      (seconds) => void this.#onQuiet(seconds),
    );
    this.#deadlines.setMetered(this.#bill.isMetered);
    this.#retries = new RetryWatch({
      hasBegun: () => this.#work.begun,
      longestWaitMs: () => this.#deadlines.longestWaitMs,
      canLeave: (failure) => plan.canLeave(failure),
      stop: (failure) => this.#stop(failure),
    });
  }

  get #prompted(): boolean {
    return this.#promptLength !== undefined;
  }

  /** Resolves, and never rejects, once the agent and its tools have stopped. */
  async run(): Promise<AttemptReport> {
    const { signal, conversation } = this.#host;
    const startedAt = Date.now();
    const cancel = (): void => this.#stop(signal.reason as Failure);
    signal.addEventListener("abort", cancel);
    if (signal.aborted) cancel();
    const starting = new Countdown(START_LIMIT_MS, () => this.#checkStart());

    const working = this.#promptAgent()
      .catch((error: unknown) => ({
        failure: statedFailure(error) ?? this.#classify(messageOf(error)),
      }))
      .then(vetOutcome);
    const finished = await Promise.race([working, this.#stopped.promise]);
    const stopped = this.#stopper.signal.aborted;
    const canStop = this.#prompted && !this.#open?.exit;
    const ignoredStop = stopped && canStop && !(await settlesWithin(working, GRACE_MS));

    this.#permissions?.close();
    this.#closeTools();
    this.#over = true;
    this.#asking.abort(OVER);
    signal.removeEventListener("abort", cancel);
    this.#open?.scope.off("exit", this.#onExit).off("diagnostic", this.#onDiagnostic);
    this.#deadlines.pause();
    starting.pause();
    for (const event of this.#work.endMessage()) this.#host.emit(event);
    const report = this.#report(
      stopped ? { failure: this.#stopper.signal.reason as Failure } : (finished ?? {}),
      startedAt,
    );
    this.#retries.clear();

    if (ignoredStop) await conversation.close("kill");
    else if (!this.#open?.conversation || this.#open.exit) await conversation.close("retire");
    return report;
  }

  async #promptAgent(): Promise<TurnOutcome> {
    const { agent, reservation, tracker } = this.#plan;
    const { adapter } = agent;
    const { signal } = this.#stopper;
    const current = await this.#host.conversation.open(adapter, signal, (open) => {
      this.#open = open;
      open.scope.on("exit", this.#onExit).on("diagnostic", this.#onDiagnostic);
    });
    const conversation = await current.open.ready;
    const { warnings, ...prompt } = await this.#plan.compose(current);
    const mayChangeUnasked =
      !adapter.capabilities.asksFirst && isWider(current.options.permissions, "approve-reads");
    if (mayChangeUnasked) await tracker.beforeChange();
    if (adapter.readUsage && conversation.id) await reservation.bind(conversation.id);
    // It costs a write, so it is done only where a limit must stay exact.
    if (agent.ledgerAgent.limits?.requests !== undefined) await reservation.markSent();
    await this.#serveTools(current.open);
    signal.throwIfAborted();

    for (const message of [...current.warnings, ...(conversation.warnings ?? []), ...warnings]) {
      this.#onEvent({ type: "warning", message });
    }
    this.#host.conversation.beforePrompt();
    this.#promptLength = prompt.text.length;
    if (conversation.retriesSilently) this.#deadlines.heard(false);
    const permissions = this.#host.permissionsFor(
      agent.id,
      conversation.ownFolders ?? [],
      this.#asking.signal,
    );
    this.#permissions = permissions;
    const context: TurnContext = {
      signal,
      emit: (event) => this.#onEvent(this.#relabelled(event)),
      requestPermission: (action, facts = {}) =>
        this.#withDeadlinesPaused(
          this.#decide(action, current, () => permissions.request(action, facts)),
        ),
      askUser: (questions) => this.#withDeadlinesPaused(permissions.ask(questions)),
    };
    return conversation.prompt(prompt, vettedContext(agent.id, context));
  }

  async #serveTools({ toolConnection }: OpenConversation): Promise<void> {
    const { tools } = this.#host;
    if (!tools || !toolConnection) return;
    const { ToolCalls } = await import("./tool-calls.ts");
    const { signal } = this.#asking;
    // By now the connection may be serving the session's next turn.
    signal.throwIfAborted();
    this.#toolCalls = new ToolCalls(tools, toolConnection, {
      signal,
      decide: async (action, needsApproval) => {
        const asking = this.#permissions?.forHostTool(action, needsApproval);
        const answer = asking ? await this.#withDeadlinesPaused(asking) : STOPPED;
        if (answer.allowed) await this.#plan.tracker.beforeChange(action);
        return answer;
      },
    });
  }

  #closeTools(): void {
    this.#toolCalls?.close();
    if (!this.#work.begun || this.#open?.toolConnection?.wasListed !== false) return;
    const message = `${this.#plan.agent.id} did not connect to the request's tools, so it ran without them. Check that its settings allow MCP servers, and that NO_PROXY has 127.0.0.1.`;
    this.#host.emit({ type: "warning", message });
  }

  async #decide(
    action: ToolAction,
    { options, delegationServer }: CurrentConversation,
    request: () => ReturnType<AttemptPermissions["request"]>,
  ): Promise<PermissionAnswer> {
    const { agent, tracker } = this.#plan;
    const { signal } = this.#asking;
    this.#guardSteps();
    if (signal.aborted) return STOPPED;
    // It is judged when the call itself arrives.
    if (this.#toolCalls?.nameOf(action) !== undefined) return { allowed: true };
    if (agent.adapter.capabilities.allowedTools === "by-name" && !isAllowedTool(action, options)) {
      return {
        allowed: false,
        message: `${action.name} is not among this session's allowed tools.`,
      };
    }
    const isDelegation = delegationServer !== undefined && action.mcpServer === delegationServer;
    const { action: understood, ...answer } = isDelegation
      ? { allowed: true as const, action }
      : await request();
    if (action.kind === "execute") this.#reads.set(action.title, understood.kind === "read");
    // Where all is allowed, a vendor's own subagent may go on to act unasked.
    const mayLeadToChange = mayChange(understood) || (action.kind === "think" && options.allowsAll);
    if (answer.allowed && mayLeadToChange) await tracker.beforeChange(action);
    return answer.allowed && signal.aborted ? STOPPED : answer;
  }

  /** A command that only reads is a `read`, whatever the agent calls it. */
  #relabelled(event: AgentEvent): AgentEvent {
    if (event.type !== "tool") return event;
    if (event.kind !== "execute") return this.#toolCalls?.relabelled(event) ?? event;
    // The CLIs call a command that was cut short failed, or even completed. It never ended.
    const isCutShort = this.#stopper.signal.aborted && event.exitCode !== 0;
    return {
      ...event,
      ...(this.#reads.get(event.title) && { kind: "read" }),
      ...(isCutShort && { status: "running", exitCode: undefined }),
    };
  }

  async #withDeadlinesPaused<Answer>(answer: Promise<Answer>): Promise<Answer> {
    this.#deadlines.pause();
    return answer.finally(() => this.#deadlines.resume());
  }

  #onEvent(event: AgentEvent): void {
    if (this.#over) return;
    const work = this.#work;
    const hadBegun = work.begun;
    const isAfterword = work.isAfterword(event);
    const events = work.add(event);
    if (!hadBegun && work.begun) this.#host.conversation.confirm();
    if (event.type !== "diagnostic" && event.type !== "raw") this.#deadlines.heard(work.isInTool);
    for (const each of events) this.#host.emit(each);
    if (isAfterword) return;

    switch (event.type) {
      case "text":
      case "thought":
        this.#retries.clear();
        break;
      case "tool":
        this.#retries.onStep();
        this.#guardSteps();
        if (event.status !== "running") this.#permissions?.inspect();
        if (event.status === "completed" && mayChange(event)) this.#plan.tracker.afterChange(event);
        break;
      case "step":
        this.#steps++;
        break;
      case "usage":
        this.#spend(event);
        break;
      case "model":
        this.#model = event.model;
        break;
      case "billing":
        this.#bill.onBilling(event.billing);
        this.#deadlines.setMetered(this.#bill.isMetered);
        // Before any work, only overage is news that comes with an answer which is paid for.
        if (!work.begun && event.billing !== "overage") this.#guardBill();
        break;
      case "quota":
        this.#plan.observe(event);
        this.#bill.onReading(event);
        this.#deadlines.setMetered(this.#bill.isMetered);
        break;
      case "retry":
        void this.#retries.onRetry({ ...event, failure: withNetworkKind(event.failure) });
        break;
      default:
    }
    // A tool call means another model request. Without one, the answer is already paid for.
    if (work.isInTool || event.type === "tool") this.#guardSpending();
  }

  #spend(usage: Omit<UsageEvent, "type">): void {
    const { inputTokens, outputTokens, cachedTokens = 0, estimated = false } = usage;
    this.#tokens.estimated ||= estimated;
    this.#tokens.inputTokens += inputTokens;
    this.#tokens.outputTokens += outputTokens;
    this.#tokens.cachedTokens += cachedTokens;
    this.#host.budget.spend(inputTokens + outputTokens);
  }

  /** A tool call's result needs one more model request. */
  #guardSteps(): void {
    const { maxTurns = Infinity } = this.#host.session().settings;
    if (this.#steps < maxTurns) return;
    const message = `${this.#plan.agent.id} did not finish within ${maxTurns} model calls. Raise maxTurns.`;
    this.#stop({ kind: "max_turns", message });
  }

  #guardSpending(): void {
    const budget = this.#host.budget.spent();
    if (budget !== undefined) this.#stop(budgetFailure(budget));
    this.#guardBill();
  }

  #guardBill(): void {
    const { refusal } = this.#bill;
    if (!refusal || this.#stopper.signal.aborted) return;
    this.#declinedOverage = refusal.kind === "quota";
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
    if (this.#prompted) return;
    const what = this.#open?.conversation
      ? "The ledger could not be written"
      : `${this.#plan.agent.id} did not start`;
    this.#stop({ kind: "unavailable", message: `${what} within ${START_LIMIT_MS / 1000} s.` });
  }

  async #onQuiet(seconds: number): Promise<void> {
    const { id } = this.#plan.agent;
    if (!this.#open?.conversation?.retriesSilently) return;
    const failure: Failure = {
      kind: "overloaded",
      message: `${id} was silent for ${seconds} s, and may have hit a limit.`,
    };
    if (await this.#plan.canLeave(failure)) this.#stop(failure);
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
    this.#asking.abort(OVER);
    this.#stopped.resolve(undefined);
  }

  #classify(message: string): Failure {
    const kind = this.#prompted ? "other" : "unavailable";
    // A killed process gave no reason: the end of its log may be about an earlier turn.
    const wasKilled = this.#open?.exit?.exitCode === null;
    return wasKilled ? { kind, message } : failureFromMessage(message, kind);
  }

  #report(outcome: TurnOutcome, startedAt: number): AttemptReport {
    const work = this.#work;
    const tokens = this.#tokens;
    let failure = outcome.failure && withNetworkKind(outcome.failure);
    if (!failure && !work.begun && outcome.data === undefined) {
      const message = `${this.#plan.agent.id} ended its turn without an answer. Try again.`;
      failure = this.#retries.failure ?? { kind: "other", message };
    }
    // An adapter that gives the exit code expected its process to end.
    const hasDied = this.#open?.exit !== undefined && typeof outcome.exitCode !== "number";
    if (failure?.kind === "other" && hasDied) failure = { ...failure, crashed: true };
    if (!failure) this.#host.conversation.confirm();

    const modelRan = work.begun || !failure || (traitsOf(failure.kind).isStop && this.#prompted);
    if (modelRan && tokens.inputTokens + tokens.outputTokens === 0) {
      this.#spend({
        estimated: true,
        inputTokens: Math.ceil((this.#promptLength ?? 0) / CHARACTERS_PER_TOKEN),
        outputTokens: Math.ceil(work.characters / CHARACTERS_PER_TOKEN),
      });
    }
    return {
      failure,
      data: outcome.data,
      exitCode: outcome.exitCode ?? this.#open?.exit?.exitCode,
      work,
      bill: this.#bill,
      usage: { ...tokens, totalTokens: tokens.inputTokens + tokens.outputTokens },
      model: this.#model,
      durationMs: Date.now() - startedAt,
      prompted: this.#prompted,
      declinedOverage: this.#declinedOverage,
    };
  }
}

function mayChange({ kind }: ToolAction): boolean {
  return isChange(kind) || isOpenEnded(kind);
}
