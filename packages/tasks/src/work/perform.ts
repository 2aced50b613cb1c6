// Takes a task as far as it can go now, and records where that is. A crash at any point loses no work.
import { setTimeout as sleep } from "node:timers/promises";

import { messageOf } from "@stitchwork/core/base";

import type { Repository } from "../git/repository.ts";
import { repositoryOf, requireCheckout } from "../read/checkout.ts";
import type { Ending, TaskRecord } from "../read/record.ts";
import type { TaskStore } from "../read/store.ts";
import { hasEnded } from "../read/task.ts";
import type { QueueContext } from "./context.ts";
import { notify } from "./notify.ts";
import { rankRivals } from "./ranking.ts";
import { warningsAbout } from "./review-notes.ts";
import { type Pause, TaskRun } from "./task-run.ts";
import { worktreeOf } from "./workplace.ts";

const MOST_WARNINGS = 20;
const RETRY_MS = 1000;
const CANCELLED: Ending = { state: "cancelled" };

/** An abort stands for a cancel if the task says so, and otherwise for the queue's end. */
export async function perform(
  context: QueueContext,
  id: string,
  signal: AbortSignal,
): Promise<void> {
  const { store, gateway } = context;
  const { job } = store.record(id);
  let ending: Ending | Pause;
  try {
    const repository = await repositoryOf(store.record(id), gateway.environment());
    const run = new TaskRun(context, repository, id, signal);
    ending = job.ending ?? (job.isCancelled ? CANCELLED : await run.work().catch(failure));

    const wasStopped = ending.state !== "done" && (signal.aborted || gateway.isClosed());
    if (wasStopped && store.record(id).job.isCancelled) ending = CANCELLED;
    else if (wasStopped && !job.ending) return;

    // The checkout may have gone meanwhile, and git would not say so plainly.
    requireCheckout(store.record(id));
    await run.save();
    if (ending.state !== "waiting") await putAway(context, repository, id, ending);
  } catch (error) {
    ending = failure(error);
  }

  const record = await conclude(store, id, ending, signal);
  if (hasEnded(record.task)) await notify(context, record);
}

/** It holds out on a full disk, or an agent would be asked for the same work again. */
async function conclude(
  store: TaskStore,
  id: string,
  ending: Ending | Pause,
  signal: AbortSignal,
): Promise<TaskRecord> {
  for (;;) {
    try {
      return store.transaction(() => {
        const { task } = store.update(id, (record) => settle(record, ending));
        rankRivals(store, task);
        return store.record(id);
      });
    } catch (error) {
      if (signal.aborted) throw error;
      await sleep(RETRY_MS);
    }
  }
}

function failure(error: unknown): Ending {
  return { state: "failed", reason: messageOf(error) };
}

async function putAway(
  context: QueueContext,
  repository: Repository,
  id: string,
  ending: Ending,
): Promise<void> {
  const { store } = context;
  // On record first, so that after a crash only the worktree is left to do.
  store.update(id, ({ job }) => (job.ending = ending));
  try {
    await worktreeOf(context, repository, id).remove();
    store.update(id, ({ task }) => (task.worktree = undefined));
  } catch (error) {
    const warning = `Its worktree could not be removed: ${messageOf(error)}`;
    store.update(id, ({ task }) => task.warnings.push(warning));
  }
}

function settle(record: TaskRecord, ending: Ending | Pause): void {
  const { task, job } = record;
  Object.assign(task, { state: ending.state, reason: ending.reason });
  record.slot = undefined;
  job.pause = ending.state === "waiting" ? ending.pause : undefined;
  if (ending.state === "waiting") return;

  const hasReply = job.sentCount < job.messages.length && !job.isCancelled;
  Object.assign(job, {
    ending: undefined,
    isCancelled: undefined,
    crashes: undefined,
    parent: undefined,
  });
  if (hasReply && ending.state === "done") {
    Object.assign(task, { state: "queued", verified: false });
    return;
  }
  task.endedAt = Date.now();
  task.warnings = [...new Set([...warningsAbout(task), ...task.warnings])].slice(0, MOST_WARNINGS);
  record.owner = undefined;
}
