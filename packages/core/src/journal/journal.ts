import type { DatabaseSync, SQLInputValue, StatementSync } from "node:sqlite";

import { messageOf, StitchworkError } from "../errors.ts";
import type { EventPage, EventQuery, GatewayEvent } from "../sessions/events.ts";
import type { SessionInfo, TurnInfo } from "../sessions/records.ts";
import { openDatabase } from "../sqlite.ts";
import { storedForms } from "./abridge.ts";
import { lockJournal } from "./lock.ts";

const VERSION = 1;
const PAGE_LENGTH = 4 * 1024 * 1024;
const HOUR_MS = 3_600_000;

const STANDING = "info ->> 'state' != 'destroyed'";

// `abridged` comes before `event`, because SQLite walks through a row to reach a column.
const SCHEMA = `
  CREATE TABLE sessions (id TEXT PRIMARY KEY, parent TEXT, updated INTEGER, info TEXT);
  CREATE INDEX sessions_by_parent ON sessions (parent);
  CREATE INDEX sessions_standing ON sessions (id) WHERE ${STANDING};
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

const TABLES = ["sessions", "turns", "events"];

const SUBTREE = `
  WITH RECURSIVE subtree (id) AS (
    SELECT ? UNION ALL SELECT sessions.id FROM sessions JOIN subtree ON parent = subtree.id
  ) SELECT id FROM subtree`;

/** An idempotency key, and a digest of what was sent under it. */
export interface TurnKey {
  readonly key: string;
  readonly digest: string;
}

/** What one step changes. It is written whole or not at all. */
export interface JournalChange {
  readonly session?: SessionInfo;
  readonly turn?: TurnInfo;
  readonly key?: TurnKey;
  readonly event?: GatewayEvent;
}

/** Which events to read from a journal. */
export interface JournalQuery extends EventQuery {
  /** Narrows it to one session and its descendants. */
  readonly root?: string;
  /** A cursor to stop short of. With `last`, it pages backwards. */
  readonly before?: number;
  /** Leaves the middle out of a long event's texts, so that any event is quick to read. */
  readonly abridged?: boolean;
}

/** How to open a journal. */
export interface JournalOptions {
  /** For looking on while a gateway writes. */
  readonly readOnly?: boolean;
  /** Sessions are erased this long after their last change. Default 30. */
  readonly retentionDays?: number;
}

/** What was said in sessions. One gateway writes it; any number of processes may read it. */
export class Journal {
  readonly path: string;
  readonly #database: DatabaseSync;
  readonly #unlock: (() => void) | undefined;
  readonly #retentionMs: number;
  readonly #statements = new Map<string, StatementSync>();
  readonly #unwritten: JournalChange[] = [];
  #lastCursor: number;

  constructor(path: string, { readOnly = false, retentionDays = 30 }: JournalOptions = {}) {
    this.path = path;
    this.#retentionMs = retentionDays * 24 * HOUR_MS;
    const errorCode = "JOURNAL_UNAVAILABLE";
    this.#database = openDatabase(path, {
      version: VERSION,
      schema: SCHEMA,
      tables: TABLES,
      readOnly,
      errorCode,
    });
    try {
      if (!readOnly && path !== ":memory:") this.#unlock = lockJournal(path);
      this.#lastCursor = this.latestCursor();
    } catch (error) {
      this.#unlock?.();
      this.#database.close();
      throw error;
    }
  }

  /** Takes the cursor for a new event. */
  nextCursor(): number {
    return ++this.#lastCursor;
  }

  latestCursor(): number {
    const sql = "SELECT seq AS value FROM sqlite_sequence WHERE name = 'events'";
    return this.#values<number>(sql)[0] ?? 0;
  }

  /** Writes a change now, or throws and forgets it. */
  commit(change: JournalChange): void {
    this.#guard(() => this.#write(change));
  }

  /** Writes a change that has already happened. If that fails, it is kept and tried again. */
  record(change: JournalChange): void {
    this.#unwritten.push(change);
    try {
      this.#flush();
    } catch {
      // The next commit or read reports it, if it still fails then.
    }
  }

  session(id: string): SessionInfo | undefined {
    return this.#records<SessionInfo>("SELECT info AS value FROM sessions WHERE id = ?", id)[0];
  }

  /** Every session, or one with its descendants, oldest first. */
  sessions(root?: string): SessionInfo[] {
    const select = "SELECT info AS value FROM sessions";
    if (root === undefined) return this.#records(`${select} ORDER BY rowid`);
    return this.#records(`${select} WHERE id IN (${SUBTREE}) ORDER BY rowid`, root);
  }

  /** The sessions that have not been destroyed, oldest first. */
  standingSessions(): SessionInfo[] {
    const from = "FROM sessions INDEXED BY sessions_standing";
    return this.#records(`SELECT info AS value ${from} WHERE ${STANDING} ORDER BY rowid`);
  }

  /** Sessions whose id starts with `prefix`. */
  findSessions(prefix: string, limit: number): SessionInfo[] {
    const sql = "SELECT info AS value FROM sessions WHERE id >= ? AND id < ? LIMIT ?";
    return this.#records(sql, prefix, `${prefix}\uffff`, limit);
  }

  turn(id: string): TurnInfo | undefined {
    return this.#records<TurnInfo>("SELECT info AS value FROM turns WHERE id = ?", id)[0];
  }

  /** A session's latest turns, oldest first. */
  turns(sessionId: string, limit: number): TurnInfo[] {
    const sql = "SELECT info AS value FROM turns WHERE session = ? ORDER BY rowid DESC LIMIT ?";
    return this.#records<TurnInfo>(sql, sessionId, limit).reverse();
  }

  unfinishedTurns(): TurnInfo[] {
    return this.#records("SELECT info AS value FROM turns WHERE ended IS NULL ORDER BY rowid");
  }

  turnByKey(key: string): { id: string; digest: string } | undefined {
    const sql = "SELECT json_object('id', id, 'digest', digest) AS value FROM turns WHERE key = ?";
    return this.#records<{ id: string; digest: string }>(sql, key)[0];
  }

  /** A turn's first event, which holds its prompt, or its last, which holds its result. */
  turnEvent(turnId: string, which: "first" | "last"): GatewayEvent | undefined {
    const order = which === "first" ? "ASC" : "DESC";
    const sql = `SELECT event AS value FROM events WHERE turn = ? ORDER BY cursor ${order} LIMIT 1`;
    return this.#records<GatewayEvent>(sql, turnId)[0];
  }

  /** A page of events. */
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
      for (const row of this.#prepare(`SELECT ${column} ${from}`).iterate(...ids, cursor, before)) {
        if (events.length >= limit || length >= PAGE_LENGTH) {
          return { events, cursor, hasMore: true };
        }
        const text = row.event as string;
        const event = JSON.parse(text) as GatewayEvent;
        events.push(event);
        length += text.length;
        cursor = event.cursor;
      }
      return { events, cursor, hasMore: false };
    });
  }

  /** Erases what was said in a session, and keeps the record that it existed. */
  erase(sessionId: string): void {
    this.#guard(() => this.#transact(() => this.#erase(sessionId)));
  }

  /** Erases the trees of sessions that have not changed for the retention time, and names them. */
  prune(now: number): string[] {
    // Memory is too dear to keep what has been destroyed for long.
    const destroyedMs =
      this.path === ":memory:" ? Math.min(HOUR_MS, this.#retentionMs) : this.#retentionMs;
    const isOld = ({ state, updatedAt }: SessionInfo): boolean =>
      now - updatedAt > (state === "destroyed" ? destroyedMs : this.#retentionMs);
    const oldRoots = "SELECT id AS value FROM sessions WHERE parent IS NULL AND updated < ?";
    const ids = this.#values<string>(oldRoots, now - destroyedMs).flatMap((root) => {
      const tree = this.sessions(root);
      return tree.every(isOld) ? tree.map(({ id }) => id) : [];
    });
    for (const id of ids.toReversed()) {
      this.erase(id);
      this.#guard(() => this.#prepare("DELETE FROM sessions WHERE id = ?").run(id));
    }
    return ids;
  }

  /** It throws if some changes could not be written. */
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

  #write({ session, turn, key, event }: JournalChange): void {
    this.#transact(() => {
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
        insert.run(event.cursor, event.sessionId, event.turnId ?? null, ...storedForms(event));
      }
    });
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
    for (let change = this.#unwritten[0]; change; change = this.#unwritten[0]) {
      this.#write(change);
      this.#unwritten.shift();
    }
  }

  /** Runs work on a journal that is up to date, and names the file if either fails. */
  #guard<Result>(work: () => Result): Result {
    if (!this.#database.isOpen) {
      throw new StitchworkError("GATEWAY_CLOSED", "The gateway is closed. Create a new one.");
    }
    try {
      this.#flush();
      return work();
    } catch (cause) {
      const message = `The journal ${this.path} cannot be used (${messageOf(cause)}). Check the disk, or move the file away to start a new one.`;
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
  if (query.root !== undefined) return [`session IN (${SUBTREE})`, query.root];
  return ["TRUE"];
}

/** A journal that lasts as long as its gateway. */
export function memoryJournal(options?: Pick<JournalOptions, "retentionDays">): Journal {
  return new Journal(":memory:", options);
}

/** A journal in a file that only this user can read. */
export function sqliteJournal(path: string, options?: JournalOptions): Journal {
  return new Journal(path, options);
}
