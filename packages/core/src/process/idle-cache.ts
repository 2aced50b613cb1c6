import { totalmem } from "node:os";

import * as z from "zod";

import { secondsSchema } from "../model/schemas/request.ts";

const DEFAULT_MAX = 16;

/** How agents are kept warm between turns. */
export interface WarmOptions {
  /**
   * How many unused processes and conversations are kept. The default is 16, not counting the
   * conversations of sessions while half of the machine's memory is free.
   */
  readonly max?: number;
  /** How long an unused one is kept. Default 300. */
  readonly idleSeconds?: number;
  /** False for a program that runs once: no conversation is then opened ahead of time. */
  readonly spares?: boolean;
}

export const warmOptionsSchema: z.ZodType<WarmOptions> = z.strictObject({
  max: z.int().min(0).optional(),
  idleSeconds: secondsSchema.or(z.literal(0)).optional(),
  spares: z.boolean().optional(),
});

interface Idle {
  readonly timer: NodeJS.Timeout;
  readonly discard: () => void;
  /** A session will probably be used again. A spare is only a guess. */
  readonly isSession: boolean;
}

/** Keeps unused things for a while, and discards the oldest when there are too many. */
export class IdleCache {
  readonly #max: number | undefined;
  readonly #idleMs: number;
  readonly #items = new Map<object, Idle>();

  constructor({ max, idleSeconds = 300 }: WarmOptions) {
    this.#max = max;
    this.#idleMs = idleSeconds * 1000;
  }

  put(item: object, discard: () => void, { isSession = false } = {}): void {
    this.take(item);
    const timer = setTimeout(() => this.#discard(item), this.#idleMs).unref();
    this.#items.set(item, { timer, discard, isSession });
    for (let surplus; (surplus = this.#oldestSurplus());) this.#discard(surplus);
  }

  /** Takes an item back into use, if it is here. */
  take(item: object): void {
    clearTimeout(this.#items.get(item)?.timer);
    this.#items.delete(item);
  }

  /** Forgets everything without discarding it. */
  clear(): void {
    for (const item of this.#items.keys()) this.take(item);
  }

  #oldestSurplus(): object | undefined {
    const max = this.#max ?? DEFAULT_MAX;
    if (this.#items.size <= max) return undefined;
    const keepsSessions = this.#max === undefined && isHalfOfMemoryFree();
    const counted = [...this.#items].filter(([, { isSession }]) => !(isSession && keepsSessions));
    return counted.length > max ? counted[0]?.[0] : undefined;
  }

  #discard(item: object): void {
    const entry = this.#items.get(item);
    this.take(item);
    entry?.discard();
  }
}

/** In a container, it is the container's memory that counts. */
function isHalfOfMemoryFree(): boolean {
  const total = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return process.availableMemory() > total / 2;
}
