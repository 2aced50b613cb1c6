import { AgentUsage, type SavedUsage } from "./agent-usage.ts";
import { type CorruptLine, CorruptLines } from "./corrupt-lines.ts";
import type { Entry } from "./entries.ts";

/** How long after its last entry a writer's repeated entries are still recognised, at least. */
const WRITER_MEMORY_MS = 3_600_000;

/** Rises whenever the fold comes to keep something new. */
const REVISION = 3;

type LastWrite = [seq: number, at: number];

interface Checkpoint {
  readonly revision: number;
  readonly savedAt: number;
  readonly cursor: string | undefined;
  readonly agents: [string, SavedUsage][];
  readonly writers: [string, LastWrite][];
  readonly damage: CorruptLine[];
}

/** The state of a ledger after the entries up to `cursor`. */
export class Fold {
  cursor: string | undefined;
  readonly damage: CorruptLines;
  readonly #windowMs: number;
  readonly #agents = new Map<string, AgentUsage>();
  readonly #writers: Map<string, LastWrite>;

  constructor(windowMs: number, saved?: Checkpoint) {
    this.#windowMs = windowMs;
    this.cursor = saved?.cursor;
    this.damage = new CorruptLines(saved?.damage);
    this.#writers = new Map(saved?.writers);
    for (const [agent, usage] of saved?.agents ?? []) {
      this.#agents.set(agent, new AgentUsage(windowMs, usage));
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

  /** An agent's usage as of `now`. */
  usageOf(agent: string, now: number): AgentUsage {
    const usage = this.#agents.get(agent) ?? new AgentUsage(this.#windowMs);
    this.#agents.set(agent, usage);
    return usage.advance(now);
  }

  /** Takes in an entry, unless it is a second copy. A writer's entries first land in order. */
  apply(entry: Entry, now: number): void {
    const { writer, seq } = entry;
    this.damage.dateBy(entry.ts);
    if (writer !== undefined && seq !== undefined) {
      if (seq <= (this.#writers.get(writer)?.[0] ?? 0)) return;
      this.#writers.set(writer, [seq, entry.ts]);
    }
    this.usageOf(entry.agent, now).apply(entry);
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
      agents: [...this.#agents].map(([agent, usage]) => [agent, usage.advance(now).compact()]),
      writers: [...this.#writers],
      damage: this.damage.after(now - this.#windowMs),
    };
    return JSON.stringify(checkpoint);
  }
}
