import { existsSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";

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
