// An agent may write a file that git ignores. No branch holds that, and it must outlast the worktree.
import { lstatSync } from "node:fs";
import { cp, readdir } from "node:fs/promises";
import { join } from "node:path";

/** What builds and test runs make again. */
const REPRODUCIBLE =
  /(^|\/)(dist|target|coverage|\.coverage|__pycache__|\.\w*_?cache|\.next|\.nuxt|\.turbo|\.gradle|\.tox)(\/|$)|\.(log|pyc|o|class|tsbuildinfo)$/;

const MOST_BYTES = 20 * 1024 * 1024;

/** The ignored paths that an agent has written. */
export interface IgnoredWork {
  readonly kept: string[];
  readonly tooLarge: string[];
}

/** Copies those of a folder's ignored paths that have changed since a time. */
export async function keepIgnoredWork(
  folder: string,
  paths: readonly string[],
  { since, target }: { since: bigint; target: string },
): Promise<IgnoredWork> {
  const work: IgnoredWork = { kept: [], tooLarge: [] };
  let room = MOST_BYTES;
  for (const path of paths.filter((each) => !REPRODUCIBLE.test(each))) {
    const files = await Array.fromAsync(filesChangedSince(folder, path, since));
    const size = files.reduce((sum, file) => sum + file.size, 0);
    if (size > room) work.tooLarge.push(path);
    else if (files.length > 0) {
      room -= size;
      for (const file of files) await cp(join(folder, file.path), join(target, file.path));
      work.kept.push(path);
    }
  }
  return work;
}

/** Links are left out, since one may lead to a file that the agent was not allowed to read. */
async function* filesChangedSince(
  folder: string,
  path: string,
  time: bigint,
): AsyncGenerator<{ path: string; size: number }> {
  const stats = lstatSync(join(folder, path), { bigint: true, throwIfNoEntry: false });
  if (stats?.isFile() && stats.ctimeNs > time) yield { path, size: Number(stats.size) };
  for (const name of stats?.isDirectory() ? await readdir(join(folder, path)) : []) {
    yield* filesChangedSince(folder, join(path, name), time);
  }
}
