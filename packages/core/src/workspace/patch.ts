import { mkdirSync, writeFileSync } from "node:fs";
import { parse, join, relative, sep } from "node:path";

import type { Environment } from "../base/home.ts";
import { isInside } from "../base/paths.ts";
import { TempFolder } from "../process/temp-folder.ts";
import { Git } from "./git.ts";
import type { KeptDifference } from "./kept-files.ts";

const SIDES = ["before", "after"] as const;

/** The changes as `git diff` prints them. Git compares two commits in a repository of its own. */
export async function writePatch(
  files: readonly KeptDifference[],
  root: string,
  env: Environment,
): Promise<Buffer> {
  const temp = new TempFolder();
  try {
    // This is all that makes a repository, and no template of the user's comes with it.
    for (const name of ["objects", "refs"]) {
      mkdirSync(join(temp.path, ".git", name), { recursive: true });
    }
    writeFileSync(join(temp.path, ".git/HEAD"), "ref: refs/heads/before\n");
    const git = new Git(temp.path, env);
    const commits = SIDES.flatMap((side) => commitOf(side, files, root));
    await git.bytes(["fast-import", "--quiet"], Buffer.concat(commits));
    return await git.bytes(["diff-tree", "--patch", "--find-renames", ...SIDES]);
  } finally {
    temp.remove();
  }
}

/** One commit, in the language of `git fast-import`. */
function commitOf(
  side: (typeof SIDES)[number],
  files: readonly KeptDifference[],
  root: string,
): Buffer[] {
  const entries = files.flatMap(({ path, [side]: version }) => {
    if (!version) return [];
    const header = `M ${version.mode} inline ${quoted(nameOf(path, root))}\ndata ${version.bytes.length}\n`;
    return [Buffer.from(header), version.bytes];
  });
  return [Buffer.from(`commit refs/heads/${side}\ncommitter - <> 0 +0000\ndata 0\n`), ...entries];
}

/** A file outside the project goes by its whole path. Git takes no `.git` in a name. */
function nameOf(path: string, root: string): string {
  const steps = relative(isInside(root, path) ? root : parse(path).root, path).split(sep);
  return steps.map((step) => step.replace(/^\.git$/i, "_git")).join("/");
}

function quoted(name: string): string {
  return `"${name.replaceAll(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}
