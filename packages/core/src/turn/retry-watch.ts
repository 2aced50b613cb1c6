import { Countdown } from "../base/time.ts";
import type { AgentEvent, EventOf } from "../model/agent-events.ts";
import { type Failure, traitsOf } from "../model/failure.ts";

/** How long a throttle may last before work that is under way is handed over. */
const THROTTLE_PATIENCE_MS = 30_000;
/** How long a vendor may be out of reach while another agent could go on. */
const NETWORK_PATIENCE_MS = 8000;
/** And how long with no other. Some CLIs would try for ever. */
const LONE_PATIENCE_MS = 180_000;
/** A stream that breaks this often, with no step finished in between, will go on breaking. */
const MAX_BREAKS = 3;

/** The attempt whose retries are watched. */
export interface RetrySubject {
  hasBegun(): boolean;
  /** The longest wait that would not end in a timeout. */
  longestWaitMs(): number;
  /** Whether the turn has a better course than to stay: another agent, or a wait of its own. */
  canLeave(failure: Failure): Promise<boolean>;
  stop(failure: Failure): void;
}

/** Decides whether a CLI may go on retrying a failed model request. */
export class RetryWatch {
  readonly #subject: RetrySubject;
  readonly #startedAt = Date.now();
  #trouble: { failure: Failure; since: number; patience?: Countdown } | undefined;
  #breaks = 0;

  constructor(subject: RetrySubject) {
    this.#subject = subject;
  }

  /** The failure that is being retried. */
  get failure(): Failure | undefined {
    return this.#trouble?.failure;
  }

  async onRetry({ failure, retryAt }: EventOf<AgentEvent, "retry">): Promise<void> {
    const subject = this.#subject;
    const now = Date.now();
    const waitMs = (retryAt ?? now) - now;
    const isNetwork = failure.kind === "unreachable";
    if (!this.#trouble && isNetwork) this.#breaks++;
    // A CLI may try for a while in silence before its first notice.
    const trouble = (this.#trouble ??= {
      failure,
      since: subject.hasBegun() ? now : this.#startedAt,
    });
    trouble.failure = failure;

    const mayPass = traitsOf(failure.kind).steers || failure.kind === "other";
    if (!mayPass || waitMs > subject.longestWaitMs()) return subject.stop(failure);
    if (failure.kind === "other") return;
    const canLeave = await subject.canLeave(failure);
    if (this.#trouble !== trouble || (!canLeave && !isNetwork)) return;

    const leftMs = trouble.since + this.#patienceMs(isNetwork, canLeave) - now;
    if (leftMs <= waitMs) return subject.stop(failure);
    trouble.patience ??= new Countdown(leftMs, () => subject.stop(trouble.failure));
  }

  /** The model is answering again, or the attempt is over. */
  clear(): void {
    this.#trouble?.patience?.pause();
    this.#trouble = undefined;
  }

  /** A model request has come through whole. */
  onStep(): void {
    this.#breaks = 0;
    this.clear();
  }

  #patienceMs(isNetwork: boolean, canLeave: boolean): number {
    if (!isNetwork) return this.#subject.hasBegun() ? THROTTLE_PATIENCE_MS : 0;
    if (!canLeave) return LONE_PATIENCE_MS;
    return this.#breaks < MAX_BREAKS ? NETWORK_PATIENCE_MS : 0;
  }
}
