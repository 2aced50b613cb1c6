import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import type { DatabaseSync } from "node:sqlite";

import { StitchworkError } from "./errors.ts";
import { loadSqlite } from "./sqlite.ts";

/** Long enough to outlast another process's look at the lock. */
const PATIENCE_MS = 100;
const SQLITE_BUSY = 5;

/**
 * Claims a path, and returns the function that lets go, or undefined if another has it. The lock is
 * an open transaction on a file beside it, so the system frees it however this process ends.
 */
export function tryLock(path: string): (() => void) | undefined {
  const lock = new (loadSqlite().DatabaseSync)(`${path}.lock`, { timeout: PATIENCE_MS });
  try {
    lock.exec("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
    return () => lock.close();
  } catch (cause) {
    lock.close();
    if (!isBusy(cause)) throw cause;
    return undefined;
  }
}

/** Claims a journal for writing, and returns the function that lets go. */
export function lockJournal(path: string): () => void {
  const unlock = tryLock(path);
  if (unlock) return unlock;
  throw journalInUse(path);
}

export function journalInUse(path: string): StitchworkError {
  const message = `Another gateway is writing ${path}. Close it, or give this one its own journal.`;
  return new StitchworkError("JOURNAL_IN_USE", message, { retryable: true });
}

/** Whether a live process holds the lock on this path. */
export function isLocked(path: string): boolean {
  if (!existsSync(`${path}.lock`)) return false;
  let lock: DatabaseSync | undefined;
  try {
    lock = new (loadSqlite().DatabaseSync)(`${path}.lock`, { readOnly: true });
    lock.exec("SELECT 1 FROM sqlite_schema");
    return false;
  } catch (error) {
    // A writer that leaves may have removed the file just now.
    if (!lock && existsSync(`${path}.lock`)) throw error;
    return isBusy(error);
  } finally {
    lock?.close();
  }
}

/** Where the gateways that share a journal keep their own locks. */
export function writersFolder(path: string): string {
  return join(`${path}.files`, "writers");
}

/** Whether a live gateway is writing the journal at this path with `shared`. */
export function hasSharedWriters(path: string): boolean {
  const folder = writersFolder(path);
  return (
    existsSync(folder) &&
    readdirSync(folder).some((name) => isLocked(join(folder, basename(name, ".lock"))))
  );
}

function isBusy(error: unknown): boolean {
  return (error as { errcode?: number }).errcode === SQLITE_BUSY;
}
