import { closeSync, existsSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import type { DatabaseSync } from "node:sqlite";
import { pathToFileURL } from "node:url";

import { type ErrorCode, messageOf, StitchworkError } from "./errors.ts";

const BUSY_TIMEOUT_MS = 5000;
const SQLITE_BUSY = 5;
const SQLITE_CORRUPT = 11;
const SQLITE_NOTADB = 26;

/** How to open one of Stitchwork's databases. */
export interface DatabaseOptions {
  /** The statements that set up an empty database in format 1. */
  readonly schema: string;
  /** The statements that take it to format 2, then to 3, and so on. */
  readonly migrations?: readonly string[];
  /** Runs before a database of an older format is changed. It may throw. */
  readonly beforeMigration?: () => void;
  /** The tables that `schema` makes. A database that lacks one is somebody else's. */
  readonly tables: readonly string[];
  readonly readOnly?: boolean;
  /** The code of the error for a file that cannot be used. */
  readonly errorCode: ErrorCode;
}

/** Loads `node:sqlite` without the warning that Node 22 prints for it. */
export function loadSqlite(): typeof import("node:sqlite") {
  // oxlint-disable-next-line typescript/unbound-method -- put back as it was, and applied to process
  const { emitWarning } = process;
  process.emitWarning = (warning: string | Error, ...rest: unknown[]) => {
    if (messageOf(warning).startsWith("SQLite is an experimental")) return;
    Reflect.apply(emitWarning, process, [warning, ...rest]);
  };
  try {
    return process.getBuiltinModule("node:sqlite");
  } finally {
    process.emitWarning = emitWarning;
  }
}

/** Lends another program's database, and leaves no file beside it. */
export function readDatabase<Result>(
  path: string,
  read: (database: DatabaseSync) => Result,
): Result {
  // With no log, nobody has it open, and even a reader would make one.
  const address = pathToFileURL(path);
  if (!existsSync(`${path}-wal`)) address.search = "immutable=1";
  const database = new (loadSqlite().DatabaseSync)(address, {
    readOnly: true,
    timeout: BUSY_TIMEOUT_MS,
  });
  try {
    return read(database);
  } finally {
    database.close();
  }
}

/** Opens a private database that several processes share, creating it if need be. */
export function openDatabase(path: string, options: DatabaseOptions): DatabaseSync {
  const { schema, migrations = [], tables, readOnly = false, errorCode } = options;
  const steps = [schema, ...migrations];
  const version = steps.length;
  let database: DatabaseSync | undefined;
  try {
    if (!readOnly && path !== ":memory:") createPrivateFile(path);
    database = new (loadSqlite().DatabaseSync)(path, { readOnly, timeout: BUSY_TIMEOUT_MS });
    const found = checkVersion(database, path, version);
    requireOwn(database, path, tables, errorCode);
    if (readOnly) return database;

    enableWal(database);
    database.exec("PRAGMA synchronous = NORMAL");
    if (found < version) {
      if (found > 0) options.beforeMigration?.();
      database.exec("BEGIN IMMEDIATE");
      // Another process may have set it up while this one waited for the lock.
      const due = steps.slice(checkVersion(database, path, version));
      database.exec(`${due.join(";")}; PRAGMA user_version = ${version}`);
      database.exec("COMMIT");
    }
    return database;
  } catch (error) {
    database?.close();
    throw databaseError(path, errorCode, error);
  }
}

/** Turns a failure of the database at `path` into an error that names it and the next step. */
export function databaseError(path: string, code: ErrorCode, cause: unknown): StitchworkError {
  if (StitchworkError.is(cause)) return cause;
  const result = resultCode(cause);
  let advice = "Check that its folder is writable and that the disk has room.";
  if (result === SQLITE_BUSY) advice = "Another process is holding it: try again.";
  if (result === SQLITE_CORRUPT || result === SQLITE_NOTADB) {
    advice = "Restore it from a backup, or move it away to start an empty one.";
  }
  const message = `Cannot use ${path}: ${messageOf(cause)}. ${advice}`;
  return new StitchworkError(code, message, { cause, retryable: result === SQLITE_BUSY });
}

function createPrivateFile(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    // Never open a file that exists: closing it would drop this process's SQLite locks on it.
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}

function checkVersion(database: DatabaseSync, path: string, known: number): number {
  const found = Number(database.prepare("PRAGMA user_version").get()?.user_version);
  if (found <= known) return found;
  throw new StitchworkError(
    "FORMAT_TOO_NEW",
    `${path} has format ${found}, and this Stitchwork reads up to ${known}. Upgrade Stitchwork.`,
  );
}

/** Setting up another program's database would change its mode, its version and its tables. */
function requireOwn(
  database: DatabaseSync,
  path: string,
  tables: readonly string[],
  code: ErrorCode,
): void {
  const rows = database.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").all();
  const found = new Set(rows.map(({ name }) => name));
  if (found.size === 0 || tables.every((name) => found.has(name))) return;
  const message = `${path} is a database with other data in it, so it was left alone. Give another path.`;
  throw new StitchworkError(code, message);
}

/** SQLite does not apply the busy timeout to this switch, so racing first opens must retry. */
function enableWal(database: DatabaseSync): void {
  const deadline = performance.now() + BUSY_TIMEOUT_MS;
  for (;;) {
    try {
      database.exec("PRAGMA journal_mode = WAL");
      return;
    } catch (error) {
      if (resultCode(error) !== SQLITE_BUSY || performance.now() > deadline) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    }
  }
}

function resultCode(error: unknown): number {
  return ((error as { errcode?: number } | undefined)?.errcode ?? 0) & 0xff;
}
