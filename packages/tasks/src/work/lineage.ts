// How a task that comes after another builds on it.
import { isPrivate, moveBranch } from "../git/branches.ts";
import type { Repository } from "../git/repository.ts";
import type { TaskRecord } from "../read/record.ts";
import type { TaskStore } from "../read/store.ts";

/** Puts a task on the result of the one that it comes after. */
export async function startFrom(
  store: TaskStore,
  repository: Repository,
  { task }: TaskRecord,
  parent: TaskRecord,
): Promise<void> {
  const commit = (await repository.tipOf(parent.task.branch)) ?? parent.task.commit;
  const branch = await moveBranch(repository, task, commit, {
    tasksFolder: store.folder,
    makePrivate: isPrivate(parent.task.branch),
  });
  store.update(task.id, ({ task: own, job }) => {
    Object.assign(own, { branch, base: commit, commit });
    job.origin = parent.job.origin;
    job.forkPoint = mergeBaseOf(store, parent);
    job.ancestors = [{ id: parent.task.id, commit }, ...(parent.job.ancestors ?? [])];
  });
}

/** The latest commit in a task's past whose content the checkout has had. What came since is what `apply` brings. */
export function mergeBaseOf(store: TaskStore, { job }: TaskRecord): string {
  const applied = job.ancestors?.find(({ id, commit }) => {
    const ancestor = store.row(id) && store.record(id);
    return ancestor?.job.landed === commit || ancestor?.task.state === "applied";
  });
  return job.landed ?? applied?.commit ?? job.forkPoint;
}
