import { existsSync } from "node:fs";
import { dirname, join } from "node:path";

/** The folders from the root of the repository down to `cwd`. Outside a repository, just `cwd`. */
export function projectFolders(cwd: string, markers: readonly string[] = [".git"]): string[] {
  const isRoot = (folder: string): boolean =>
    markers.some((name) => existsSync(join(folder, name)));
  const folders = [cwd];
  for (let folder = cwd; !isRoot(folder); folder = dirname(folder)) {
    if (dirname(folder) === folder) return [cwd];
    folders.unshift(dirname(folder));
  }
  return folders;
}

/** Every place where a project may keep files of these names, outermost first. */
export function projectFiles(cwd: string, names: readonly string[]): string[] {
  return projectFolders(cwd).flatMap((folder) => names.map((name) => join(folder, name)));
}

/** The folders from the top of the file system down to `folder`. */
export function foldersDownTo(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [...foldersDownTo(dirname(folder)), folder];
}
