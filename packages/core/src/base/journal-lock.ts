import { existsSync } from "node:fs";

import { StitchworkError } from "./errors.ts";
import { loadSqlite } from "./sqlite.ts";

/** Long enough to outlast another process's look at the lock. */
const PATIENCE_MS = 100;
const SQLITE_BUSY = 5;

/**
 * Claims a journal for writing, and returns the function that lets go. The lock is an open
 * transaction on a file beside it, so the system frees it however this process ends.
 */
export function lockJournal(path: string): () => void {
  const lock = new (loadSqlite().DatabaseSync)(`${path}.lock`, { timeout: PATIENCE_MS });
  try {
    lock.exec("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
    return () => lock.close();
  } catch (cause) {
    lock.close();
    if (!isBusy(cause)) throw cause;
    const message = `Another gateway is writing ${path}. Close it, or give this one its own journal.`;
    throw new StitchworkError("JOURNAL_IN_USE", message, { cause, retryable: true });
  }
}

/** Whether a live gateway is writing the journal at this path. */
export function isJournalInUse(path: string): boolean {
  if (!existsSync(`${path}.lock`)) return false;
  const lock = new (loadSqlite().DatabaseSync)(`${path}.lock`, { readOnly: true });
  try {
    lock.exec("SELECT 1 FROM sqlite_schema");
    return false;
  } catch (error) {
    return isBusy(error);
  } finally {
    lock.close();
  }
}

function isBusy(error: unknown): boolean {
  return (error as { errcode?: number }).errcode === SQLITE_BUSY;
}
