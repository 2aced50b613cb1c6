import { AgentBook, type SavedBook } from "./agent-book.ts";
import { Damage, type DamagedLine } from "./damage.ts";
import type { Entry } from "./entries.ts";

/** How long after its last entry a writer's repeated entries are still recognised, at least. */
const WRITER_MEMORY_MS = 3_600_000;

/** Rises whenever the fold comes to keep something new. */
const REVISION = 2;

type LastWrite = [seq: number, at: number];

interface Checkpoint {
  readonly revision: number;
  readonly savedAt: number;
  readonly cursor: string | undefined;
  readonly books: [string, SavedBook][];
  readonly writers: [string, LastWrite][];
  readonly damage: DamagedLine[];
}

/** The state of a ledger after the entries up to `cursor`. */
export class Fold {
  cursor: string | undefined;
  readonly damage: Damage;
  readonly #windowMs: number;
  readonly #books = new Map<string, AgentBook>();
  readonly #writers: Map<string, LastWrite>;

  constructor(windowMs: number, saved?: Checkpoint) {
    this.#windowMs = windowMs;
    this.cursor = saved?.cursor;
    this.damage = new Damage(saved?.damage);
    this.#writers = new Map(saved?.writers);
    for (const [agent, book] of saved?.books ?? []) {
      this.#books.set(agent, new AgentBook(windowMs, book));
    }
  }

  /** A checkpoint is only a cache. One that is damaged, outdated or from the future is ignored. */
  static restore(windowMs: number, checkpoint: string | undefined, now: number): Fold {
    try {
      const saved = JSON.parse(checkpoint ?? "null") as Checkpoint | null;
      const isUsable = saved?.revision === REVISION && saved.savedAt < now + 60_000;
      return new Fold(windowMs, isUsable ? saved : undefined);
    } catch {
      return new Fold(windowMs);
    }
  }

  /** An agent's book as of `now`. */
  book(agent: string, now: number): AgentBook {
    const book = this.#books.get(agent) ?? new AgentBook(this.#windowMs);
    this.#books.set(agent, book);
    return book.advance(now);
  }

  /** Takes in an entry, unless it is a second copy. A writer's entries first land in order. */
  apply(entry: Entry, now: number): void {
    const { writer, seq } = entry;
    this.damage.dateBy(entry.ts);
    if (writer !== undefined && seq !== undefined) {
      if (seq <= (this.#writers.get(writer)?.[0] ?? 0)) return;
      this.#writers.set(writer, [seq, entry.ts]);
    }
    this.book(entry.agent, now).apply(entry);
  }

  /** Forgets what can no longer matter, and returns the rest as a checkpoint. */
  compact(now: number): string {
    const floor = now - Math.max(this.#windowMs, WRITER_MEMORY_MS);
    for (const [writer, [, at]] of this.#writers) {
      if (at <= floor) this.#writers.delete(writer);
    }
    const checkpoint: Checkpoint = {
      revision: REVISION,
      savedAt: now,
      cursor: this.cursor,
      books: [...this.#books].map(([agent, book]) => [agent, book.advance(now).compact()]),
      writers: [...this.#writers],
      damage: this.damage.after(now - this.#windowMs),
    };
    return JSON.stringify(checkpoint);
  }
}
