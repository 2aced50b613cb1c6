// Every task of one user, in a database that any number of processes share.
import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import type { DatabaseSync } from "node:sqlite";

import type { Attachment } from "@stitchwork/core";
import { isLocked, openDatabase, StitchworkError, tryLock } from "@stitchwork/core/base";

import type { Job, TaskRecord, TaskRow } from "./record.ts";
import { hasEnded, type Task } from "./task.ts";

const SCHEMA = `
  CREATE TABLE tasks (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, root TEXT NOT NULL,
    open INTEGER NOT NULL, owner TEXT, slot TEXT, task TEXT NOT NULL, job TEXT NOT NULL
  );
  CREATE INDEX tasks_by_root ON tasks (root);
  CREATE INDEX open_tasks ON tasks (open);
  CREATE TABLE images (id TEXT PRIMARY KEY, attachments TEXT NOT NULL)`;

const DAY_MS = 86_400_000;

/** It makes no file until a task is added. */
export class TaskStore {
  readonly folder: string;
  #database: DatabaseSync | undefined;
  #writes = 0;

  constructor(folder: string) {
    this.folder = folder;
  }

  /** Changes whenever any process changes a task. */
  get version(): string {
    return `${this.#writes} ${String(this.#select("PRAGMA data_version")[0]?.data_version)}`;
  }

  /** One repository's tasks, oldest first. */
  ofRepository(root: string): TaskRow[] {
    return this.#rows("root = ?", root);
  }

  /** The tasks that have not ended, or that a queue is still busy with. */
  open(): TaskRow[] {
    return this.#rows("open = 1");
  }

  ownedBy(owner: string): TaskRecord[] {
    return this.#select(
      "SELECT * FROM tasks WHERE open = 1 AND owner = ? ORDER BY position",
      owner,
    ).map(recordOf);
  }

  /** The tasks that count towards the concurrency. */
  active(): TaskRow[] {
    const isAlive = this.liveness();
    return this.#rows("open = 1 AND slot IS NOT NULL").filter(isAlive);
  }

  startingWith(prefix: string): TaskRow[] {
    return this.#rows("id >= ? AND id < ?", prefix, `${prefix}\uffff`);
  }

  row(id: string): TaskRow | undefined {
    return this.#rows("id = ?", id)[0];
  }

  /** It throws if there is no such task. */
  record(id: string): TaskRecord {
    const [found] = this.#select("SELECT * FROM tasks WHERE id = ?", id);
    if (!found) throw taskNotFound(id);
    return recordOf(found);
  }

  /** The tasks whose applying this change did or undid. */
  withChange(changeId: string): TaskRow[] {
    return this.#rows("job ->> '$.undoable.id' = ?", changeId);
  }

  attachments(id: string): Attachment[] | undefined {
    const [found] = this.#select("SELECT attachments FROM images WHERE id = ?", id);
    return found && (JSON.parse(found.attachments as string) as Attachment[]);
  }

  insert(record: TaskRecord, attachments: readonly Attachment[] = []): void {
    const { id } = record.task;
    const sql =
      "INSERT INTO tasks (open, owner, slot, task, job, id, root) VALUES (?, ?, ?, ?, ?, ?, ?)";
    this.#write(sql, ...columnsOf(record), record.root);
    if (attachments.length > 0) {
      this.#write("INSERT INTO images VALUES (?, ?)", id, JSON.stringify(attachments));
    }
  }

  /** Lets `change` edit a task as it is now. If that throws, nothing is changed. */
  update(id: string, change: (record: TaskRecord) => void): TaskRecord {
    return this.transaction(() => {
      const record = this.record(id);
      change(record);
      const sql = "UPDATE tasks SET open = ?, owner = ?, slot = ?, task = ?, job = ? WHERE id = ?";
      this.#write(sql, ...columnsOf(record));
      return record;
    });
  }

  delete(id: string): void {
    this.#write("DELETE FROM images WHERE id = ?", id);
    this.#write("DELETE FROM tasks WHERE id = ?", id);
    rmSync(this.ignoredFolder(id), { recursive: true, force: true });
  }

  /** Where the ignored files that a task has written are kept. */
  ignoredFolder(id: string): string {
    return join(this.folder, "ignored", id);
  }

  /** No other process writes between the reads and the writes of `work`. */
  transaction<Result>(work: () => Result): Result {
    const database = this.#open();
    if (database.isTransaction) return work();
    database.exec("BEGIN IMMEDIATE");
    try {
      const result = work();
      database.exec("COMMIT");
      return result;
    } finally {
      if (database.isTransaction) database.exec("ROLLBACK");
    }
  }

  /** Marks an owner as alive until the function is called or this process ends. */
  enter(owner: string): () => void {
    const folder = join(this.folder, "owners");
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    // Owners that were killed have left their files. A new file may be about to be locked.
    for (const file of readdirSync(folder).map((name) => join(folder, name))) {
      const madeAt = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
      const isStale =
        Date.now() - madeAt > DAY_MS && !isLocked(this.#lockOf(basename(file, ".lock")));
      if (isStale) rmSync(file, { force: true });
    }
    const unlock = tryLock(this.#lockOf(owner));
    return () => {
      unlock?.();
      rmSync(`${this.#lockOf(owner)}.lock`, { force: true });
    };
  }

  /** A test of whether a task has an owner that is alive. It asks about each owner once. */
  liveness(): (row: TaskRow) => boolean {
    const known = new Map<string, boolean>();
    return ({ owner }) => {
      if (owner === undefined) return false;
      if (!known.has(owner)) known.set(owner, isLocked(this.#lockOf(owner)));
      return known.get(owner) === true;
    };
  }

  close(): void {
    this.#database?.close();
    this.#database = undefined;
  }

  get #path(): string {
    return join(this.folder, "tasks.db");
  }

  #lockOf(owner: string): string {
    return join(this.folder, "owners", owner);
  }

  #open(): DatabaseSync {
    const options = {
      schema: SCHEMA,
      tables: ["tasks", "images"],
      errorCode: "TASKS_UNAVAILABLE",
    } as const;
    return (this.#database ??= openDatabase(this.#path, options));
  }

  #rows(condition: string, ...values: string[]): TaskRow[] {
    const sql = `SELECT root, owner, slot, task FROM tasks WHERE ${condition} ORDER BY position`;
    return this.#select(sql, ...values).map(rowOf);
  }

  #select(sql: string, ...values: string[]): Record<string, unknown>[] {
    if (!this.#database && !existsSync(this.#path)) return [];
    return this.#open()
      .prepare(sql)
      .all(...values);
  }

  #write(sql: string, ...values: (string | number | null)[]): void {
    this.#open()
      .prepare(sql)
      .run(...values);
    this.#writes++;
  }
}

export function taskNotFound(id: string): StitchworkError {
  return new StitchworkError(
    "TASK_NOT_FOUND",
    `No task has the id "${id}". List the tasks to see their ids.`,
  );
}

function rowOf({ root, owner, slot, task }: Record<string, unknown>): TaskRow {
  return {
    root: root as string,
    owner: (owner as string | null) ?? undefined,
    slot: (slot as string | null) ?? undefined,
    task: JSON.parse(task as string) as Task,
  };
}

function recordOf(columns: Record<string, unknown>): TaskRecord {
  return { ...rowOf(columns), job: JSON.parse(columns.job as string) as Job };
}

function columnsOf({ owner, slot, task, job }: TaskRecord): (string | number | null)[] {
  const isOpen = !hasEnded(task) || owner !== undefined;
  return [
    Number(isOpen),
    owner ?? null,
    slot ?? null,
    JSON.stringify(task),
    JSON.stringify(job),
    task.id,
  ];
}
