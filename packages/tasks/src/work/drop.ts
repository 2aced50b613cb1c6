// Forgets a task, and deletes none of its work.
import { existsSync } from "node:fs";

import { StitchworkError } from "@stitchwork/core/base";

import { retireBranch } from "../git/branches.ts";
import { Repository } from "../git/repository.ts";
import type { TaskRecord } from "../read/record.ts";
import type { TaskStore } from "../read/store.ts";
import type { QueueContext } from "./context.ts";
import { handDown } from "./lineage.ts";
import { rankRivals } from "./ranking.ts";
import { removeSavedWorktree, worktreeOf } from "./workplace.ts";

/** Throws if another task has yet to start from this one. */
export function requireNoFollower(store: TaskStore, id: string): void {
  const next = store
    .open()
    .find(({ task }) => task.after === id && !store.record(task.id).job.ancestors);
  if (!next) return;
  const message = `The task ${next.task.id} is waiting to start from ${id}. Drop that one first.`;
  throw new StitchworkError("TASK_BUSY", message);
}

export async function dropTask(
  context: QueueContext,
  record: TaskRecord,
): Promise<{ id: string; keptAt?: string }> {
  const { store } = context;
  const { task } = record;
  const keptAt = await clearAway(context, record);
  store.transaction(() => {
    handDown(store, record);
    store.delete(task.id);
    rankRivals(store, task);
  });
  return { id: task.id, keptAt };
}

/** Says where the task's work is afterwards. */
async function clearAway(
  context: QueueContext,
  { root, task }: TaskRecord,
): Promise<string | undefined> {
  if (!Repository.isAt(root)) {
    // With the checkout gone, a worktree may be all that is left.
    return task.worktree && existsSync(task.worktree) ? task.worktree : task.branch;
  }
  const repository = await Repository.open(root, context.gateway.environment());
  await removeSavedWorktree(context, repository, task.id);
  // An `apply` that was killed leaves this one.
  await worktreeOf(context, repository, task.id, "merge").remove();
  return retireBranch(repository, task, context.store.folder);
}
