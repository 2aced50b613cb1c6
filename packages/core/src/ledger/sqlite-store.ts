import type { DatabaseSync, SQLInputValue, StatementSync } from "node:sqlite";

import { databaseError, openDatabase } from "../base/sqlite.ts";
import type { LedgerStore } from "./store.ts";

const SCHEMA = `
  CREATE TABLE log (id INTEGER PRIMARY KEY, at INTEGER NOT NULL, lines TEXT NOT NULL);
  CREATE TABLE checkpoints (name TEXT PRIMARY KEY, text TEXT NOT NULL)`;
const TABLES = ["log", "checkpoints"];
const PAGE_ROWS = 1000;

// The last row stays, so that no id is used twice. The limit keeps the write lock short.
const PRUNE = `
  DELETE FROM log
  WHERE id < min((SELECT min(id) FROM log) + 5000, (SELECT max(id) FROM log)) AND at < ?`;

interface Row {
  readonly id: number;
  readonly lines: string;
}

/** A ledger in a SQLite file, shared by the processes of one machine. It opens on first use. */
export function sqliteStore(path: string): LedgerStore {
  const errorCode = "LEDGER_UNAVAILABLE";
  const statements = new Map<string, StatementSync>();
  let database: DatabaseSync | undefined;

  function query<Result = Row>(sql: string, ...values: SQLInputValue[]): Result[] {
    database ??= openDatabase(path, { schema: SCHEMA, tables: TABLES, errorCode });
    try {
      const statement = statements.get(sql) ?? database.prepare(sql);
      statements.set(sql, statement);
      return statement.all(...values) as Result[];
    } catch (error) {
      throw databaseError(path, errorCode, error);
    }
  }

  return {
    append(lines) {
      query("INSERT INTO log (at, lines) VALUES (?, ?)", Date.now(), lines.join("\n"));
    },
    read(cursor = "0") {
      const sql = `SELECT id, lines FROM log WHERE id > ? ORDER BY id LIMIT ${PAGE_ROWS}`;
      const rows = query(sql, Number(cursor));
      const more = rows.length === PAGE_ROWS;
      return { lines: linesOf(rows), cursor: String(rows.at(-1)?.id ?? cursor), more };
    },
    tail: (count) =>
      linesOf(query("SELECT lines FROM log ORDER BY id DESC LIMIT ?", count).reverse()),
    saveCheckpoint(name, text) {
      query("REPLACE INTO checkpoints VALUES (?, ?)", name, text);
    },
    loadCheckpoint: (name) =>
      query<{ text: string }>("SELECT text FROM checkpoints WHERE name = ?", name)[0]?.text,
    prune(maxAgeMs) {
      const before = Date.now() - maxAgeMs;
      const [oldest] = query<{ at: number }>("SELECT at FROM log ORDER BY id LIMIT 1");
      if (oldest && oldest.at < before) query(PRUNE, before);
    },
    close() {
      statements.clear();
      database?.close();
      database = undefined;
    },
  };
}

function linesOf(rows: readonly Row[]): string[] {
  return rows.flatMap(({ lines }) => lines.split("\n"));
}
