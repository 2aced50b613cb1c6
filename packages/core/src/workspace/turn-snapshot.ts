// A turn's snapshot on disk, from which its change set is made: at its end, or after it was killed.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";

import type { Environment } from "../base/home.ts";
import { projectFolders } from "../base/project.ts";
import type { Journal } from "../journal/journal.ts";
import type { ChangeSet } from "../model/change-set.ts";
import { FileStore, statsOf } from "./file-store.ts";
import { Snapshot, type SnapshotState } from "./snapshot.ts";

const STATE_FILE = "state.json";
/** A tool may go on writing for a moment after the last event that was recorded. */
const LAST_WRITE_SLACK_MS = 2000;

/** Which turn, and where it works. */
export interface TurnPlace extends Pick<ChangeSet, "id" | "sessionId" | "cwd"> {
  readonly env: Environment;
  readonly journal: Journal;
}

interface SavedState {
  readonly startedAt: number;
  readonly snapshot: SnapshotState;
}

export function storeOf({ id, sessionId, journal }: TurnPlace): FileStore {
  return new FileStore(join(journal.folderOf(sessionId), `snapshot-${encodeURIComponent(id)}`));
}

/** Leaves what another process needs to finish the job. */
export function saveState(store: FileStore, state: SavedState): void {
  writeFileSync(join(store.folder, STATE_FILE), JSON.stringify(state), { mode: 0o600 });
}

/** Enters a turn's changes in the journal, with a copy of each version. */
export function keepChanges(
  { id, sessionId, cwd, journal }: TurnPlace,
  store: FileStore | undefined,
  found: Pick<ChangeSet, "startedAt" | "files" | "isPartial">,
): void {
  if (found.files.length === 0) return;
  for (const version of found.files.flatMap(({ before, after }) => [before, after])) {
    try {
      if (store && version?.id) journal.keepVersion(sessionId, version.id, store.read(version.id));
    } catch {
      // The disk may be full. A diff or an undo then names the file as skipped.
    }
  }
  const root = projectFolders(cwd)[0] ?? cwd;
  journal.record([{ changeSet: { id, sessionId, root, cwd, ...found } }]);
}

/** Keeps the changes of a turn whose gateway was killed. What changed after that is not its work. */
export async function salvage(place: TurnPlace, lastEventAt: number): Promise<void> {
  const store = storeOf(place);
  const file = join(store.folder, STATE_FILE);
  if (existsSync(file)) {
    const { startedAt, snapshot } = JSON.parse(readFileSync(file, "utf8")) as SavedState;
    const all = await (await Snapshot.restore(snapshot, place.env, store)).differences();
    const files = all.filter(({ path }) => changedAt(path) <= lastEventAt + LAST_WRITE_SLACK_MS);
    keepChanges(place, store, { startedAt, files, isPartial: true });
  }
  await rm(store.folder, { recursive: true, force: true });
}

/** For a file that is gone, its folder tells. */
function changedAt(path: string): number {
  const stats = statsOf(path);
  return stats || dirname(path) === path ? Number(stats?.ctimeMs) : changedAt(dirname(path));
}
