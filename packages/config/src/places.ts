import { existsSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";

import { projectFolders } from "@stitchwork/core/base";

export const PROJECT_FILE = "stitchwork.config.json";
export const USER_FILE = "config.json";

/** The repository, or lone folder, that someone works in. */
export interface Project {
  readonly root: string;
  /** From the working folder up to the root. */
  readonly folders: readonly string[];
  /** The config file that is nearest to the working folder. */
  readonly file: string | undefined;
}

/** A path with its links resolved, if it exists. */
export function realPath(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : resolve(path);
}

/** The project around a folder. */
export function findProject(cwd: string): Project {
  const folders = projectFolders(realPath(cwd)).reverse();
  const file = folders.map((folder) => join(folder, PROJECT_FILE)).find(existsSync);
  return { root: folders.at(-1) ?? cwd, folders, file };
}

/** For a linked worktree, the same place in the repository's main checkout. */
export function inMainCheckout({ root, folders, file }: Project): Project | undefined {
  const pointer = join(root, ".git");
  const targetOf = (path: string): string =>
    realPath(
      resolve(
        dirname(path),
        readFileSync(path, "utf8")
          .replace(/^gitdir:/, "")
          .trim(),
      ),
    );
  try {
    const entry = targetOf(pointer);
    const main = resolve(entry, "../../..");
    // Any folder can claim to be a worktree, so the repository must name it too.
    if (
      dirname(entry) !== join(main, ".git/worktrees") ||
      targetOf(join(entry, "gitdir")) !== pointer
    ) {
      return undefined;
    }
    const moved = (path: string): string => join(main, relative(root, path));
    return { root: main, folders: folders.map(moved), file: file && moved(file) };
  } catch {
    return undefined;
  }
}
