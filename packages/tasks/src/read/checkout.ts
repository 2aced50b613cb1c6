// A task may outlast the folders that it was added for.
import { existsSync } from "node:fs";

import { type Environment, StitchworkError } from "@stitchwork/core/base";

import { Repository } from "../git/repository.ts";
import type { TaskRow } from "./record.ts";

/** Throws if a task's checkout is gone. */
export function requireCheckout({ root, task }: TaskRow): void {
  if (Repository.isAt(root)) return;
  const files = task.worktree ? ` Its files are in ${task.worktree}.` : "";
  const message = `The task ${task.id} belongs to ${root}, which was moved or deleted. Move the folder back, or get the work from ${task.branch} with git and drop the task.${files}`;
  throw new StitchworkError("INVALID_ARGUMENT", message);
}

export async function repositoryOf(row: TaskRow, env: Environment): Promise<Repository> {
  requireCheckout(row);
  return Repository.open(row.root, env);
}

/** The folder whose settings and accounts a task has. Its own may not be on the branch that the user is on now. */
export function folderOf({ root, task }: TaskRow): string {
  return existsSync(task.cwd) ? task.cwd : root;
}
