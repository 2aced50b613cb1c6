import { join, relative } from "node:path";

import { isInside } from "./paths.ts";

/** A folder that stands for another, as a git worktree does. Both paths are real ones. */
export interface FolderCopy {
  readonly of: string;
  readonly at: string;
}

/** The path in the original that a path in the copy stands for. Any other path stays as it is. */
export function inOriginal(copy: FolderCopy | undefined, path: string): string {
  return copy && isInside(copy.at, path) ? join(copy.of, relative(copy.at, path)) : path;
}

/** Where a path of the original, or a folder around it, lies in the copy. */
export function inCopy(copy: FolderCopy | undefined, path: string): string[] {
  if (!copy) return [];
  if (isInside(copy.of, path)) return [join(copy.at, relative(copy.of, path))];
  return isInside(path, copy.of) ? [copy.at] : [];
}
