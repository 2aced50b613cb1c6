import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join, posix } from "node:path";

import { Repository } from "./repository.ts";

/** A submodule's files in a worktree. */
export interface Submodule {
  /** From the top of the outermost repository. */
  readonly path: string;
  readonly index: string;
  tree: string;
}

/**
 * Fills the submodules of a tree from the checkout's own copies, so that no network is needed. One
 * that the checkout has not fetched stays empty here too.
 */
export async function fillSubmodules(
  repository: Repository,
  tree: string,
  { folder, indexPrefix, below = "" }: { folder: string; indexPrefix: string; below?: string },
): Promise<Submodule[]> {
  if (!existsSync(join(folder, below, ".gitmodules"))) return [];
  const filled: Submodule[] = [];
  for (const entry of await repository.entries(["ls-tree", "-r", "-z", tree])) {
    const [, commit = "", name] = /^160000 commit (\w+)\t(.+)$/s.exec(entry) ?? [];
    if (!name || !existsSync(join(repository.root, name, ".git"))) continue;

    const own = await Repository.open(join(repository.root, name), repository.env);
    const path = posix.join(below, name);
    const place = { folder: join(folder, path), index: `${indexPrefix}-${filled.length}` };
    for (const stale of [place.folder, place.index]) {
      rmSync(stale, { recursive: true, force: true });
    }
    mkdirSync(place.folder);
    await own.bytes(["read-tree", "--reset", "-u", commit], place);
    const inner = await fillSubmodules(own, commit, {
      folder,
      indexPrefix: place.index,
      below: path,
    });
    filled.push({ path, index: place.index, tree: await own.treeOf(commit) }, ...inner);
  }
  return filled;
}
