import { StitchworkError } from "../base/errors.ts";
import type {
  AttemptRecord,
  Hold,
  QuotaReading,
  QuotaSnapshot,
  UsageHistory,
  UsageOptions,
  UsageReport,
} from "../model/quota.ts";
import { attemptRecordSchema } from "../model/schemas/quota.ts";
import { attemptsIn, type Entry, parseEntry } from "./entries.ts";
import { importUsage, type UsageReader } from "./import-usage.ts";
import { memoryStore } from "./memory-store.ts";
import { closedLedger, Replica } from "./replica.ts";
import { hasRoom, type LedgerAgent, payerOf, seriesOf, snapshotOf } from "./report.ts";
import { Lease, modelName, type Reservation } from "./reservation.ts";
import { callStore } from "./store-call.ts";
import type { LedgerStore } from "./store.ts";
import { usageReport } from "./usage-report.ts";
import { isNews, repeats } from "./vendor-limits.ts";

/** Options of a {@link Ledger}. */
export interface LedgerOptions {
  /** The default is {@link memoryStore}. */
  readonly store?: LedgerStore;
  /** The length of the rolling window of the configured limits. The default is 300. */
  readonly windowMinutes?: number;
  /** The clock, in epoch milliseconds. */
  readonly now?: () => number;
}

/** Counts what agents use, and remembers what their vendors have said, for all who share a store. */
export class Ledger {
  readonly windowMinutes: number;
  readonly #store: LedgerStore;
  readonly #now: () => number;
  readonly #replica: Replica;
  readonly #leases = new Map<string, Lease>();
  /** For each reservation on its way through the log, what to do when its place is reached. */
  readonly #judges = new Map<string, () => void>();
  #reservations = 0;
  #closing: Promise<void> | undefined;

  constructor(options: LedgerOptions = {}) {
    const { store = memoryStore(), windowMinutes = 300, now = () => Date.now() } = options;
    requireThat(windowMinutes > 0 && windowMinutes < Infinity, "windowMinutes must be above 0.");
    this.windowMinutes = windowMinutes;
    this.#store = store;
    this.#now = now;
    this.#replica = new Replica(store, windowMinutes * 60_000, now);
    this.#replica.beforeOwnEntry = (entry) => {
      if (entry.type === "reserve") this.#judges.get(entry.id)?.();
    };
  }

  /** Why the latest counts may be too low, such as a line that was damaged by hand. */
  get warnings(): string[] {
    const { damage } = this.#replica;
    return damage ? [damage] : [];
  }

  /** Each agent's quota now, with what other processes have written. */
  async snapshots(agents: readonly LedgerAgent[]): Promise<QuotaSnapshot[]> {
    const replica = await this.#synced();
    const now = replica.now();
    return agents.map((agent) =>
      snapshotOf(replica.usageOf(agent.agent), agent, now, replica.skew),
    );
  }

  /**
   * Takes one request of the agent's configured limits, or resolves to undefined if one is used up.
   * Holds and vendor windows are the caller's business: `admits` sees the quota as it is at the
   * reservation's place in the log, so that of several processes only those that fit get in.
   */
  async reserve(
    agent: LedgerAgent,
    admits?: (quota: QuotaSnapshot) => boolean,
  ): Promise<Reservation | undefined> {
    const replica = this.#replica;
    const fits = (): boolean => {
      const usage = replica.usageOf(agent.agent);
      return (
        hasRoom(usage, agent) &&
        (admits?.(snapshotOf(usage, agent, replica.now(), replica.skew)) ?? true)
      );
    };
    // A loser counts until its release lands, and may have kept others out meanwhile. So it looks
    // again afterwards: the last one to leave finds any room that is left.
    for (await this.#synced(); fits(); await this.#synced()) {
      const reservation = await this.#compete(agent, fits);
      if (reservation) return reservation;
    }
    return undefined;
  }

  /** Keeps requests away from an agent, or from the models whose name contains `model`. With `metAt`, the
   * limit is an earlier one, which counts only if nothing has disproved it since. */
  async hold(
    agent: LedgerAgent,
    hold: Pick<Hold, "kind" | "until" | "model">,
    metAt?: number,
  ): Promise<void> {
    if (this.#closing) return;
    const at = metAt ?? this.#now();
    if (metAt !== undefined) {
      const replica = await this.#synced();
      const known = replica.usageOf(agent.agent).logins.read(payerOf(agent));
      if (
        hold.until <= this.#now() ||
        !isNews(known, { ...hold, model: modelName(hold.model) }, at + replica.skew)
      ) {
        return;
      }
    }
    await this.#replica.write((skew) => ({
      type: "hold",
      ts: at + skew,
      agent: agent.agent,
      ...payerOf(agent),
      kind: hold.kind,
      until: hold.until + skew,
      model: modelName(hold.model),
      bindsDefault: agent.model === undefined,
    }));
  }

  /** Records what the vendor reports. A reading with room ends the quota holds that it covers. */
  async observe(agent: LedgerAgent, { windows, overage, billing }: QuotaReading): Promise<void> {
    if (this.#closing) return;
    const replica = this.#replica;
    const at = this.#now();
    const payer = payerOf(agent);
    const reading = {
      windows: windows
        .filter(({ usedFraction }) => Number.isFinite(usedFraction))
        .map(({ name, usedFraction, resetsAt, durationMs, model }) => ({
          name,
          usedFraction,
          resetsAt,
          durationMs,
          model,
        })),
      overage,
      billing,
    };
    const isOldNews = (): boolean =>
      !replica.hasBacklog &&
      repeats(replica.usageOf(agent.agent).logins.read(payer), reading, at + replica.skew);
    if (isOldNews()) {
      // Another process may have written a hold that this reading ends.
      await replica.trySync();
      if (this.#closing || isOldNews()) return;
    }
    await replica.write((skew) => ({
      type: "reading",
      ts: at + skew,
      agent: agent.agent,
      ...payer,
      ...reading,
    }));
  }

  /** Remembers that the agent is on a plan, so that a lapsed login is never taken for having none. */
  async notePlan(agent: LedgerAgent, { asked }: { asked?: boolean } = {}): Promise<void> {
    if (this.#closing) return;
    const entry = { type: "reading", agent: agent.agent, ...payerOf(agent), plan: true } as const;
    await this.#replica.write((skew) => ({ ...entry, asked, ts: this.#now() + skew, windows: [] }));
  }

  /** Ends the agents' holds and forgets their spent vendor windows. Counted use stays. */
  async clear(agents: readonly LedgerAgent[]): Promise<void> {
    const replica = await this.#synced();
    const ts = replica.now();
    for (const agent of agents) {
      replica.add(() => ({ type: "clear", ts, agent: agent.agent, ...payerOf(agent) }));
    }
    await replica.sync();
  }

  /** Counts the use in an agent's local records that is new and not the gateway's own. */
  async importUsage(agent: LedgerAgent, read: UsageReader): Promise<void> {
    this.#requireOpen();
    await importUsage(this.#replica, agent.agent, read);
  }

  /** The latest attempts of every process, newest first: 20 unless `limit` says otherwise. */
  async attempts(query: { limit?: number; since?: number } = {}): Promise<AttemptRecord[]> {
    const { limit = 20, since = -Infinity } = query;
    requireThat(limit >= 0, "limit must be 0 or more.");
    const { entries, skew } = await this.#latest(since, limit);
    return attemptsIn(entries, since + skew)
      .reverse()
      .sort((a, b) => b.ts - a.ts)
      .slice(0, limit)
      .map((entry) => attemptRecordSchema.parse({ ...entry, ts: entry.ts - skew }));
  }

  /** Adds up the attempts since a time, and the use that these readers find outside them. */
  async usage(
    options: Required<UsageOptions>,
    readers: ReadonlyMap<string, UsageReader>,
  ): Promise<UsageReport> {
    const { entries, skew } = await this.#latest(options.since, Infinity);
    return usageReport({ ...options, entries, skew }, readers);
  }

  /** The agents' tokens over the rolling window, in `buckets` equal parts. */
  async history(
    agents: readonly LedgerAgent[],
    options: { buckets: number },
  ): Promise<UsageHistory> {
    const { buckets } = options;
    const isValid = Number.isInteger(buckets) && buckets >= 1 && buckets <= 10_000;
    requireThat(isValid, "buckets must be a whole number from 1 to 10000.");
    const replica = await this.#synced();
    const now = replica.now();
    const windowMs = this.windowMinutes * 60_000;
    return {
      from: now - replica.skew - windowMs,
      bucketMs: windowMs / buckets,
      agents: agents.map(({ agent }) => ({
        agent,
        ...seriesOf(replica.usageOf(agent), buckets, now),
      })),
    };
  }

  /** Releases open reservations, writes what is waiting and closes the store. It rejects on a loss. */
  close(): Promise<void> {
    for (const lease of this.#leases.values()) void lease.release();
    this.#closing ??= this.#replica.close();
    return this.#closing;
  }

  /** The end of the log, back to a time or as far as it takes to hold so many attempts. */
  async #latest(since: number, attempts: number): Promise<{ entries: Entry[]; skew: number }> {
    const { skew } = await this.#synced();
    for (let count = Math.ceil(Math.min(attempts, 1000)) * 4 + 16; ; count *= 4) {
      const lines = (await callStore(() => this.#store.tail(count))).slice(-count);
      const entries = lines.flatMap((line) => parseEntry(line) ?? []);
      const reachesBack =
        entries.length > 0 && entries.slice(0, 16).every(({ ts }) => ts - skew < since);
      if (
        reachesBack ||
        lines.length < count ||
        attemptsIn(entries, since + skew).length >= attempts
      ) {
        return { entries, skew };
      }
    }
  }

  /** Appends a reservation, and keeps it if the entries before it leave room. */
  async #compete(agent: LedgerAgent, fits: () => boolean): Promise<Reservation | undefined> {
    this.#requireOpen();
    const replica = this.#replica;
    const id = `${replica.writer}.${++this.#reservations}`;
    const requestedModel = modelName(agent.model);
    const subject = { agent: agent.agent, id, ...payerOf(agent), requestedModel };
    let admitted: boolean | undefined;
    this.#judges.set(id, () => (admitted ??= fits()));
    const lease = new Lease(replica, subject, this.#now, () => this.#leases.delete(id));
    this.#leases.set(id, lease);
    try {
      await replica.sync();
    } catch (error) {
      void lease.release();
      throw error;
    } finally {
      this.#judges.delete(id);
    }
    if (admitted) return lease;
    await lease.release();
    if (admitted === false) return undefined;
    const message =
      "The ledger's store did not give back an entry that was just written. Try again.";
    throw new StitchworkError("LEDGER_UNAVAILABLE", message, { retryable: true });
  }

  async #synced(): Promise<Replica> {
    this.#requireOpen();
    await this.#replica.sync();
    return this.#replica;
  }

  #requireOpen(): void {
    if (this.#closing) throw closedLedger();
  }
}

function requireThat(condition: boolean, message: string): void {
  if (!condition) throw new StitchworkError("INVALID_ARGUMENT", message);
}
