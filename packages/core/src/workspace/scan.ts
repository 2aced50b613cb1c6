import { type Dirent, lstatSync, readdirSync } from "node:fs";
import { sep } from "node:path";
import { setImmediate } from "node:timers/promises";

const SKIPPED_FOLDERS = new Set([".git", "node_modules", ".venv", "__pycache__", ".cache"]);
const MAX_ENTRIES_SEARCHED = 50_000;
const MAX_FILES_FOUND = 1000;
const ENTRIES_BETWEEN_PAUSES = 500;

/** What lies below some folders, as far as a bounded look reaches. It needs no repository. */
export async function* walk(
  tops: readonly string[],
): AsyncIterable<{ path: string; isFolder: boolean }[]> {
  const folders = [...tops];
  let searched = 0;
  let found: { path: string; isFolder: boolean }[] = [];
  // Breadth first, so that a huge build folder cannot hide the sources.
  for (const folder of folders) {
    for (const entry of entriesOf(folder)) {
      const path = folder.endsWith(sep) ? folder + entry.name : folder + sep + entry.name;
      found.push({ path, isFolder: entry.isDirectory() });
      if (entry.isDirectory() && !SKIPPED_FOLDERS.has(entry.name)) folders.push(path);
    }
    if (found.length < ENTRIES_BETWEEN_PAUSES) continue;
    yield found;
    if ((searched += found.length) > MAX_ENTRIES_SEARCHED) return;
    found = [];
    await setImmediate();
  }
  yield found;
}

/** The files below a folder that were written since a time, by anyone. */
export async function writtenSince(cwd: string, since: number): Promise<string[]> {
  const written: string[] = [];
  for await (const entries of walk([cwd])) {
    for (const { path, isFolder } of entries) {
      if (!isFolder && changedAt(path) > since && written.push(path) === MAX_FILES_FOUND) {
        return written;
      }
    }
  }
  return written;
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** The change time, unlike the modification time, also moves when a file is renamed. */
function changedAt(path: string): number {
  try {
    return Math.floor(lstatSync(path).ctimeMs);
  } catch {
    return 0;
  }
}
