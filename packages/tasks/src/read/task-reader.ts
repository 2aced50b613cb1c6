import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import type { ChangeReport, WaitOptions } from "@stitchwork/core";
import { type Environment, StitchworkError, stitchworkHome } from "@stitchwork/core/base";

import { repositoryOf } from "./checkout.ts";
import type { ConfigPlace, TaskRow } from "./record.ts";
import { taskNotFound, TaskStore } from "./store.ts";
import { hasEnded, type Task, type TaskDetails, type TaskDiff } from "./task.ts";

export const POLL_MS = 100;

const INTERRUPTED = "It was interrupted, and will resume when the task queue next starts.";

/** Which tasks a reader sees. */
export interface ReaderOptions {
  readonly env: Environment;
  /** Default: `tasks` in Stitchwork's home. */
  readonly folder?: string;
  /** The repositories whose tasks it lists. */
  readonly roots: ReadonlySet<string>;
  readonly allows?: (row: TaskRow) => boolean;
  /** Has the tasks that nobody works on taken up again. */
  readonly resume?: (reader: TaskReader) => Promise<void>;
}

/** Looks at tasks, and starts none. It loads neither the engine nor a library. */
export class TaskReader {
  readonly store: TaskStore;
  readonly #options: ReaderOptions;

  constructor(options: ReaderOptions) {
    this.store = new TaskStore(options.folder ?? join(stitchworkHome(options.env), "tasks"));
    this.#options = options;
  }

  list(): Task[] {
    const rows = [...this.#options.roots].flatMap((root) => this.store.ofRepository(root));
    return this.#shown(rows.filter((row) => this.#allows(row)));
  }

  /** The task whose id starts like this. */
  find(given: string): TaskRow {
    const prefix = given.trim().toLowerCase();
    const found = prefix ? this.store.startingWith(prefix).filter((row) => this.#allows(row)) : [];
    if (!found[0]) throw taskNotFound(given);
    if (found.length === 1) return found[0];
    throw new StitchworkError(
      "INVALID_ARGUMENT",
      `"${given}" matches ${found.length} tasks. Give more of the id.`,
    );
  }

  show(id: string): TaskDetails {
    const record = this.store.record(this.find(id).task.id);
    const { messages, output, check, baseCheck } = record.job;
    const [task = record.task] = this.#shown([record]);
    return { ...task, messages, output, check, baseCheck };
  }

  async diff(id: string): Promise<TaskDiff> {
    const row = this.find(id);
    const { task } = row;
    const repository = await repositoryOf(row, this.#options.env);
    const tip = (await repository.tipOf(task.branch)) ?? task.commit;
    const bytes = await repository.bytes(["diff-tree", "-p", "--binary", "-M", task.base, tip]);
    return { patch: bytes.toString(), bytes };
  }

  /** The unfinished tasks of its repositories that nobody works on. */
  orphans(): TaskRow[] {
    const isAlive = this.store.liveness();
    return this.store
      .open()
      .filter((row) => this.#options.roots.has(row.root) && this.#allows(row) && !isAlive(row));
  }

  /** The configs that those were added under. */
  orphanedConfigs(): ConfigPlace[] {
    const places = this.orphans().map(
      ({ root, task }) => this.store.record(task.id).job.config ?? { cwd: root },
    );
    return [...new Map(places.map((place) => [JSON.stringify(place), place])).values()];
  }

  async wait(
    ids: readonly string[] = [],
    { timeoutMs = Infinity, signal }: WaitOptions = {},
  ): Promise<Task[]> {
    const deadline = performance.now() + timeoutMs;
    const wanted = new Set(
      ids.length > 0 ? ids.map((id) => this.find(id).task.id) : this.list().map(({ id }) => id),
    );
    const unfinished = (): TaskRow[] =>
      this.store.open().filter(({ task }) => !hasEnded(task) && wanted.has(task.id));

    for (let isFirstLook = true; ; isFirstLook = false) {
      let rows = unfinished();
      const isAlive = this.store.liveness();
      // One with no owner was put aside on purpose, so a second try would fare no better.
      if (rows.some((row) => !isAlive(row) && (isFirstLook || row.owner !== undefined))) {
        await this.#options.resume?.(this);
        rows = unfinished();
      }

      // What nobody works on even now would never end.
      const isUnderWay = rows.some(this.store.liveness());
      if (!isUnderWay || performance.now() >= deadline) {
        return this.#shown([...wanted].flatMap((id) => this.store.row(id) ?? []));
      }
      await sleep(Math.min(POLL_MS, deadline - performance.now()), undefined, { signal });
    }
  }

  /** An applied task whose change was undone is done again, and the other way round. */
  noteUndo({ id, undoes = "" }: Pick<ChangeReport, "id" | "undoes">): void {
    for (const row of this.store.withChange(undoes)) {
      this.store.update(row.task.id, ({ task, job }) => {
        if (job.undoable?.id !== undoes) return;
        const { landed } = job;
        job.landed = job.undoable.landed;
        job.undoable = { id, landed };
        if (task.state === "applied" || task.state === "done") {
          task.state = job.landed === task.commit ? "applied" : "done";
        }
      });
    }
  }

  #allows(row: TaskRow): boolean {
    return this.#options.allows?.(row) ?? true;
  }

  #shown(rows: readonly TaskRow[]): Task[] {
    const isAlive = this.store.liveness();
    return rows.map((row) =>
      row.task.state === "running" && !isAlive(row)
        ? { ...row.task, state: "queued", reason: INTERRUPTED }
        : row.task,
    );
  }
}
