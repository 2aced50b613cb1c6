// The refs of tasks. No commit that holds work loses its last ref here.
import type { Task } from "../read/task.ts";
import { refOf, type Repository } from "./repository.ts";
import { inTurn } from "./turns.ts";

const SLUG_LENGTH = 40;

type Branched = Pick<Task, "id" | "branch" | "base" | "commit">;

/** Outside `refs/heads`, so that `git push --all` leaves it out. */
export function privateRef(id: string): string {
  return `refs/stitchwork/tasks/${id}`;
}

export function isPrivate(branch: string): boolean {
  return branch.startsWith("refs/");
}

export function branchName(id: string, title: string): string {
  const words =
    title
      .toLowerCase()
      .slice(0, SLUG_LENGTH)
      .match(/[a-z\d]+/g) ?? [];
  return `stitchwork/${[id, ...words].join("-")}`;
}

/** Moves a task to a commit, and gives its branch, which is private from now on if it must be. */
export function moveBranch(
  repository: Repository,
  task: Branched,
  commit: string,
  {
    tasksFolder,
    makePrivate = false,
    keepsOld = false,
  }: { tasksFolder: string; makePrivate?: boolean; keepsOld?: boolean },
): Promise<string> {
  return inTurn(repository, tasksFolder, async () => {
    const { tip, isCheckedOut } = await inspect(repository, task.branch);
    // Moving a branch that is checked out would change what `git status` says there.
    const branch = makePrivate || isCheckedOut ? privateRef(task.id) : task.branch;
    const holdsOtherWork = tip && tip !== task.base && (keepsOld || tip !== task.commit);
    await repository.updateRefs([
      `update ${refOf(branch)} ${commit}`,
      ...(holdsOtherWork ? [`update ${keptRef(task.id, tip)} ${tip}`] : []),
      ...(tip && branch !== task.branch && !isCheckedOut
        ? [`delete ${refOf(task.branch)} ${tip}`]
        : []),
    ]);
    return branch;
  });
}

/** Removes a task's branch, and names the ref that keeps its work, if it has any. */
export function retireBranch(
  repository: Repository,
  task: Branched,
  tasksFolder: string,
): Promise<string | undefined> {
  return inTurn(repository, tasksFolder, async () => {
    const { tip, isCheckedOut } = await inspect(repository, task.branch);
    if (!tip || isCheckedOut) return tip && task.branch;
    const kept = tip === task.base ? undefined : keptRef(task.id, tip);
    await repository.updateRefs([
      ...(kept ? [`update ${kept} ${tip}`] : []),
      `delete ${refOf(task.branch)} ${tip}`,
    ]);
    return kept;
  });
}

function keptRef(id: string, commit: string): string {
  return `refs/stitchwork/kept/${id}-${commit.slice(0, 8)}`;
}

async function inspect(
  repository: Repository,
  branch: string,
): Promise<{ tip: string | undefined; isCheckedOut: boolean }> {
  const line = await repository.text([
    "for-each-ref",
    "--format=%(objectname) %(worktreepath)",
    refOf(branch),
  ]);
  const [tip, checkout] = line.split(" ");
  return { tip: tip || undefined, isCheckedOut: checkout !== undefined };
}
