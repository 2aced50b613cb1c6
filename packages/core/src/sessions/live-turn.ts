import type { EventOf } from "../model/agent-events.ts";
import type { EventBody, EventPlace } from "../model/events.ts";
import type { Failure } from "../model/failure.ts";
import type { TurnInput } from "../model/input.ts";
import type { Denial } from "../model/permissions.ts";
import { emptyFacts, type RunResult } from "../model/result.ts";
import type { SessionInfo, TurnInfo } from "../model/session.ts";
import type { AskingTurn } from "../permissions/scope.ts";

/** The session that a turn tells of its changes. */
export interface TurnOwner {
  readonly info: SessionInfo;
  /** Publishes an event of the turn. With `info`, the turn's own state has changed too. */
  publish(event: EventBody, place: Pick<EventPlace, "turnId" | "attempt">, info?: TurnInfo): void;
  onTurnEnded(turn: LiveTurn, event: EventOf<EventBody, "result">): void;
}

/** A turn from its acceptance to its end, which comes exactly once. */
export class LiveTurn implements AskingTurn {
  readonly input: TurnInput;
  readonly #owner: TurnOwner;
  /** The turns that led to this one. */
  readonly #causes: readonly LiveTurn[];
  /** The unfinished turns that this one led to, however indirectly. */
  readonly #effects = new Set<LiveTurn>();
  readonly #stopper = new AbortController();
  readonly #ended = Promise.withResolvers<RunResult>();
  readonly #denied: Denial[] = [];
  readonly #warnings = new Set<string>();
  #info: TurnInfo;
  #attempts = 0;
  #isInAttempt = false;
  #wasSteered = false;

  constructor(owner: TurnOwner, info: TurnInfo, input: TurnInput, cause: LiveTurn | undefined) {
    this.#owner = owner;
    this.#info = info;
    this.input = input;
    this.#causes = cause ? [...cause.#causes, cause] : [];
    for (const each of this.#causes) each.#effects.add(this);
  }

  get id(): string {
    return this.#info.id;
  }

  get info(): TurnInfo {
    return this.#info;
  }

  get result(): Promise<RunResult> {
    return this.#ended.promise;
  }

  get hasEnded(): boolean {
    return this.#info.completedAt !== undefined;
  }

  get wasSteered(): boolean {
    return this.#wasSteered;
  }

  /** Its reason is the turn's failure. */
  get signal(): AbortSignal {
    return this.#stopper.signal;
  }

  markStarted(): void {
    this.#change({ state: "running", startedAt: Date.now() });
  }

  emit(event: EventBody): void {
    if (this.hasEnded) return;
    if (event.type === "attempt") [this.#attempts, this.#isInAttempt] = [this.#attempts + 1, true];
    if (event.type === "denied") this.#denied.push(event.denial);
    if (event.type === "warning") this.#warnings.add(event.message);
    if (event.type === "steered") this.#wasSteered = true;
    const place = this.#place;
    if (event.type === "attempt_ended") this.#isInAttempt = false;
    this.#owner.publish(event, place);
  }

  awaitPermission(pendingPermissionId: string | undefined, event: EventBody): void {
    this.#change({
      state: pendingPermissionId ? "waiting_permission" : "running",
      pendingPermissionId,
    });
    this.#owner.publish(event, this.#place, this.#info);
  }

  /** Stops it, and every turn that it led to. */
  cancel(reason = "The turn was cancelled."): void {
    if (this.hasEnded) return;
    for (const turn of [this, ...this.#effects]) turn.stop({ kind: "cancelled", message: reason });
  }

  stop(failure: Failure): void {
    this.#stopper.abort(failure);
    if (this.#info.state === "queued") this.fail(failure);
  }

  /** Ends it with no attempt to report. */
  fail(failure: Failure): void {
    this.end({
      ...emptyFacts(this.#info, this.#owner.info.settings.agent),
      ok: false,
      agent: null,
      failure,
    });
  }

  /** A result with what only the turn knows. */
  completed(ending: RunResult): RunResult {
    const { metadata } = this.#info;
    const warnings = [...new Set([...this.#warnings, ...ending.warnings])];
    return { ...ending, denied: this.#denied, warnings, ...(metadata && { metadata }) };
  }

  end(ending: RunResult): void {
    if (this.hasEnded) return;
    for (const cause of this.#causes) cause.#effects.delete(this);
    const result = this.completed(ending);
    const { failure } = result;
    const failed = failure?.kind === "cancelled" ? "cancelled" : "failed";
    this.#change({
      state: failure ? failed : "completed",
      failure,
      pendingPermissionId: undefined,
      completedAt: Date.now(),
    });
    this.#owner.onTurnEnded(this, { type: "result", result });
    this.#ended.resolve(result);
  }

  get #place(): Pick<EventPlace, "turnId" | "attempt"> {
    return { turnId: this.id, attempt: this.#isInAttempt ? this.#attempts : undefined };
  }

  #change(change: Partial<TurnInfo>): void {
    this.#info = { ...this.#info, ...change, revision: this.#info.revision + 1 };
  }
}
