import { mkdirSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import type { DatabaseSync, SQLInputValue, StatementSync } from "node:sqlite";

import { messageOf, StitchworkError } from "../base/errors.ts";
import { lockJournal } from "../base/journal-lock.ts";
import { openDatabase } from "../base/sqlite.ts";
import type { EventPage, GatewayEvent } from "../model/events.ts";
import type { SessionInfo, TurnInfo } from "../model/session.ts";
import {
  closedJournal,
  HOUR_MS,
  type Journal,
  type JournalChange,
  type JournalOptions,
  type JournalQuery,
  PAGE_LENGTH,
} from "./journal.ts";
import { memoryJournal } from "./memory-journal.ts";
import { restoreEvent, storeEvent } from "./stored-event.ts";
import { TextWriter } from "./text-file.ts";

const IS_LISTED = "info ->> 'isUnlisted' IS NULL";
const LIVE = "info ->> 'state' != 'destroyed'";

// `abridged` comes before `event`, because SQLite walks through a row to reach a column.
const SCHEMA = `
  CREATE TABLE sessions (id TEXT PRIMARY KEY, parent TEXT, updated INTEGER, info TEXT);
  CREATE INDEX sessions_by_parent ON sessions (parent);
  CREATE INDEX sessions_standing ON sessions (id) WHERE ${LIVE};
  CREATE TABLE turns (
    id TEXT PRIMARY KEY, session TEXT, ended INTEGER, key TEXT, digest TEXT, info TEXT
  );
  CREATE INDEX turns_by_session ON turns (session);
  CREATE INDEX turns_unfinished ON turns (ended) WHERE ended IS NULL;
  CREATE UNIQUE INDEX turns_by_key ON turns (key) WHERE key IS NOT NULL;
  CREATE TABLE events (
    cursor INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, turn TEXT, abridged TEXT, event TEXT
  );
  CREATE INDEX events_by_session ON events (session);
  CREATE INDEX events_by_turn ON events (turn);
`;

/** What takes each format to the next. Format 2 also keeps runs, and long texts in files. */
const MIGRATIONS = [`CREATE INDEX sessions_listed ON sessions (id) WHERE ${IS_LISTED}`];

const TEXT_FILE = "texts";
const TABLES = ["sessions", "turns", "events"];

const SUBTREE = `
  WITH RECURSIVE subtree (id) AS (
    SELECT ? UNION ALL SELECT sessions.id FROM sessions JOIN subtree ON parent = subtree.id
  ) SELECT id FROM subtree`;

/** One gateway writes it, and any number of processes may read it. */
class SqliteJournal implements Journal {
  readonly isDurable = true;
  readonly #path: string;
  readonly #database: DatabaseSync;
  readonly #unlock: (() => void) | undefined;
  readonly #retentionMs: number;
  readonly #statements = new Map<string, StatementSync>();
  readonly #unwritten: JournalChange[] = [];
  /** By turn, from its first message to its result. */
  readonly #writers = new Map<string, TextWriter>();
  #lastCursor: number;

  constructor(path: string, { readOnly = false, retentionDays = 30 }: JournalOptions = {}) {
    this.#path = path;
    this.#retentionMs = retentionDays * 24 * HOUR_MS;
    const errorCode = "JOURNAL_UNAVAILABLE";
    this.#database = openDatabase(path, {
      schema: SCHEMA,
      migrations: MIGRATIONS,
      tables: TABLES,
      readOnly,
      errorCode,
    });
    try {
      if (!readOnly) this.#unlock = lockJournal(path);
      this.#lastCursor = this.latestCursor();
    } catch (error) {
      this.#unlock?.();
      this.#database.close();
      throw error;
    }
  }

  latestCursor(): number {
    const sql = "SELECT seq AS value FROM sqlite_sequence WHERE name = 'events'";
    return this.#values<number>(sql)[0] ?? 0;
  }

  commit(change: JournalChange): void {
    this.#guard(() => this.#write(this.#numbered([change])));
  }

  record(changes: readonly JournalChange[]): void {
    this.#unwritten.push(...this.#numbered(changes));
    try {
      this.#flush();
    } catch {
      // The next commit or read reports it, if it still fails then.
    }
  }

  session(id: string): SessionInfo | undefined {
    return this.#records<SessionInfo>("SELECT info AS value FROM sessions WHERE id = ?", id)[0];
  }

  sessions(root?: string): SessionInfo[] {
    const select = "SELECT info AS value FROM sessions";
    if (root === undefined) return this.#records(`${select} WHERE ${IS_LISTED} ORDER BY rowid`);
    return this.#records(`${select} WHERE id IN (${SUBTREE}) ORDER BY rowid`, root);
  }

  liveSessions(): SessionInfo[] {
    const from = "FROM sessions INDEXED BY sessions_standing";
    return this.#records(`SELECT info AS value ${from} WHERE ${LIVE} ORDER BY rowid`);
  }

  findSessions(prefix: string, limit: number): SessionInfo[] {
    const sql = "SELECT info AS value FROM sessions WHERE id >= ? AND id < ? LIMIT ?";
    return this.#records(sql, prefix, `${prefix}\uffff`, limit);
  }

  turn(id: string): TurnInfo | undefined {
    return this.#records<TurnInfo>("SELECT info AS value FROM turns WHERE id = ?", id)[0];
  }

  turns(sessionId: string, limit: number): TurnInfo[] {
    const sql = "SELECT info AS value FROM turns WHERE session = ? ORDER BY rowid DESC LIMIT ?";
    return this.#records<TurnInfo>(sql, sessionId, limit).reverse();
  }

  unfinishedTurns(): { info: TurnInfo; hasKey: boolean }[] {
    const row =
      "json_object('info', json(info), 'hasKey', json(iif(key IS NULL, 'false', 'true')))";
    return this.#records(`SELECT ${row} AS value FROM turns WHERE ended IS NULL ORDER BY rowid`);
  }

  turnByKey(key: string): { id: string; digest: string } | undefined {
    const sql = "SELECT json_object('id', id, 'digest', digest) AS value FROM turns WHERE key = ?";
    return this.#records<{ id: string; digest: string }>(sql, key)[0];
  }

  turnEvent(turnId: string, which: "first" | "last"): GatewayEvent | undefined {
    const order = which === "first" ? "ASC" : "DESC";
    const sql = `SELECT session, event FROM events WHERE turn = ? ORDER BY cursor ${order} LIMIT 1`;
    return this.#guard(() => {
      const row = this.#prepare(sql).get(turnId);
      return row && this.#eventOf(row)[0];
    });
  }

  events(query: JournalQuery = {}): EventPage {
    const { last, limit = 100, before = Number.MAX_SAFE_INTEGER } = query;
    const column = query.abridged ? "coalesce(abridged, event) AS event" : "event";
    const [filter, ...ids] = filterOf(query);
    const from = `FROM events WHERE ${filter} AND cursor > ? AND cursor < ? ORDER BY cursor`;
    let cursor = query.after ?? 0;
    if (last !== undefined) {
      const sql = `SELECT cursor AS value ${from} DESC LIMIT 1 OFFSET ?`;
      cursor = this.#values<number>(sql, ...ids, cursor, before, last)[0] ?? cursor;
    }

    return this.#guard(() => {
      const events: GatewayEvent[] = [];
      let length = 0;
      for (const row of this.#prepare(`SELECT session, ${column} ${from}`).iterate(
        ...ids,
        cursor,
        before,
      )) {
        if (events.length >= limit || length >= PAGE_LENGTH) {
          return { events, cursor, hasMore: true };
        }
        const [event, size] = this.#eventOf(row, query.abridged);
        events.push(event);
        length += size;
        cursor = event.cursor;
      }
      return { events, cursor, hasMore: false };
    });
  }

  *replay(sessionId: string, turnId?: string): Iterable<GatewayEvent> {
    if (!this.#database.isOpen) throw closedJournal();
    const [filter, ...ids] = filterOf({ sessionId, turnId });
    const sql = `SELECT session, event FROM events WHERE ${filter} ORDER BY cursor`;
    for (const row of this.#prepare(sql).iterate(...ids)) yield this.#eventOf(row)[0];
    for (const { event } of this.#unwritten) {
      if (event?.sessionId === sessionId && (turnId ?? event.turnId) === event.turnId) yield event;
    }
  }

  folderOf(sessionId: string): string {
    const folder = this.#folderPath(sessionId);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return folder;
  }

  release(): void {}

  erase(sessionId: string): void {
    this.#guard(() => this.#transact(() => this.#erase(sessionId)));
    rmSync(this.#folderPath(sessionId), { recursive: true, force: true });
  }

  prune(now: number): string[] {
    const isOld = ({ updatedAt }: SessionInfo): boolean => now - updatedAt > this.#retentionMs;
    const oldRoots = "SELECT id AS value FROM sessions WHERE parent IS NULL AND updated < ?";
    const ids = this.#values<string>(oldRoots, now - this.#retentionMs).flatMap((root) => {
      const tree = this.sessions(root);
      return tree.every(isOld) ? tree.map(({ id }) => id) : [];
    });
    for (const id of ids.toReversed()) {
      this.erase(id);
      this.#guard(() => this.#prepare("DELETE FROM sessions WHERE id = ?").run(id));
    }
    return ids;
  }

  close(): void {
    if (!this.#database.isOpen) return;
    try {
      this.#guard(() => {});
    } finally {
      this.#database.close();
      this.#unlock?.();
    }
  }

  #erase(sessionId: string): void {
    this.#database.exec("PRAGMA secure_delete = ON");
    this.#prepare("DELETE FROM events WHERE session = ?").run(sessionId);
    this.#prepare("DELETE FROM turns WHERE session = ?").run(sessionId);
  }

  #numbered(changes: readonly JournalChange[]): readonly JournalChange[] {
    for (const { event } of changes) if (event) event.cursor = ++this.#lastCursor;
    return changes;
  }

  #write(changes: readonly JournalChange[]): void {
    this.#transact(() => {
      for (const change of changes) this.#insert(change);
    });
  }

  #insert({ session, turn, key, event }: JournalChange): void {
    if (session) {
      this.#prepare(
        `INSERT INTO sessions VALUES (?, ?, ?, ?)
           ON CONFLICT (id) DO UPDATE SET updated = excluded.updated, info = excluded.info`,
      ).run(session.id, session.parentId ?? null, session.updatedAt, JSON.stringify(session));
    }
    if (turn) {
      const columns = [turn.completedAt ?? null, key?.key ?? null, key?.digest ?? null];
      this.#prepare(
        `INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?)
           ON CONFLICT (id) DO UPDATE SET ended = excluded.ended, info = excluded.info`,
      ).run(turn.id, turn.sessionId, ...columns, JSON.stringify(turn));
    }
    if (event) {
      const insert = this.#prepare("INSERT INTO events VALUES (?, ?, ?, ?, ?)");

      insert.run(
        event.cursor,
        event.sessionId,
        event.turnId ?? null,
        ...storeEvent(event, this.#writerFor(event)),
      );
    }
  }

  #writerFor({ type, sessionId, turnId = "" }: GatewayEvent): TextWriter {
    const writer =
      this.#writers.get(turnId) ?? new TextWriter(() => join(this.folderOf(sessionId), TEXT_FILE));
    if (type === "text_start") this.#writers.set(turnId, writer);
    if (type === "result") this.#writers.delete(turnId);
    return writer;
  }

  #eventOf(row: Record<string, unknown>, isAbridged?: boolean): [GatewayEvent, number] {
    return restoreEvent(
      row.event as string,
      join(this.#folderPath(row.session as string), TEXT_FILE),
      isAbridged,
    );
  }

  /** An id is ours, but it comes from a file, and what it leads to may be deleted. */
  #folderPath(sessionId: string): string {
    return join(`${this.#path}.files`, `session-${encodeURIComponent(sessionId)}`);
  }

  #transact(work: () => void): void {
    this.#prepare("BEGIN IMMEDIATE").run();
    try {
      work();
      this.#prepare("COMMIT").run();
    } finally {
      if (this.#database.isTransaction) this.#database.exec("ROLLBACK");
    }
  }

  #flush(): void {
    if (this.#unwritten.length === 0) return;
    this.#write(this.#unwritten);
    this.#unwritten.length = 0;
  }

  /** Runs work on a journal that is up to date, and names the file if either fails. */
  #guard<Result>(work: () => Result): Result {
    if (!this.#database.isOpen) throw closedJournal();
    try {
      this.#flush();
      return work();
    } catch (cause) {
      const message = `The journal ${this.#path} cannot be used (${messageOf(cause)}). Check the disk, or move the file away to start a new one.`;
      throw new StitchworkError("JOURNAL_UNAVAILABLE", message, { cause, retryable: true });
    }
  }

  #prepare(sql: string): StatementSync {
    const statement = this.#statements.get(sql) ?? this.#database.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  #values<Value>(sql: string, ...parameters: SQLInputValue[]): Value[] {
    const rows = this.#guard(() => this.#prepare(sql).all(...parameters));
    return rows.map(({ value }) => value as Value);
  }

  #records<Item>(sql: string, ...parameters: SQLInputValue[]): Item[] {
    return this.#values<string>(sql, ...parameters).map((text) => JSON.parse(text) as Item);
  }
}

function filterOf(query: JournalQuery): [sql: string, ...ids: string[]] {
  if (query.turnId !== undefined) return ["turn = ?", query.turnId];
  if (query.sessionId !== undefined) return ["session = ?", query.sessionId];
  const isListed = `EXISTS (SELECT 1 FROM sessions WHERE id = session AND ${IS_LISTED})`;
  return query.root === undefined
    ? [isListed]
    : [`session IN (${SUBTREE}) AND ${isListed}`, query.root];
}

/**
 * A journal in a file that only this user can read, so that sessions outlast the program.
 *
 * @example
 * const gateway = createGateway({ journal: sqliteJournal("state/journal.db") });
 */
export function sqliteJournal(path: string, options?: JournalOptions): Journal {
  if (path === ":memory:") return memoryJournal(options);
  return new SqliteJournal(resolve(path), options);
}
