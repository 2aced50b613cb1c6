import { EventEmitter } from "eventemitter3";

import { messageOf } from "../base/errors.ts";
import type { Journal, JournalChange } from "../journal/journal.ts";

/** Past this, a timer fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** The pieces of a burst are joined once there are this many, or one is this long. */
const KEPT_APART = { pieces: 32, length: 1024 };
/** These come in bursts, and each burst is written in one step. */
const STREAMED = new Set(["text_start", "text", "text_end", "thought", "usage", "attempt_ended"]);
const LONGEST_JOINED = 256 * 1024;

const RECHECK_MS = 200;

interface PollOptions {
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
  /** For what another process writes unannounced: it is looked at from time to time, after this call. */
  readonly recheck?: () => void;
}

/** Calls a listener, whose fault must not end a turn that is being paid for. */
export function tell(topic: string, listener: () => unknown): void {
  const warn = (error: unknown): void =>
    process.emitWarning(`A listener for "${topic}" threw: ${messageOf(error)}`);
  try {
    const returned = listener();
    if (returned instanceof Promise) returned.catch(warn);
  } catch (error) {
    warn(error);
  }
}

/** The way of every change: into the journal, and then to the listeners, in order. */
export class EventLog {
  readonly journal: Journal;
  readonly #listeners = new EventEmitter<{ change: [JournalChange]; closed: [] }>();

  #unwritten: JournalChange[] = [];
  readonly #unannounced: JournalChange[] = [];
  #isClosed = false;

  constructor(journal: Journal) {
    this.journal = journal;
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  /** Writes changes, or throws and forgets them. `onWritten` runs before anybody hears of them. */
  commit(change: JournalChange | JournalChange[], onWritten?: () => void): void {
    const changes = [change].flat();
    const earlier = this.#write();
    try {
      this.journal.commit(...changes);
      onWritten?.();
      earlier.push(...changes);
    } finally {
      this.#announce(earlier);
    }
  }

  /** Publishes what has already happened, in one step. It never throws. */
  record(change: JournalChange, ...more: JournalChange[]): void {
    if (more.length === 0 && STREAMED.has(change.event?.type ?? "")) return this.recordSoon(change);
    this.#unwritten.push(change, ...more);
    this.#announce(this.#write());
  }

  /** The same, together with whatever else happens at once. */
  recordSoon(change: JournalChange): void {
    const { event } = change;
    // A `text_start` stands between two messages, so they are never joined.
    const last = this.#unwritten.at(-1)?.event;
    const isPiece = event?.type === "text" || event?.type === "thought";
    if (isPiece && last?.type === event.type && last.turnId === event.turnId) {
      const { length } = last.text;
      const isFlood = this.#unwritten.length >= KEPT_APART.pieces || length >= KEPT_APART.length;
      if (isFlood && length < LONGEST_JOINED) return void (last.text += event.text);
    }
    if (this.#unwritten.push(change) > 1) return;
    // After a long piece, more are probably waiting in the pipe.
    const later = isPiece && event.text.length >= KEPT_APART.length ? setImmediate : queueMicrotask;
    later(() => this.#announce(this.#write()));
  }

  /** Listens to every change. It returns a function that stops. */
  listen(listener: (change: JournalChange) => void): () => void {
    this.#listeners.on("change", listener);
    return () => void this.#listeners.off("change", listener);
  }

  /** Looks again after each change that matters, until it is satisfied or the wait is over. */
  async poll<Found>(
    look: () => Found,
    isEnough: (found: Found) => boolean,
    matters: (change: JournalChange) => boolean,
    { timeoutMs = Infinity, signal, recheck }: PollOptions,
  ): Promise<Found> {
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      const found = look();
      if (isEnough(found)) return found;
      const leftMs = deadline - performance.now();
      const isStep = recheck !== undefined && leftMs > RECHECK_MS;
      const hasChanged = await this.#nextChange(matters, isStep ? RECHECK_MS : leftMs, signal);
      if (!hasChanged && (!isStep || signal?.aborted || this.#isClosed)) return found;
      recheck?.();
    }
  }

  close(): void {
    this.#isClosed = true;
    this.#listeners.emit("closed");
  }

  #write(): JournalChange[] {
    const changes = this.#unwritten;
    this.#unwritten = [];
    if (changes.length > 0) this.journal.record(changes);
    return changes;
  }

  /** Keeps the order, even when a listener causes the next change. */
  #announce(changes: readonly JournalChange[]): void {
    const isUnderWay = this.#unannounced.length > 0;
    this.#unannounced.push(...changes);
    if (isUnderWay) return;
    for (const next of this.#unannounced) this.#listeners.emit("change", next);
    this.#unannounced.length = 0;
  }

  /** Resolves to true at the next change that matters, or to false when the wait is over. */
  #nextChange(
    matters: (change: JournalChange) => boolean,
    leftMs: number,
    signal: AbortSignal | undefined,
  ): Promise<boolean> {
    if (signal?.aborted || this.#isClosed || leftMs <= 0) return Promise.resolve(false);
    return new Promise((resolve) => {
      const finish = (changed: boolean): void => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", giveUp);
        this.#listeners.off("change", onChange).off("closed", giveUp);
        resolve(changed);
      };
      const giveUp = (): void => finish(false);
      const onChange = (change: JournalChange): void => {
        if (matters(change)) finish(true);
      };
      const timer = leftMs <= LONGEST_TIMER_MS ? setTimeout(giveUp, leftMs) : undefined;
      signal?.addEventListener("abort", giveUp);
      this.#listeners.on("change", onChange).on("closed", giveUp);
    });
  }
}
