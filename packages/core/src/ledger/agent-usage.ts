import { billingOf } from "../model/quota.ts";
import type { Entry, EntryOf } from "./entries.ts";
import { digest, localAccount } from "./identity.ts";
import { Logins, type Payer, type SavedLogins } from "./logins.ts";
import { OutsideUsage, type SavedOutsideUsage } from "./outside-usage.ts";
import { type Bucket, Tally } from "./tally.ts";
import { addHold, addReading, clearLimits, noteStart, noteSuccess } from "./vendor-limits.ts";

/** The cooldown after a bare `rateLimited` line, which has no hold of its own. */
const BARE_COOLDOWN_MS = 15 * 60_000;

interface Position {
  readonly position: number;
  readonly at: number;
}

type Running = EntryOf<"reserve"> & { readonly lapsed?: boolean };

export interface SavedUsage {
  readonly buckets: readonly Bucket[];
  readonly outside: SavedOutsideUsage;
  readonly running: [string, Running][];
  readonly logins: SavedLogins;
  readonly hadPlan: boolean;
  readonly positions: [string, Position][];
}

/** What the log's entries for one agent add up to. */
export class AgentUsage {
  readonly tally: Tally;
  readonly outside: OutsideUsage;
  readonly logins: Logins;
  readonly windowMs: number;
  hadPlan: boolean;
  readonly #running: Map<string, Running>;

  readonly #positions: Map<string, Position>;
  #floor = -Infinity;

  constructor(windowMs: number, saved?: SavedUsage) {
    this.windowMs = windowMs;
    this.tally = new Tally(windowMs, saved?.buckets);
    this.outside = new OutsideUsage(this.tally, saved?.outside);
    this.#running = new Map(saved?.running);
    this.logins = new Logins(saved?.logins);
    this.hadPlan = saved?.hadPlan ?? false;
    this.#positions = new Map(saved?.positions);
  }

  /** What counts against each limit. Running attempts count as requests. */
  get used(): { readonly tokens: number; readonly requests: number } {
    return { tokens: this.tally.tokens, requests: this.tally.requests + this.#running.size };
  }

  /** The attempts under way on one login. A dead process's request counts, but is not under way. */
  runningOn(payer: Payer): number {
    const key = this.logins.keyOf(payer);
    const live = this.#running.values().filter(({ lapsed }) => !lapsed);
    return live.filter((entry) => this.logins.keyOf(entry) === key).toArray().length;
  }

  positionOf(source: string): number {
    return this.#positions.get(source)?.position ?? 0;
  }

  /** Moves the window, and frees the reservations that were not renewed. */
  advance(now: number): this {
    this.#floor = now - this.windowMs;
    this.tally.dropUpTo(this.#floor);
    for (const entry of this.#running.values()) {
      if (entry.until > now) continue;
      this.#free(entry.id);
      // A request that was sent stays for its window. Under its id, a late ending replaces it.
      const until = entry.ts + this.windowMs;
      if (entry.sent && until > now) {
        this.#running.set(entry.id, { ...entry, until, conversations: undefined, lapsed: true });
      }
    }
    return this;
  }

  apply(entry: Entry): void {
    switch (entry.type) {
      case "reserve":
        this.#running.set(entry.id, entry);
        noteStart(this.logins.open(entry), entry.requestedModel, entry.startedAt);
        for (const conversation of entry.conversations ?? []) {
          this.outside.claim(conversation, entry.id, [entry.startedAt, null]);
        }
        return;
      case "release":
        return this.#free(entry.id);
      case "attempt":
        return this.#settle(entry);
      case "hold":
        return addHold(this.logins.open(entry), entry);
      case "reading": {
        const known = this.logins.open(entry);
        this.hadPlan ||= entry.plan ?? billingOf(entry) === "subscription";
        if (entry.asked) known.askedAt = entry.ts;
        return entry.plan ? undefined : addReading(known, entry, entry.ts);
      }
      case "clear":
        return clearLimits(this.logins.open(entry), entry.ts);
      case "import":
        return this.#import(entry);
    }
  }

  /** Forgets what can no longer matter, and returns the rest. */
  compact(): SavedUsage {
    for (const [source, { at }] of this.#positions) {
      if (at <= this.#floor) this.#positions.delete(source);
    }

    return {
      buckets: this.tally.buckets,
      outside: this.outside.compact(this.#floor),
      running: [...this.#running],
      logins: this.logins.compact(this.#floor),
      hadPlan: this.hadPlan,
      positions: [...this.#positions],
    };
  }

  /** An attempt that never settles reports no tokens, so its local records count after all. */
  #free(id: string): void {
    for (const conversation of this.#running.get(id)?.conversations ?? []) {
      this.outside.claim(conversation, id);
    }
    this.#running.delete(id);
  }

  #settle(entry: EntryOf<"attempt">): void {
    const { id, ts, agent, startedAt = ts } = entry;
    this.tally.add([ts, 1, entry.tokens, 0]);
    const { account = digest(localAccount()), login } = entry;
    const known = this.logins.open({ account, login });
    this.hadPlan ||= entry.billing === "subscription";
    if (entry.ok) known.heardAt ??= ts;
    if (entry.requestedModel === undefined) {
      known.defaultModel = entry.model ?? known.defaultModel;
    }
    if (entry.billing === "overage") known.overage = true;
    else if (entry.ok) noteSuccess(known, entry.requestedModel, startedAt);

    if (id === undefined) {
      if (!entry.rateLimited) return;
      const until = ts + BARE_COOLDOWN_MS;
      return addHold(known, { ts, agent, kind: "rate_limit", until, bindsDefault: true });
    }
    this.#running.delete(id);
    for (const conversation of entry.conversations ?? []) {
      this.outside.claim(conversation, id, [startedAt, ts]);
    }
  }

  #import({ ts, source, position, windowMs, records }: EntryOf<"import">): void {
    if (ts <= this.#floor) return;
    for (const record of records) this.outside.add(record);
    // An importer with a shorter window has skipped records that this one needs.
    if (position !== undefined && windowMs >= this.windowMs) {
      this.#positions.set(source, { position, at: ts });
    }
  }
}
