import { formatDuration } from "../base/format.ts";
import { Countdown } from "../base/time.ts";

const HOUR_MS = 3_600_000;
/** A model that thinks for longer than this usually streams its thoughts. */
const QUIET_SECONDS = 45;

/** The time limits of one attempt. */
export interface TimeLimits {
  /** Null means none. Undefined means none too, but for `capsMetered`. */
  readonly timeoutSeconds: number | null | undefined;
  readonly idleSeconds: number;
  /** Whether an attempt with no timeout of its own gets an hour while it is billed per token. */
  readonly capsMetered: boolean;
}

/** Says when an attempt has worked, or been silent, for too long. It keeps the host program alive. */
export class Deadlines {
  readonly #limits: TimeLimits;
  readonly #active: Countdown;
  readonly #silence: Countdown;
  readonly #quiet: Countdown;
  #isMetered = false;
  #isInTool = false;

  /** `onExpiry` gets a sentence that reads on from the agent's id. `onQuiet` hears of a shorter silence outside a tool. */
  constructor(
    limits: TimeLimits,
    onExpiry: (what: string) => void,
    onQuiet: (seconds: number) => void,
  ) {
    const { timeoutSeconds, idleSeconds } = limits;
    this.#limits = limits;
    this.#active = new Countdown((timeoutSeconds ?? Infinity) * 1000, () => {
      const limit = timeoutSeconds
        ? `${timeoutSeconds} s`
        : "the hour that a run gets while it is billed per token";
      onExpiry(`did not finish within ${limit}. Raise the timeout.`);
    });
    this.#quiet = new Countdown(Infinity, () => onQuiet(this.#quietSeconds));
    this.#silence = new Countdown(idleSeconds * 1000, () => {
      onExpiry(
        this.#isInTool
          ? `was in one tool call for ${formatDuration(this.#toolMs)}. To allow more, set a longer timeout.`
          : `was silent for ${idleSeconds} s. Try again, or raise idleSeconds.`,
      );
    });
  }

  /** The longest wait that would not end in a timeout. */
  get longestWaitMs(): number {
    return Math.min(this.#active.leftMs, this.#limits.idleSeconds * 1000);
  }

  get #quietSeconds(): number {
    return Math.min(QUIET_SECONDS, this.#limits.idleSeconds / 2);
  }

  get #toolMs(): number {
    const { timeoutSeconds, idleSeconds } = this.#limits;
    return Math.max(HOUR_MS, (timeoutSeconds ?? 0) * 1000, idleSeconds * 1000);
  }

  /** The agent has shown a sign of life. */
  heard(isInTool: boolean): void {
    this.#isInTool = isInTool;
    this.#quiet.restart(isInTool ? Infinity : this.#quietSeconds * 1000);
    this.#silence.restart(isInTool ? this.#toolMs : this.#limits.idleSeconds * 1000);
  }

  setMetered(isMetered: boolean): void {
    const { capsMetered, timeoutSeconds } = this.#limits;
    if (!capsMetered || timeoutSeconds !== undefined || isMetered === this.#isMetered) return;
    this.#isMetered = isMetered;
    this.#active.restart(isMetered ? HOUR_MS : Infinity);
  }

  pause(): void {
    this.#active.pause();
    this.#silence.pause();
    this.#quiet.pause();
  }

  resume(): void {
    this.heard(this.#isInTool);
    this.#active.resume();
    this.#silence.resume();
    this.#quiet.resume();
  }
}
