import { type Dirent, lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";

const SKIPPED_FOLDERS = new Set([".git", "node_modules", ".venv", "__pycache__", ".cache"]);
const MAX_ENTRIES_SEARCHED = 50_000;
const MAX_FILES_FOUND = 1000;
const ENTRIES_BETWEEN_PAUSES = 500;

/** The files below a folder that were written since a time, by anyone. It needs no repository. */
export async function writtenSince(cwd: string, since: number): Promise<string[]> {
  const written: string[] = [];
  const folders = [cwd];
  let searched = 0;
  // Breadth first, so that a huge build folder cannot hide the sources.
  for (const folder of folders) {
    for (const entry of entriesOf(folder)) {
      if (++searched > MAX_ENTRIES_SEARCHED || written.length >= MAX_FILES_FOUND) return written;
      if (searched % ENTRIES_BETWEEN_PAUSES === 0) await setImmediate();
      const path = join(folder, entry.name);
      if (SKIPPED_FOLDERS.has(entry.name)) continue;
      if (entry.isDirectory()) folders.push(path);
      else if (changedAt(path) > since) written.push(path);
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
