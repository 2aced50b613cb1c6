// Reads folders into git's trees, and combines trees. The user's index is never written.
import {
  copyFileSync,
  existsSync,
  lstatSync,
  mkdtempSync,
  rmSync,
  statSync,
  utimesSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import type { FileChange } from "@stitchwork/core";
import { StitchworkError } from "@stitchwork/core/base";

import type { GitPlace, Repository } from "./repository.ts";

/** These are nobody's work, even in a project that forgot to ignore them. */
export const NEVER_COMMITTED = ["--exclude=node_modules", "--exclude=.venv"];

const KINDS: Readonly<Record<string, FileChange["kind"]>> = { A: "added", D: "deleted" };

/** What a folder holds. */
export interface Reading {
  readonly tree: string;
  /** Untracked repositories inside it, which no tree can hold. */
  readonly repositories: string[];
}

/** The user's checkout at one moment. */
export interface Checkout {
  readonly commit: string;
  readonly tree: string;
  /** Whether `commit` was made to hold uncommitted work. */
  readonly isDirty: boolean;
}

export async function withScratch<Result>(
  use: (folder: string) => Promise<Result>,
): Promise<Result> {
  const folder = mkdtempSync(join(tmpdir(), "stitchwork-git-"));
  try {
    return await use(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Brings an index up to date with its folder. It leaves out the `skipped` paths, whatever git is told to ignore. */
export async function readFolder(
  repository: Repository,
  place: GitPlace,
  skipped: readonly string[] = [],
): Promise<Reading> {
  const more = skipped.map((path) => `--exclude=/${path.replaceAll(/[*?[\\ ]/g, "\\$&")}`);
  await repository.bytes(["add", "--update"], place);
  const listing = await repository.bytes(
    ["ls-files", "-z", "--others", "--exclude-standard", ...NEVER_COMMITTED, ...more],
    place,
  );
  // As Latin-1, a name that is not UTF-8 keeps its bytes.
  const others = listing.toString("latin1").split("\0").filter(Boolean);
  const files = others.filter((path) => !path.endsWith("/"));
  if (files.length > 0) {
    const input = Buffer.from(files.join("\0"), "latin1");
    await repository.bytes(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], {
      ...place,
      input,
    });
  }
  return {
    tree: await repository.text(["write-tree"], place),
    repositories: others
      .filter((path) => path.endsWith("/"))
      .map((path) => Buffer.from(path, "latin1").toString()),
  };
}

/** The checkout as it is now, with its uncommitted and untracked work. */
export async function readCheckout(repository: Repository): Promise<Checkout> {
  const reading = withScratch((scratch) => {
    const [own, index] = [join(repository.gitFolder, "index"), join(scratch, "index")];
    if (existsSync(own)) {
      // Git trusts the times of those files only that are older than the index.
      const before = new Date(statSync(own).mtimeMs - 1000);
      copyFileSync(own, index);
      utimesSync(index, before, before);
    }
    return readFolder(repository, { index });
  });
  const readHead = async (): Promise<(string | undefined)[]> => {
    const tip = await repository.tipOf("HEAD");
    return [tip, tip && (await repository.treeOf(tip))];
  };
  const [{ tree }, [head, headTree]] = await Promise.all([reading, readHead()]);
  if (head && tree === headTree) return { commit: head, tree, isDirty: false };
  return { commit: await repository.commit(tree, head, "Uncommitted work"), tree, isDirty: true };
}

/** A tree in which each file that differs between `from` and `to` is as in `to`. */
export async function overlay(
  repository: Repository,
  tree: string,
  from: string,
  to: string,
): Promise<string> {
  if (from === to) return tree;
  if (from === tree) return to;
  const differences = (await repository.bytes(["diff-tree", "-r", "-z", from, to])).toString(
    "latin1",
  );
  const entries = differences.replaceAll(/:\d+ (\d+) \w+ (\w+) \w+\0([^\0]+)\0/g, "$1 $2\t$3\0");
  return withScratch(async (scratch) => {
    const index = join(scratch, "index");
    await repository.bytes(["read-tree", tree], { index });
    await repository.bytes(["update-index", "-z", "--index-info"], {
      index,
      input: Buffer.from(entries, "latin1"),
    });
    return repository.text(["write-tree"], { index });
  });
}

/** Merges two trees that both come from the commit `base`. The tree has markers where they conflict. */
export async function merge(
  repository: Repository,
  { base, ours, theirs }: Record<"base" | "ours" | "theirs", string>,
): Promise<{ tree: string; conflicts: string[] }> {
  const baseTree = await repository.treeOf(base);
  if (ours === baseTree || ours === theirs) return { tree: theirs, conflicts: [] };
  // Only git 2.40 can be told the base. With these as parents, any finds it.
  const sides = await Promise.all(
    [ours, theirs].map((tree) => repository.commit(tree, base, "A side of a merge")),
  );
  const args = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ...sides];
  const [tree = "", ...conflicts] = await repository
    .entries(args, { allowedExit: 1 })
    .catch((cause: Error) => {
      if (!/usage: git merge-tree|unknown rev --write-tree/.test(cause.message)) throw cause;
      throw new StitchworkError(
        "TASKS_UNAVAILABLE",
        "Merging a task needs git 2.38 or later. Upgrade git.",
        { cause },
      );
    });
  return { tree, conflicts };
}

export async function changesBetween(
  repository: Repository,
  from: string,
  to: string,
): Promise<FileChange[]> {
  const listing = await repository.bytes(["diff-tree", "-r", "-z", "--name-status", from, to]);
  return [...listing.toString().matchAll(/(\w)\0([^\0]+)\0/g)].map(
    ([, status = "", path = ""]) => ({
      path,
      kind: KINDS[status] ?? "modified",
    }),
  );
}

export async function countChangedLines(
  repository: Repository,
  from: string,
  to: string,
): Promise<number> {
  const lines = await repository.text(["diff-tree", "-r", "-M", "--numstat", from, to]);
  return [...lines.matchAll(/^(\d+)\t(\d+)/gm)].reduce(
    (sum, [, added, removed]) => sum + Number(added) + Number(removed),
    0,
  );
}

/** Those of some paths whose files in the checkout are not as in a tree, although git may ignore them. */
export function differingFiles(
  repository: Repository,
  tree: string,
  paths: readonly string[],
): Promise<string[]> {
  const isFolder = (path: string): boolean => {
    try {
      return lstatSync(join(repository.root, path)).isDirectory();
    } catch {
      return false;
    }
  };
  return withScratch(async (scratch) => {
    const index = join(scratch, "index");
    const input = paths.filter((path) => !isFolder(path)).join("\0");
    await repository.bytes(["read-tree", tree], { index });
    await repository.bytes(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], {
      index,
      input,
    });
    const found = await repository.text(["write-tree"], { index });
    return (await changesBetween(repository, tree, found)).map(({ path }) => path);
  });
}
