/** Whether the work settled in time. It keeps the host program alive meanwhile. */
export async function settlesWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
  const outcome = Promise.withResolvers<boolean>();
  const timer = setTimeout(outcome.resolve, ms, false);
  const settled = (): void => outcome.resolve(true);
  work.then(settled, settled);
  return outcome.promise.finally(() => clearTimeout(timer));
}

/** Settles like `work`, or rejects with the signal's reason as soon as that aborts. */
export async function unlessAborted<Result>(
  signal: AbortSignal,
  work: Promise<Result>,
): Promise<Result> {
  const aborted = Promise.withResolvers<never>();
  const giveUp = (): void => aborted.reject(signal.reason);
  signal.addEventListener("abort", giveUp);
  if (signal.aborted) giveUp();
  try {
    return await Promise.race([aborted.promise, work]);
  } finally {
    signal.removeEventListener("abort", giveUp);
  }
}

/** A stall costs a countdown no more than one step. */
const STEP_MS = 250;

/** A timer that stands still while it is paused, and while the process is stopped or asleep. */
export class Countdown {
  readonly #onEnd: () => void;
  #leftMs: number;
  #stepMs = 0;
  #stepStart = 0;
  #pauses = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(ms: number, onEnd: () => void) {
    this.#leftMs = ms;
    this.#onEnd = onEnd;
    this.#step();
  }

  get leftMs(): number {
    return this.#leftMs - this.#msIntoStep;
  }

  get #msIntoStep(): number {
    return this.#pauses > 0 ? 0 : Math.min(performance.now() - this.#stepStart, this.#stepMs);
  }

  pause(): void {
    this.#leftMs = this.leftMs;
    this.#pauses++;
    clearTimeout(this.#timer);
  }

  resume(): void {
    if (--this.#pauses === 0) this.#step();
  }

  /** Starts again from `ms`. It is cheap enough to call for every event. */
  restart(ms: number): void {
    if (this.#pauses > 0 || (this.#timer && ms > 2 * STEP_MS)) {
      this.#leftMs = ms + this.#msIntoStep;
      return;
    }
    clearTimeout(this.#timer);
    this.#leftMs = ms;
    this.#step();
  }

  #step(): void {
    this.#stepStart = performance.now();
    this.#stepMs = Math.max(1, Math.min(this.#leftMs, STEP_MS));
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      this.#leftMs -= this.#stepMs;
      if (this.#leftMs > 0) this.#step();
      else this.#onEnd();
    }, this.#stepMs);
  }
}
