import { randomBytes } from "node:crypto";

import { messageOf, StitchworkError } from "../base/errors.ts";
import type { AgentUsage } from "./agent-usage.ts";
import { type Entry, FORMAT_VERSION, parseEntry } from "./entries.ts";
import { Fold } from "./fold.ts";
import { callStore, within } from "./store-call.ts";
import type { LedgerStore } from "./store.ts";

const DAY = 86_400_000;
const RETENTION_MS = 35 * DAY;
/** A checkpoint is due after this much of the log, or as much as the last checkpoint was long. */
const CHECKPOINT_BYTES = 200_000;
/** At the close it is due sooner, since a short command would read that much again at every start. */
const SHARE_AT_CLOSE = 0.1;
const RETRY_MS = 1000;
/** How long a turn waits for a write before it goes on without it. */
const WRITE_WAIT_MS = 500;
const CLOCK_CHECK_MS = 60_000;
/** Clocks that are closer than this are taken to agree. */
const CLOCK_TOLERANCE_MS = 1000;

/** Makes an entry, given what to add to this machine's times to get the store's. */
export type Draft = (skew: number) => Entry;

/** This process's copy of the log: it follows the store, and keeps writes until they have landed. */
export class Replica {
  readonly writer = randomBytes(9).toString("base64url");
  /** The store's clock minus this machine's. */
  skew = 0;
  /** Whether the latest exchange with the store failed. */
  failing = false;
  /** Called with each of this process's own entries, just before it takes effect. */
  beforeOwnEntry: (entry: Entry) => void = () => {};

  readonly #store: LedgerStore;
  readonly #windowMs: number;
  readonly #localNow: () => number;
  readonly #checkpointName: string;
  readonly #outbox: { readonly draft: Draft; readonly seq: number }[] = [];
  #fold: Fold | undefined;
  #seq = 0;
  #isClosed = false;
  #running: Promise<void> | undefined;
  #queued: Promise<void> | undefined;
  #retry: NodeJS.Timeout | undefined;
  #clockCheckedAt = -Infinity;
  #readAt = -Infinity;
  #checkpointBytes = 0;
  #unsaved = { bytes: 0, since: Infinity };

  constructor(store: LedgerStore, windowMs: number, now: () => number) {
    this.#store = store;
    this.#windowMs = windowMs;
    this.#localNow = now;
    this.#checkpointName = `v${FORMAT_VERSION}-${windowMs / 60_000}m`;
  }

  /** Whether any entry is waiting to be written. */
  get hasBacklog(): boolean {
    return this.#outbox.length > 0;
  }

  /** What to tell the user about unreadable lines in the window, as of the latest exchange. */
  get damage(): string | undefined {
    return this.#fold?.damage.describe(this.now() - this.#windowMs);
  }

  /** The time by the store's clock. */
  now(): number {
    return this.#localNow() + this.skew;
  }

  /** An agent's usage as of the latest exchange. */
  usageOf(agent: string): AgentUsage {
    return (this.#fold ?? new Fold(this.#windowMs)).usageOf(agent, this.now());
  }

  /** Queues an entry for the next exchange. */
  add(draft: Draft): void {
    this.#outbox.push({ draft, seq: ++this.#seq });
  }

  /** Writes an entry. It never rejects or waits long, and a failed write is tried again later. */
  write(draft: Draft): Promise<void> {
    this.add(draft);
    return this.trySync();
  }

  /** Like {@link sync}, but it never rejects or waits long. */
  async trySync(): Promise<void> {
    const done = this.sync().catch(() => {});
    if (!this.failing) await within(WRITE_WAIT_MS, done, () => {});
  }

  /** Writes what is queued and reads to the end of the log. Callers at one time share an exchange. */
  sync(): Promise<void> {
    if (!this.#running) {
      this.#running = this.#exchange().finally(() => (this.#running = undefined));
      return this.#running;
    }
    this.#queued ??= this.#running
      .finally(() => (this.#queued = undefined))
      .then(() => this.sync());
    return this.#queued;
  }

  async close(): Promise<void> {
    try {
      while (this.#queued ?? this.#running) await (this.#queued ?? this.#running)?.catch(() => {});
      if (this.hasBacklog) await this.sync();
      if (this.#fold && !this.failing) await this.#tidy(this.#fold, SHARE_AT_CLOSE);
    } catch (error) {
      const lost = describeLoss(this.#outbox.splice(0).map(({ draft }) => draft(0)));
      if (lost) throw new StitchworkError("LEDGER_UNAVAILABLE", `${lost} ${messageOf(error)}`);
    } finally {
      this.#isClosed = true;
      clearTimeout(this.#retry);
      await callStore(() => this.#store.close?.());
    }
  }

  async #exchange(): Promise<void> {
    if (this.#isClosed) throw closedLedger();
    try {
      await this.#checkClock();
      // Reading comes first, so that a ledger in a newer format is refused untouched.
      if (this.hasBacklog && (!this.#fold || this.failing)) await this.#read();
      await this.#flush();
      await this.#read();
      this.failing = false;
    } catch (error) {
      this.failing = true;
      clearTimeout(this.#retry);
      if (this.hasBacklog) {
        this.#retry = setTimeout(() => void this.trySync(), RETRY_MS).unref();
      }
      throw error;
    }
  }

  async #checkClock(): Promise<void> {
    if (!this.#store.now) return;
    const asked = this.#localNow();
    if (Math.abs(asked - this.#clockCheckedAt) < CLOCK_CHECK_MS) return;
    const storeTime = await callStore(() => this.#store.now!());
    this.#clockCheckedAt = this.#localNow();
    // The store read its clock at some moment of the call, so a slow answer proves less.
    const doubt = (this.#clockCheckedAt - asked) / 2;
    const skew = Math.round(storeTime - asked - doubt);
    if (Math.abs(skew - this.skew) > CLOCK_TOLERANCE_MS + doubt) this.skew = skew;
  }

  async #flush(): Promise<void> {
    while (this.hasBacklog) {
      const lines = this.#outbox
        .slice(0, 100)
        .map(({ draft, seq }) =>
          JSON.stringify({ v: FORMAT_VERSION, ...draft(this.skew), writer: this.writer, seq }),
        );
      await callStore(() => this.#store.append(lines));
      this.#outbox.splice(0, lines.length);
    }
  }

  async #read(): Promise<void> {
    // A clock that ran ahead has moved the window past use that still counts.
    if (this.now() < this.#readAt - CLOCK_CHECK_MS) this.#fold = undefined;
    this.#readAt = this.now();
    let fold = (this.#fold ??= await this.#loadCheckpoint());
    for (let more = true; more;) {
      const page = await callStore(() => this.#store.read(fold.cursor));
      if (!page) {
        if (fold.cursor === undefined) break;
        fold = this.#fold = new Fold(this.#windowMs);
        continue;
      }
      const now = this.now();
      // All are parsed first, so that a newer format leaves the fold as it was.
      for (const [index, entry] of page.lines.map(parseEntry).entries()) {
        if (!entry) {
          fold.damage.add(page.lines[index] ?? "");
          continue;
        }
        if (entry.writer === this.writer) this.beforeOwnEntry(entry);
        fold.apply(entry, now);
        this.#unsaved.since = Math.min(this.#unsaved.since, entry.ts);
      }
      for (const line of page.lines) this.#unsaved.bytes += line.length;
      fold.cursor = page.cursor;
      more = page.more;
    }
    await this.#tidy(fold);
  }

  async #loadCheckpoint(): Promise<Fold> {
    const text = await callStore(() => this.#store.loadCheckpoint?.(this.#checkpointName));
    this.#checkpointBytes = text?.length ?? 0;
    return Fold.restore(this.#windowMs, text, this.now());
  }

  /** Saves a checkpoint and prunes, now and then. Neither is needed for a right answer. */
  async #tidy(fold: Fold, share = 1): Promise<void> {
    const { bytes, since } = this.#unsaved;
    const now = this.now();
    const dueBytes = share * Math.max(CHECKPOINT_BYTES, this.#checkpointBytes);
    if (bytes < dueBytes && now - since < DAY) return;
    const text = fold.compact(now);
    this.#checkpointBytes = text.length;
    this.#unsaved = { bytes: 0, since: Infinity };
    await callStore(async () => {
      await this.#store.saveCheckpoint?.(this.#checkpointName, text);
      await this.#store.prune?.(Math.max(RETENTION_MS, this.#windowMs));
    }).catch(() => {});
  }
}

export function closedLedger(): StitchworkError {
  return new StitchworkError("LEDGER_UNAVAILABLE", "This ledger is closed. Make a new one.");
}

/** Reservations lapse and imports are read again, so only the other entries are a loss. */
function describeLoss(entries: readonly Entry[]): string | undefined {
  const lost = entries.flatMap((entry) => {
    if (entry.type === "attempt") return `an attempt of ${entry.agent} (${entry.tokens} tokens)`;
    const matters = entry.type === "hold" || entry.type === "reading";
    return matters ? `a ${entry.type} of ${entry.agent}` : [];
  });
  if (lost.length === 0) return undefined;
  const rest = lost.length > 5 ? ` and ${lost.length - 5} more` : "";
  return `Not saved in the ledger: ${lost.slice(0, 5).join(", ")}${rest}.`;
}
