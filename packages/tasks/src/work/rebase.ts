// Moves a task's work onto the checkout as it is now, for a retry.
import { moveBranch } from "../git/branches.ts";
import type { Repository } from "../git/repository.ts";
import { merge, readCheckout } from "../git/trees.ts";
import type { TaskRecord } from "../read/record.ts";
import type { QueueContext } from "./context.ts";
import { mergeBaseOf } from "./lineage.ts";
import { retryBriefing } from "./requests.ts";
import { describeChanges } from "./review-notes.ts";

/** Gives the change to make to the task's record, so that it can be made together with its reopening. */
export async function rebase(
  { store }: QueueContext,
  repository: Repository,
  record: TaskRecord,
): Promise<(record: TaskRecord) => void> {
  const { task, job } = record;
  const failure = task.state === "failed" ? task.reason : undefined;
  const brief = (own: TaskRecord, hasMoved: boolean, conflicts: string[]): void => {
    if (job.sentCount > 0) own.job.briefing = retryBriefing({ hasMoved, conflicts, failure });
    own.job.conflicts = conflicts;
  };

  const checkout = await readCheckout(repository);
  const base = await mergeBaseOf(store, repository, record, checkout.tree);
  // An unfinished task stays on the one below it, or that one's change would become its own.
  const isOnUnapplied =
    task.after !== undefined && task.state !== "done" && (!job.ancestors || base !== task.base);
  if (isOnUnapplied || checkout.tree === (await repository.treeOf(task.base))) {
    return (own) => brief(own, false, job.conflicts ?? []);
  }

  const theirs = await repository.treeOf((await repository.tipOf(task.branch)) ?? task.commit);
  const { tree, conflicts } = await merge(repository, { base, ours: checkout.tree, theirs });
  const commit =
    tree === checkout.tree
      ? checkout.commit
      : await repository.commit(tree, checkout.commit, task.title);
  const changes = await describeChanges(repository, { ...task, base: checkout.commit }, commit);
  const branch = await moveBranch(repository, task, commit, {
    tasksFolder: store.folder,
    makePrivate: checkout.isDirty,
    keepsOld: true,
  });
  return (own) => {
    Object.assign(own.task, {
      ...changes,
      base: checkout.commit,
      commit,
      branch,
      failedOnBase: undefined,
    });
    Object.assign(own.job, {
      origin: checkout.commit,
      forkPoint: checkout.commit,
      parent: checkout.commit,
      ancestors: [],
      landed: undefined,
      undoable: undefined,
      baseCheck: undefined,
    });
    brief(own, true, [...new Set([...(job.conflicts ?? []), ...conflicts])]);
  };
}
