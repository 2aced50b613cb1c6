import { randomUUID } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import type { AgentAccount, Gateway, WaitOptions } from "@stitchwork/core";
import { messageOf, projectFolders, StitchworkError } from "@stitchwork/core/base";
import { parseInput } from "@stitchwork/core/schemas";

import type { Applied, TaskQueue, TaskQueueOptions, TaskRequest, TaskSettings } from "./api.ts";
import { folderOf, repositoryOf, requireCheckout } from "./read/checkout.ts";
import type { TaskRecord, TaskRow } from "./read/record.ts";
import { POLL_MS, TaskReader } from "./read/task-reader.ts";
import { hasEnded, hasSucceeded, type Task, type TaskDetails, type TaskDiff } from "./read/task.ts";
import { taskPromptSchema, taskSettingsSchema } from "./schemas/index.ts";
import { addTasks } from "./work/add.ts";
import { applyTask } from "./work/apply.ts";
import type { QueueContext } from "./work/context.ts";
import { dropTask, requireNoFollower } from "./work/drop.ts";
import { rebase } from "./work/rebase.ts";
import { reopen, reopenFollowers } from "./work/reopen.ts";
import { resumeTasks } from "./work/resume.ts";
import { Scheduler } from "./work/scheduler.ts";
import { removeSavedWorktree } from "./work/workplace.ts";

/**
 * A queue whose tasks outlast the program. Each is done in a git worktree, and ends as a branch.
 *
 * @example
 * await using queue = createTaskQueue(gateway);
 * await queue.add({ prompt: "Fix the flaky date test", verify: "npm test" });
 * for (const { state, branch } of await queue.wait()) console.log(state, branch);
 */
export function createTaskQueue(gateway: Gateway, options: TaskQueueOptions = {}): TaskQueue {
  const { folder: _folder, resume = true, config: _config, ...settings } = options;
  parseInput(taskSettingsSchema, settings);
  const queue = new Queue(gateway, options);
  if (resume) {
    queue
      .resume()
      .catch((error: unknown) =>
        process.emitWarning(`Tasks could not be resumed: ${messageOf(error)}`),
      );
  }
  return queue;
}

class Queue implements TaskQueue {
  readonly #context: QueueContext;
  readonly #reader: TaskReader;
  readonly #scheduler: Scheduler;
  readonly #roots = new Set<string>();
  /** The calls that may still write to the store. */
  readonly #calls = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();
  readonly #stopListening: () => void;
  #leave: (() => void) | undefined;

  constructor(gateway: Gateway, options: TaskQueueOptions) {
    const cwd = existsSync(gateway.cwd) ? realpathSync.native(gateway.cwd) : gateway.cwd;
    this.#roots.add(projectFolders(cwd)[0] ?? cwd);
    this.#reader = new TaskReader({
      env: gateway.environment(),
      folder: options.folder && resolve(options.folder),
      roots: this.#roots,
      allows: ({ task }) => gateway.allowsFolder(task.cwd),
      resume: () => this.resume(),
    });
    this.#context = {
      gateway,
      options,
      store: this.#reader.store,
      owner: randomUUID(),
      baseChecks: new Map(),
    };
    // A queue that held on to tasks which it cannot run would have everyone wait for them for ever.
    this.#scheduler = new Scheduler(this.#context, { onGatewayClosed: () => void this.close() });
    this.#stopListening = gateway.on("undo", (event) => this.#reader.noteUndo(event));
  }

  add(request: TaskRequest): Promise<Task[]> {
    return this.#call(async () => {
      const parent = request?.after === undefined ? undefined : this.#reader.find(request.after);
      const records = await addTasks(this.#context, request, parent);
      for (const { root } of records) this.#roots.add(root);
      this.#scheduler.wake();
      return records.map(({ task }) => task);
    });
  }

  reconfigure(settings: TaskSettings): void {
    const { folder, config } = this.#context.options;
    this.#context.options = { ...parseInput(taskSettingsSchema, settings), folder, config };
    this.#scheduler.wake();
  }

  list(): Task[] {
    return this.#reader.list();
  }

  show(id: string): TaskDetails {
    return this.#reader.show(id);
  }

  diff(id: string): Promise<TaskDiff> {
    return this.#reader.diff(id);
  }

  wait(ids?: readonly string[], options?: WaitOptions): Promise<Task[]> {
    return this.#reader.wait(ids, options);
  }

  apply(id: string, { signal }: { signal?: AbortSignal } = {}): Promise<Applied> {
    return this.#review(id, "apply", async (record) => {
      if (!hasSucceeded(record.task)) {
        const message = `The task ${record.task.id} is ${record.task.state}, and only one that is done can be applied. Retry it, or take what you need from its diff.`;
        throw new StitchworkError("INVALID_ARGUMENT", message);
      }
      const repository = await repositoryOf(record, this.#context.gateway.environment());
      const stop = AbortSignal.any([this.#closing.signal, ...(signal ? [signal] : [])]);
      return applyTask(this.#context, repository, record, stop);
    });
  }

  reply(id: string, prompt: string): Promise<Task> {
    return this.#call(async () => {
      const { gateway, store } = this.#context;
      const text = parseInput(taskPromptSchema, prompt);
      const row = await this.#findForUser(id, "reply to");
      requireCheckout(row);
      const accounts = await gateway.accounts({ cwd: folderOf(row) });
      const replied = store.update(row.task.id, (record) => {
        record.job.messages.push(text);
        if (!hasEnded(record.task)) return;
        this.#requireFree(record);
        reopen(this.#context, record, accounts);
      });
      return this.#carryOn(replied, accounts);
    });
  }

  retry(id: string): Promise<Task> {
    return this.#review(id, "retry", async (record) => {
      const { gateway, store } = this.#context;
      const { task } = record;
      if (task.state === "applied") {
        throw new StitchworkError(
          "INVALID_ARGUMENT",
          `The task ${task.id} is already applied. Undo that first, or reply to it.`,
        );
      }
      const repository = await repositoryOf(record, gateway.environment());
      const accounts = await gateway.accounts({ cwd: folderOf(record) });
      // One that only lacked the right account goes on from where it is.
      if (hasEnded(task)) await removeSavedWorktree(this.#context, repository, task.id);
      const move = hasEnded(task) ? await rebase(this.#context, repository, record) : undefined;
      const retried = store.update(task.id, (own) => {
        move?.(own);
        reopen(this.#context, own, accounts);
      });
      return this.#carryOn(retried, accounts);
    });
  }

  cancel(id: string): Promise<Task> {
    return this.#call(async () => {
      const { store, owner } = this.#context;
      const { task } = await this.#findForUser(id, "cancel");
      for (;;) {
        const record = store.update(task.id, (own) => {
          if (hasEnded(own.task)) return;
          own.job.isCancelled = true;
          if (!store.liveness()(own)) own.owner = owner;
        });
        if (hasEnded(record.task)) return record.task;
        this.#scheduler.wake();
        await sleep(POLL_MS / 2, undefined, { signal: this.#closing.signal });
      }
    });
  }

  async drop(id: string): Promise<{ id: string; keptAt?: string }> {
    const { task } = await this.#findForUser(id, "drop");
    requireNoFollower(this.#context.store, task.id);
    await this.cancel(task.id);
    return this.#review(task.id, "drop", (record) => dropTask(this.#context, record));
  }

  async resume(): Promise<void> {
    const orphans = this.#reader.orphans();
    if (orphans.length > 0) {
      await this.#call(() => resumeTasks(this.#context, this.#scheduler, orphans));
    }
  }

  async idle(): Promise<void> {
    do {
      await Promise.allSettled(this.#calls);
      await this.#scheduler.idle();
    } while (this.#calls.size > 0);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#stopListening();
    await this.#scheduler.close();
    await this.idle();
    this.#leave?.();
    this.#leave = undefined;
    this.#context.store.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #call<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.#closing.signal.aborted) {
      throw new StitchworkError("GATEWAY_CLOSED", "The task queue is closed. Create a new one.");
    }
    this.#leave ??= this.#context.store.enter(this.#context.owner);
    const call = work();
    this.#calls.add(call);
    return call.finally(() => this.#calls.delete(call));
  }

  async #findForUser(id: string, verb: string): Promise<TaskRow> {
    const row = this.#reader.find(id);
    const { gateway, store } = this.#context;
    // Only the caller matters here, and the checkout may be gone.
    const cwd = [row.task.cwd, gateway.cwd, store.folder].find((folder) => existsSync(folder));
    const { byAgent } = await gateway.validate({ cwd, permissions: "deny-all" });
    if (byAgent) {
      throw new StitchworkError("UNAUTHORIZED", `An agent cannot ${verb} a task. Ask the user to.`);
    }
    this.#roots.add(row.root);
    return row;
  }

  /** Keeps a task that nobody works on for this call alone. */
  #review<Result>(
    id: string,
    verb: string,
    work: (record: TaskRecord) => Promise<Result>,
  ): Promise<Result> {
    return this.#call(async () => {
      const { store } = this.#context;
      const { task } = await this.#findForUser(id, verb);
      // The scheduler passes over what has not got this queue's own id.
      const reviewer = randomUUID();
      const leave = store.enter(reviewer);
      try {
        const record = store.update(task.id, (own) => {
          this.#requireFree(own);
          own.owner = reviewer;
        });
        return await work(record);
      } finally {
        leave();
        store.transaction(() => {
          if (store.row(task.id)?.owner !== reviewer) return;
          store.update(task.id, (own) => (own.owner = undefined));
        });
      }
    });
  }

  #requireFree(record: TaskRecord): void {
    if (!this.#context.store.liveness()(record)) return;
    const { id, state } = record.task;
    const message = hasEnded(record.task)
      ? `Another command is busy with the task ${id}. Try again.`
      : `The task ${id} is ${state}. Wait for it, or cancel it.`;
    throw new StitchworkError("TASK_BUSY", message, { retryable: true });
  }

  /** Starts a reopened task, and those that were held up by it. */
  async #carryOn(record: TaskRecord, accounts: AgentAccount[]): Promise<Task> {
    const { store } = this.#context;
    store.transaction(() => reopenFollowers(this.#context, record, accounts));
    this.#scheduler.wake();
    const { task } = store.record(record.task.id);
    await this.resume();
    return task;
  }
}
