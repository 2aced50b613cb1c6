// Gives a worktree the ignored files that its tests need.
import { execFile } from "node:child_process";
import {
  existsSync,
  globSync,
  lstatSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { cp } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { promisify } from "node:util";

import { isInside } from "@stitchwork/core/base";
import { glob } from "tinyglobby";

import type { GitPlace, Repository } from "./repository.ts";
import { NEVER_COMMITTED } from "./trees.ts";

const DEPENDENCIES =
  /(^|\/)(node_modules|bower_components|\.yarn|\.pnp\.(cjs|loader\.mjs)|\.venv|venv|vendor|Pods|deps)(\/|$)/;

/** Where package managers write the project's full path: links, launchers and editable installs. */
const SELF_REFERENCES = [
  "*",
  "@*/*",
  "{.bin,bin}/*",
  "{lib/*,Lib}/site-packages/{*.pth,*.egg-link,__editable__*.py}",
];
const MAX_LAUNCHER_BYTES = 256 * 1024;

/** Where the file system can, the copy shares its blocks with the original. */
const CLONE_FLAGS: Partial<Record<NodeJS.Platform, string[]>> = {
  linux: ["-a", "--reflink=auto"],
  darwin: ["-a", "-c"],
};

/** The checkout's dependency folders, from its top. */
export async function findDependencies(repository: Repository): Promise<string[]> {
  const ignored = await findIgnored(repository);
  return ignored.filter((path) => DEPENDENCIES.test(path)).map((path) => path.replace(/\/$/, ""));
}

/** What a worktree has that git ignores, other than dependencies and the paths that were `copied` there. */
export async function findMade(
  repository: Repository,
  place: Required<GitPlace>,
  copied: readonly string[],
): Promise<string[]> {
  function madeIn(path: string): string[] {
    if (DEPENDENCIES.test(path) || copied.some((copy) => isInside(copy, path))) return [];
    const holdsCopy = path.endsWith("/") && copied.some((copy) => isInside(path, copy));
    if (!holdsCopy) return [path];
    return readdirSync(join(place.folder, path), { withFileTypes: true }).flatMap((entry) =>
      madeIn(`${path}${entry.name}${entry.isDirectory() ? "/" : ""}`),
    );
  }
  return (await findIgnored(repository, place)).flatMap(madeIn);
}

/** Copies those that have a place in the worktree, and names them. With a link, the tests would load the checkout's code. */
export async function copyDependencies(
  root: string,
  worktree: string,
  paths: readonly string[],
): Promise<string[]> {
  const copied: string[] = [];
  for (const path of paths) {
    const [source, target] = [join(root, path), join(worktree, path)];
    const isWanted = existsSync(source) && !existsSync(target) && isOwnFolder(dirname(target));
    if (!isWanted || copied.some((folder) => isInside(folder, path))) continue;
    await copyTree(realpathSync(source), target);
    relocate(target, root, worktree);
    copied.push(path);
  }
  return copied;
}

/** Copies what the patterns name and the worktree lacks, and names it. */
export async function copyMatches(
  root: string,
  worktree: string,
  patterns: readonly string[],
): Promise<string[]> {
  const copied: string[] = [];

  const filter = (source: string, target: string): boolean => {
    const path = relative(root, source);
    if (existsSync(target)) return lstatSync(target).isDirectory();
    if (!copied.some((folder) => isInside(folder, path))) copied.push(path);
    return true;
  };
  // Node.js 22's own glob finds nothing for `**/.env`.
  const matches = await glob(patterns, {
    cwd: root,
    onlyFiles: false,
    expandDirectories: false,
    ignore: ["**/.git", "**/node_modules"],
  });
  // A link to a folder is no match for a glob, even by its own name.
  const named = patterns.filter((path) => existsSync(join(root, path)));
  for (const path of new Set([...named, ...matches])) {
    await cp(join(root, path), join(worktree, path), {
      recursive: true,
      dereference: true,
      filter,
    });
  }
  return copied.map((path) => path.replaceAll(sep, "/"));
}

function findIgnored(repository: Repository, place?: GitPlace): Promise<string[]> {
  const flags = ["--others", "--ignored", "--directory", "--exclude-standard"];
  return repository.entries(["ls-files", "-z", ...flags, ...NEVER_COMMITTED], place);
}

function isOwnFolder(path: string): boolean {
  return existsSync(path) && realpathSync(path) === path;
}

async function copyTree(source: string, target: string): Promise<void> {
  const flags = CLONE_FLAGS[process.platform];
  if (flags) await promisify(execFile)("cp", [...flags, source, target]);
  else {
    await cp(source, target, { recursive: true, verbatimSymlinks: true, preserveTimestamps: true });
  }
}

/** Points what still names the checkout at the worktree. */
function relocate(folder: string, root: string, worktree: string): void {
  if (!lstatSync(folder).isDirectory()) return;
  const mention = new RegExp(`${asLatin1(root).replaceAll(/\W/g, "\\$&")}(?![\\w.-])`, "g");
  for (const entry of globSync(SELF_REFERENCES, { cwd: folder, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    // Through a link, it would be the checkout's own file that is changed.
    if (entry.isDirectory() || !isOwnFolder(entry.parentPath)) continue;
    if (entry.isSymbolicLink()) {
      const target = readlinkSync(path);
      if (!`${target}${sep}`.startsWith(root + sep)) continue;
      rmSync(path);
      symlinkSync(worktree + target.slice(root.length), path);
    } else if (entry.isFile() && lstatSync(path).size < MAX_LAUNCHER_BYTES) {
      const text = readFileSync(path, "latin1");
      const moved = text.replaceAll(mention, () => asLatin1(worktree));
      if (moved !== text && !text.includes("\0")) writeFileSync(path, moved, "latin1");
    }
  }
}

function asLatin1(text: string): string {
  return Buffer.from(text).toString("latin1");
}
