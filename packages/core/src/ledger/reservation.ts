import type { FailureKind } from "../model/failure.ts";
import { type Billing, MAX_COUNT } from "../model/quota.ts";
import type { EntryOf } from "./entries.ts";
import { digest } from "./identity.ts";
import type { Draft, Replica } from "./replica.ts";

/** A reservation that is not renewed for this long is taken to be a dead process's. */
const LEASE_MS = 60_000;
const RENEW_MS = 20_000;
const MARK_RETRY_MS = 200;

/** How an attempt ended. */
export interface AttemptOutcome {
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly estimated: boolean;
  readonly ok: boolean;
  readonly failure?: FailureKind;
  readonly durationMs: number;
  /** How many agents had failed in the turn before this one. */
  readonly fallbacks: number;
  readonly billing: Billing;
  readonly model?: string;
}

/** One attempt's place in the ledger. No method rejects, and only the first ending counts. */
export interface Reservation {
  /** Marks that conversation's local records, during this attempt, as the gateway's own. */
  bind(conversationId: string): Promise<void>;
  /**
   * Makes its request count even if this process dies before the attempt ends. While the store is
   * down, it waits for that to return, or for the reservation to end.
   */
  markSent(): Promise<void>;
  /** Ends it, counting one request and the tokens. */
  settle(outcome: AttemptOutcome): Promise<void>;
  /** Ends it, counting nothing: the agent never started. */
  release(): Promise<void>;
}

type Subject = Pick<EntryOf<"reserve">, "id" | "agent" | "account" | "login" | "requestedModel">;

/** A reservation that renews itself. Making one queues its first entry. */
export class Lease implements Reservation {
  readonly #replica: Replica;
  readonly #subject: Subject;
  readonly #now: () => number;
  readonly #onEnd: () => void;
  readonly #startedAt: number;
  readonly #renewal: NodeJS.Timeout;
  #conversations: string[] | undefined;
  #sent: true | undefined;
  #ended = false;

  constructor(replica: Replica, subject: Subject, now: () => number, onEnd: () => void) {
    this.#replica = replica;
    this.#subject = subject;
    this.#now = now;
    this.#onEnd = onEnd;
    this.#startedAt = now();
    replica.add(this.#reserveEntry());
    this.#renewal = setInterval(() => {
      // Renewals must not pile up during an outage.
      void (replica.failing ? replica.trySync() : replica.write(this.#reserveEntry()));
    }, RENEW_MS).unref();
  }

  async bind(conversationId: string): Promise<void> {
    const conversation = digest(conversationId);
    if (this.#ended || this.#conversations?.includes(conversation)) return;
    this.#conversations = [...(this.#conversations ?? []), conversation];
    await this.#replica.write(this.#reserveEntry());
  }

  async markSent(): Promise<void> {
    if (this.#ended) return;
    this.#sent = true;
    this.#replica.add(this.#reserveEntry());
    while (!this.#ended) {
      try {
        return await this.#replica.sync();
      } catch {
        // The global timer, as in the rest of the ledger, so that a fake clock can drive it.
        await new Promise((resolve) => setTimeout(resolve, MARK_RETRY_MS));
      }
    }
  }

  settle(outcome: AttemptOutcome): Promise<void> {
    const { ok, estimated, failure, billing, model } = outcome;
    const inputTokens = wholeCount(outcome.inputTokens);
    const outputTokens = wholeCount(outcome.outputTokens);
    const at = this.#now();
    return this.#end((skew) => ({
      type: "attempt",
      ts: at + skew,
      ...this.#describe(skew),
      tokens: wholeCount(inputTokens + outputTokens),
      ok,
      estimated,
      rateLimited: failure === "quota" || failure === "rate_limit" || undefined,
      durationMs: wholeCount(outcome.durationMs),
      fallbacks: wholeCount(outcome.fallbacks),
      inputTokens,
      outputTokens,
      failure,
      billing,
      model: modelName(model),
    }));
  }

  release(): Promise<void> {
    const { id, agent } = this.#subject;
    const at = this.#now();
    return this.#end((skew) => ({ type: "release", ts: at + skew, agent, id }));
  }

  async #end(draft: Draft): Promise<void> {
    if (this.#ended) return;
    this.#ended = true;
    clearInterval(this.#renewal);
    this.#onEnd();
    await this.#replica.write(draft);
  }

  #reserveEntry(): Draft {
    return (skew) => {
      const ts = this.#now() + skew;
      return {
        type: "reserve",
        ts,
        ...this.#describe(skew),
        until: ts + LEASE_MS,
        sent: this.#sent,
      };
    };
  }

  #describe(skew: number): Subject & Pick<EntryOf<"reserve">, "startedAt" | "conversations"> {
    const startedAt = this.#startedAt + skew;
    return { ...this.#subject, startedAt, conversations: this.#conversations };
  }
}

/** A vendor's count as it can be stored: one NaN would otherwise void the whole entry. */
export function wholeCount(value: number): number {
  return Number.isFinite(value) ? Math.min(Math.max(0, Math.round(value)), MAX_COUNT) : 0;
}

/** A model's name, cut to a length that no real one passes. */
export function modelName(model: string | undefined): string | undefined {
  return model?.slice(0, 200);
}
