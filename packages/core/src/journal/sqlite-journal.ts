import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { DatabaseSync, SQLInputValue, StatementSync } from "node:sqlite";

import { messageOf, StitchworkError } from "../base/errors.ts";
import { isLocked, journalInUse } from "../base/journal-lock.ts";
import { openDatabase } from "../base/sqlite.ts";
import type { ChangeSet } from "../model/change-set.ts";
import type { EventPage, GatewayEvent } from "../model/events.ts";
import type { SessionInfo, TurnInfo } from "../model/session.ts";
import {
  type ChangeSetQuery,
  closedJournal,
  HOUR_MS,
  type Journal,
  type JournalChange,
  type JournalOptions,
  type JournalQuery,
  PAGE_LENGTH,
} from "./journal.ts";
import { memoryJournal } from "./memory-journal.ts";
import { CWD, IS_LISTED, LIVE, MIGRATIONS, SCHEMA, SUBTREE, TABLES } from "./sqlite-schema.ts";
import { restoreEvent, storeEvent } from "./stored-event.ts";
import { TextWriter } from "./text-file.ts";
import { Writers } from "./writers.ts";

const TEXT_FILE = "texts";
const SESSIONS_AT_A_TIME = 64;
const LIVE_SESSIONS = `FROM sessions INDEXED BY sessions_standing WHERE ${LIVE} ORDER BY rowid`;

type Row = Record<string, unknown>;

/** Each session has one writer, and any number of processes may read it. */
class SqliteJournal implements Journal {
  readonly isDurable = true;
  readonly #path: string;
  readonly #database: DatabaseSync;
  readonly #writers: Writers;
  readonly #retentionMs: number;
  readonly #statements = new Map<string, StatementSync>();
  readonly #unwritten: JournalChange[] = [];
  /** By turn, from its first message to its result. */
  readonly #texts = new Map<string, TextWriter>();
  #lastCursor = 0;
  #hasRecovered = false;

  constructor(path: string, options: JournalOptions = {}) {
    const { readOnly = false, retentionDays = 30 } = options;
    this.#path = path;
    this.#retentionMs = retentionDays * 24 * HOUR_MS;
    const errorCode = "JOURNAL_UNAVAILABLE";
    this.#database = openDatabase(path, {
      schema: SCHEMA,
      migrations: MIGRATIONS,
      // An older Stitchwork could not go on writing it.
      beforeMigration() {
        if (isLocked(path)) throw journalInUse(path);
      },
      tables: TABLES,
      readOnly,
      errorCode,
    });
    try {
      // A turn writes some fifty pages, and each checkpoint waits for the disk.
      this.#database.exec("PRAGMA wal_autocheckpoint = 4000");
      this.#lastCursor = this.latestCursor();
      this.#writers = new Writers(path, options);
    } catch (error) {
      this.#database.close();
      throw error;
    }
  }

  latestCursor(): number {
    return this.#guard(() => this.#storedCursor());
  }

  commit(...changes: JournalChange[]): void {
    this.#guard(() => this.#write(this.#numbered(changes)));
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
    return this.#records(`SELECT info AS value ${LIVE_SESSIONS}`);
  }

  adoptOrphans(): SessionInfo[] {
    const { self } = this.#writers;
    // The keeper's sessions that are there at its start are those of the one before.
    const takesKeepers = self === null && !this.#hasRecovered;
    const find = (): Row[] =>
      this.#prepare(`SELECT id, writer, info ${LIVE_SESSIONS}`)
        .all()
        .filter(({ writer }) =>
          writer === null ? takesKeepers : this.#writers.isGone(writer as string),
        );
    this.#hasRecovered = true;
    return this.#guard(() => {
      if (self === undefined || find().length === 0) return [];
      return this.#transact(() =>
        find().map(({ id, info }) => {
          this.#prepare("UPDATE sessions SET writer = ? WHERE id = ?").run(self, id as string);
          return JSON.parse(info as string) as SessionInfo;
        }),
      );
    });
  }

  isHeldElsewhere(sessionId: string): boolean {
    // A journal that is only looked at may be too old to have the column.
    const sql = `SELECT * FROM sessions WHERE id = ? AND ${LIVE}`;
    const row = this.#guard(() => this.#prepare(sql).get(sessionId));
    return (
      row !== undefined && this.#writers.isAnotherAtWork((row.writer ?? null) as string | null)
    );
  }

  reopen(session: SessionInfo): boolean {
    const sql = `SELECT 1 FROM sessions WHERE id = ? AND NOT ${LIVE}`;
    return this.#guard(() =>
      this.#transact(() => {
        const hasEnded = this.#prepare(sql).get(session.id) !== undefined;
        if (hasEnded) this.#insert({ session });
        return hasEnded;
      }),
    );
  }

  *latestSessions(cwd?: string): Iterable<SessionInfo> {
    const [index, filter, ...values] =
      cwd === undefined ? ["sessions_by_time", ""] : ["sessions_by_folder", `AND ${CWD} = ?`, cwd];
    const sql = `SELECT info AS value FROM sessions INDEXED BY ${index} WHERE parent IS NULL ${filter}
      ORDER BY updated DESC, rowid DESC LIMIT ? OFFSET ?`;
    // In pages, since an open query would keep whoever reads them from writing.
    for (let offset = 0; ; offset += SESSIONS_AT_A_TIME) {
      const page = this.#records<SessionInfo>(sql, ...values, SESSIONS_AT_A_TIME, offset);
      yield* page;
      if (page.length < SESSIONS_AT_A_TIME) return;
    }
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

  changeSets({ prefix, sessionId, root, undoneSince, limit }: ChangeSetQuery): ChangeSet[] {
    const conditions = Object.entries({
      "id >= ?": prefix,
      "id < ?": prefix && `${prefix}\uffff`,
      "session = ?": sessionId,
      "root = ?": root,
      "undone >= ?": undoneSince,
    }).filter(([, value]) => value !== undefined);
    const where = ["true", ...conditions.map(([sql]) => sql)].join(" AND ");
    const sql = `SELECT info AS value FROM changes WHERE ${where} ORDER BY rowid DESC LIMIT ?`;
    return this.#records(sql, ...conditions.map(([, value]) => value!), limit);
  }

  keepVersion(sessionId: string, id: string, bytes: Buffer): void {
    const path = join(this.folderOf(sessionId), versionName(id));
    if (existsSync(path)) return;
    // A half-written copy must never pass for the file.
    writeFileSync(`${path}.new`, bytes, { mode: 0o600 });
    renameSync(`${path}.new`, path);
  }

  readVersion(sessionId: string, id: string): Buffer | undefined {
    const path = join(this.#folderPath(sessionId), versionName(id));
    return existsSync(path) ? readFileSync(path) : undefined;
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

  remove(sessionId: string): void {
    this.#delete(this.sessions(sessionId).map(({ id }) => id));
    // Earlier states of a row linger in free pages, and in the write-ahead log.
    this.#guard(() => this.#database.exec("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"));
  }

  prune(now: number): string[] {
    const isOld = ({ id, updatedAt }: SessionInfo): boolean =>
      now - updatedAt > this.#retentionMs && !this.isHeldElsewhere(id);
    const oldRoots =
      "SELECT id AS value FROM sessions INDEXED BY sessions_by_time WHERE parent IS NULL AND updated < ?";
    const ids = this.#values<string>(oldRoots, now - this.#retentionMs).flatMap((root) => {
      const tree = this.sessions(root);
      return tree.every(isOld) ? tree.map(({ id }) => id) : [];
    });
    if (ids.length > 0) this.#delete(ids);
    this.#writers.sweep(now);
    return ids;
  }

  close(): void {
    if (!this.#database.isOpen) return;
    try {
      this.#guard(() => {});
    } finally {
      this.#database.close();
      this.#writers.leave();
    }
  }

  /** The files go first, since only a row leads to them. */
  #delete(ids: readonly string[]): void {
    for (const id of ids) rmSync(this.#folderPath(id), { recursive: true, force: true });
    this.#guard(() =>
      this.#transact(() => {
        for (const id of ids) {
          this.#erase(id);
          this.#prepare("DELETE FROM sessions WHERE id = ?").run(id);
        }
      }),
    );
  }

  #storedCursor(): number {
    const row = this.#prepare("SELECT seq FROM sqlite_sequence WHERE name = 'events'").get();
    return Number(row?.seq ?? 0);
  }

  #erase(sessionId: string): void {
    this.#database.exec("PRAGMA secure_delete = ON");
    for (const table of ["events", "turns", "changes"]) {
      this.#prepare(`DELETE FROM ${table} WHERE session = ?`).run(sessionId);
    }
  }

  #numbered(changes: readonly JournalChange[]): readonly JournalChange[] {
    for (const { event } of changes) if (event) event.cursor = ++this.#lastCursor;
    return changes;
  }

  #write(changes: readonly JournalChange[]): void {
    this.#transact(() => {
      let cursor = this.#storedCursor();
      for (const change of changes) {
        // Another writer may have used the number since it was given out.
        if (change.event) cursor = change.event.cursor = Math.max(change.event.cursor, cursor + 1);
        this.#insert(change);
      }
      this.#lastCursor = Math.max(this.#lastCursor, cursor);
    });
  }

  #insert({ session, turn, key, changeSet, event }: JournalChange): void {
    if (session) {
      const { id, parentId = null, updatedAt } = session;
      this.#prepare(
        `INSERT INTO sessions VALUES (?, ?, ?, ?, ?) ON CONFLICT (id)
         DO UPDATE SET updated = excluded.updated, info = excluded.info, writer = excluded.writer`,
      ).run(id, parentId, updatedAt, JSON.stringify(session), this.#writers.self ?? null);
    }
    if (turn) {
      const columns = [turn.completedAt ?? null, key?.key ?? null, key?.digest ?? null];
      this.#prepare(
        `INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?)
           ON CONFLICT (id) DO UPDATE SET ended = excluded.ended, info = excluded.info`,
      ).run(turn.id, turn.sessionId, ...columns, JSON.stringify(turn));
    }
    if (changeSet) {
      const { id, sessionId, root, undoes, startedAt } = changeSet;
      const insert = this.#prepare("INSERT OR REPLACE INTO changes VALUES (?, ?, ?, ?, ?)");
      insert.run(id, sessionId, root, undoes ? startedAt : null, JSON.stringify(changeSet));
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
      this.#texts.get(turnId) ?? new TextWriter(() => join(this.folderOf(sessionId), TEXT_FILE));
    if (type === "text_start") this.#texts.set(turnId, writer);
    if (type === "result") this.#texts.delete(turnId);
    return writer;
  }

  #eventOf(row: Row, isAbridged?: boolean): [GatewayEvent, number] {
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

  #transact<Result>(work: () => Result): Result {
    this.#writers.enter();
    this.#prepare("BEGIN IMMEDIATE").run();
    try {
      const result = work();
      this.#prepare("COMMIT").run();
      return result;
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

function versionName(id: string): string {
  return `version-${encodeURIComponent(id)}`;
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
