import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { basename, join } from "node:path";

import { isLocked, lockJournal, writersFolder } from "../base/journal-lock.ts";
import type { JournalOptions } from "./journal.ts";

const DAY_MS = 86_400_000;

/**
 * Who writes a journal. Its keeper, such as a hub, holds the one lock beside it. Any number of
 * others each hold a lock of their own, and put their id on their sessions.
 */
export class Writers {
  /** Null for the keeper, and undefined for an onlooker. */
  readonly self: string | null | undefined;
  readonly #path: string;
  #unlock: (() => void) | undefined;

  /** It throws `JOURNAL_IN_USE` for a second keeper. */
  constructor(path: string, { readOnly, shared }: JournalOptions) {
    this.#path = path;
    if (readOnly) return;
    this.self = shared ? randomUUID() : null;
    if (!shared) this.#unlock = lockJournal(path);
  }

  /** Takes this writer's lock, which must be held before its id is written anywhere. */
  enter(): void {
    if (!this.self || this.#unlock) return;
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    this.#unlock = lockJournal(this.#pathOf(this.self));
  }

  isAnotherAtWork(writer: string | null): boolean {
    return writer !== this.self && isLocked(this.#pathOf(writer));
  }

  /** The keeper's sessions wait for the next keeper. */
  isGone(writer: string | null): boolean {
    return writer !== null && writer !== this.self && !this.isAnotherAtWork(writer);
  }

  /** Removes the locks of writers that were killed. A new file may be about to be locked. */
  sweep(now: number): void {
    for (const name of existsSync(this.#folder) ? readdirSync(this.#folder) : []) {
      const file = join(this.#folder, name);
      const madeAt = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? now;
      if (now - madeAt > DAY_MS && this.isGone(basename(name, ".lock"))) {
        rmSync(file, { force: true });
      }
    }
  }

  leave(): void {
    this.#unlock?.();
    if (this.self) rmSync(`${this.#pathOf(this.self)}.lock`, { force: true });
  }

  get #folder(): string {
    return writersFolder(this.#path);
  }

  #pathOf(writer: string | null): string {
    return writer === null ? this.#path : join(this.#folder, encodeURIComponent(writer));
  }
}
