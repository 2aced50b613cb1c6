// Puts files back as they were. Nothing is written through a link, or over anybody's later work.
import { randomUUID } from "node:crypto";
import {
  chmodSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";

import { foldersDownTo } from "../base/project.ts";
import { bytesAt, modeOf, statsOf } from "./file-store.ts";
import type { KeptDifference, KeptVersion } from "./kept-files.ts";

/** The paths that stand in the way, because they are not as the change left them. */
export function findConflicts(files: readonly KeptDifference[]): string[] {
  const known = new Set(files.map(({ path }) => path));
  const isOurs = (path: string): boolean => known.has(path);
  const conflicts = files.flatMap(({ path, before, after }) => {
    const stats = statsOf(path);
    if (after) {
      const isFile = stats && (stats.isFile() || stats.isSymbolicLink());
      return isFile && modeOf(stats) === after.mode && bytesAt(path, after).equals(after.bytes)
        ? []
        : path;
    }
    if (stats) return stats.isDirectory() ? filesBelow(path).filter((each) => !isOurs(each)) : path;
    const obstacle = foldersDownTo(dirname(path)).find(
      (folder) => statsOf(folder)?.isDirectory() === false,
    );
    return before && obstacle && !isOurs(obstacle) ? obstacle : [];
  });
  return [...new Set(conflicts)];
}

/** Restores each file, and removes the emptied folders that were made since a time. It does all or nothing. */
export function restore(files: readonly KeptDifference[], since: number): void {
  try {
    apply(files, "before", since);
  } catch (error) {
    apply(
      files.filter((file) => findConflicts([file]).length > 0),
      "after",
      0,
    );
    throw error;
  }
}

function apply(files: readonly KeptDifference[], side: "before" | "after", since: number): void {
  // Removals go first, since a file may have taken the place of a folder.
  for (const { path, [side]: version } of files) {
    if (version || statsOf(path)?.isDirectory() !== false) continue;
    // A folder that was moved is as old as its files.
    const wasMoved = Number(statsOf(path)?.birthtimeMs) < since;
    unlinkSync(path);
    removeEmptyFolders(dirname(path), wasMoved ? 0 : since);
  }
  for (const { path, [side]: version } of files) if (version) write(path, version);
}

function write(path: string, version: KeptVersion): void {
  const stats = statsOf(path);
  if (stats?.isDirectory()) removeEmptyTree(path);
  mkdirSync(dirname(path), { recursive: true });
  // A new file takes the old one's place, so that a failure leaves no half of either.
  const draft = join(dirname(path), `.stitchwork-${randomUUID()}`);
  try {
    if (version.mode === "120000") {
      symlinkSync(version.bytes, draft);
    } else {
      const permissions =
        version.permissions ?? (stats?.isFile() ? fitted(Number(stats.mode), version) : undefined);
      const usual = version.mode === "100755" ? 0o777 : 0o666;
      writeFileSync(draft, version.bytes, { flag: "wx", mode: permissions ?? usual });
      if (permissions !== undefined) chmodSync(draft, permissions);
    }
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Git knows only whether a file is executable, so its other bits stay as they are now. */
function fitted(bits: number, { mode }: KeptVersion): number {
  const isRight = Boolean(bits & 0o100) === (mode === "100755");
  if (isRight) return bits & 0o777;
  return (bits & 0o666) | (mode === "100755" ? (bits & 0o444) >> 2 : 0);
}

function removeEmptyFolders(folder: string, since: number): void {
  const isNew = Number(statsOf(folder)?.birthtimeMs) >= since;
  if (!isNew || readdirSync(folder).length > 0) return;
  rmdirSync(folder);
  removeEmptyFolders(dirname(folder), since);
}

function removeEmptyTree(folder: string): void {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) removeEmptyTree(join(folder, entry.name));
  }
  rmdirSync(folder);
}

function filesBelow(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? filesBelow(join(folder, entry.name)) : join(folder, entry.name),
  );
}
