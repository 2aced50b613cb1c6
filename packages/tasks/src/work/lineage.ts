// How a task that comes after another builds on it.
import { isPrivate, moveBranch } from "../git/branches.ts";
import type { Repository } from "../git/repository.ts";
import { overlay } from "../git/trees.ts";
import type { Ancestor, TaskRecord } from "../read/record.ts";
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
    job.forkPoint = parent.job.forkPoint;
    const nearest = { id: parent.task.id, commit, landed: parent.job.landed };
    job.ancestors = [nearest, ...(parent.job.ancestors ?? [])];
  });
}

/** The latest commit in a task's past whose content the checkout has. What came since is what `apply` brings. */
export async function mergeBaseOf(
  store: TaskStore,
  repository: Repository,
  { job }: TaskRecord,
  checkoutTree: string,
): Promise<string> {
  const ofAncestors = (job.ancestors ?? []).flatMap((each) => appliedPartOf(store, each) ?? []);
  const applied = job.landed ? [job.landed, ...ofAncestors] : ofAncestors;
  for (const [index, commit] of applied.entries()) {
    // The user may have thrown it away with git, and then has each of its files as it was before.
    const before = applied[index + 1] ?? job.forkPoint;
    if ((await overlay(repository, checkoutTree, commit, before)) !== checkoutTree) return commit;
  }
  return job.forkPoint;
}

/** The tasks below one whose changes come along when it is merged from `base`. */
export function ancestorsSince({ job }: TaskRecord, base: string): Ancestor[] {
  const { ancestors = [] } = job;
  if (base === job.landed) return [];
  const end = ancestors.findIndex(({ commit }) => commit === base);
  return end < 0 ? ancestors : ancestors.slice(0, end);
}

/** Before a task is forgotten, those that build on it note how much of it was applied. */
export function handDown(store: TaskStore, { root, task }: TaskRecord): void {
  for (const row of store.ofRepository(root).filter((each) => each.task.after)) {
    store.update(row.task.id, ({ job }) => {
      const ancestor = job.ancestors?.find(({ id }) => id === task.id);
      if (ancestor) ancestor.landed = appliedPartOf(store, ancestor);
    });
  }
}

/** The ancestor's commit if that was applied, or else an earlier one of its rounds that was. */
function appliedPartOf(store: TaskStore, ancestor: Ancestor): string | undefined {
  if (!store.row(ancestor.id)) return ancestor.landed;
  const { landed } = store.record(ancestor.id).job;
  // A later round holds this one too.
  return landed === undefined || landed === ancestor.landed ? landed : ancestor.commit;
}
