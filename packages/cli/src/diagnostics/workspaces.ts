// Reads every workspace's journal, without its hub and without changing anything.
import { statSync } from "node:fs";

import {
  type GatewayEvent,
  type Journal,
  type SessionInfo,
  sqliteJournal,
  StitchworkError,
} from "@stitchwork/core";
import { hasSharedWriters, isLocked, messageOf, projectFolders } from "@stitchwork/core/base";
import { sessionInfoSchema } from "@stitchwork/core/schemas";
import { listWorkspaces, readHubRecord, type Workspace as Files } from "@stitchwork/hub";

import { latestEvents } from "./events.ts";

const RECENT_EVENTS = 16;

/** A later version may add settings without changing the format. */
const recordSchema = sessionInfoSchema.extend({
  settings: sessionInfoSchema.shape.settings.loose(),
});

/** A workspace's hub. */
export interface Instance {
  readonly instanceId: string;
  readonly state: "running" | "stopped" | "unknown";
  readonly pid?: number;
  readonly rootCwd?: string;
  readonly snapshotPath: string;
}

/** Where a workspace is, and whether its hub runs. */
export interface Place {
  readonly files: Files;
  readonly instance: Instance;
  readonly roots: readonly string[];
  /** Whether its hub or a `stitchwork run` is writing. */
  readonly isActive: boolean;
}

/** A workspace at one moment. */
export interface Workspace extends Place {
  readonly sessions: readonly SessionInfo[];
  /** The sessions whose process runs. */
  readonly held: ReadonlySet<string>;
  /** The end of each running turn, by session. */
  readonly recentEvents: ReadonlyMap<string, readonly GatewayEvent[]>;
}

/** A journal that cannot be read. */
export interface Warning {
  readonly instanceId: string;
  readonly snapshotPath: string;
  readonly message: string;
}

/** Looks at a workspace's hub. */
export function placeOf(files: Files): Place {
  const state = hubState(files.journalPath);
  const record = readHubRecord(files);
  const roots = Array.isArray(record?.roots) ? record.roots.map(String) : [];
  const instance = {
    instanceId: record?.instanceId ?? files.id,
    state,
    // A stopped hub's pid may be another process's by now.
    pid: state === "running" ? record?.pid : undefined,
    rootCwd: roots[0],
    snapshotPath: files.journalPath,
  };
  return {
    files,
    instance,
    roots,
    isActive: state === "running" || hasSharedWriters(files.journalPath),
  };
}

/** Lends a journal for reading. */
export function withJournal<Result>({ files }: Place, use: (journal: Journal) => Result): Result {
  const journal = sqliteJournal(files.journalPath, { readOnly: true });
  try {
    return use(journal);
  } finally {
    journal.close();
  }
}

/** Does `read` for each workspace. One that fails becomes a warning, and stops no other. */
export function readEach<Result>(read: (place: Place) => Result[]): {
  results: Result[];
  warnings: Warning[];
} {
  const warnings: Warning[] = [];
  const results = listWorkspaces().flatMap((files) => {
    const place = placeOf(files);
    try {
      return read(place);
    } catch (error) {
      const { instanceId, snapshotPath } = place.instance;
      const message = StitchworkError.is(error)
        ? error.message
        : `Cannot read ${snapshotPath}: ${messageOf(error)}. Move it away to start a new one.`;
      warnings.push({ instanceId, snapshotPath, message });
      return [];
    }
  });
  return { results, warnings };
}

/** Reads the workspaces again and again. One that has not changed comes back as the same object. */
export class WorkspaceReader {
  readonly #known = new Map<string, { readonly mark: string; readonly workspace: Workspace }>();

  /** Unless `all` is set: only active workspaces, and only the agents that are not destroyed. */
  read(all: boolean): { workspaces: Workspace[]; warnings: Warning[] } {
    const { results, warnings } = readEach((place) => {
      const workspace = this.#current(place, all);
      return all || workspace.isActive ? [workspace] : [];
    });
    const workspaces = results.sort((a, b) => Number(b.isActive) - Number(a.isActive));
    return { workspaces, warnings };
  }

  #current(place: Place, all: boolean): Workspace {
    const path = place.files.journalPath;
    const version = place.isActive
      ? withJournal(place, (journal) => journal.latestCursor())
      : statSync(path).mtimeMs;
    const mark = JSON.stringify([place.instance, place.isActive, version, all]);
    const known = this.#known.get(path);
    if (known?.mark === mark) return known.workspace;

    const workspace = withJournal(place, (journal) => readWorkspace(place, journal, all));
    this.#known.set(path, { mark, workspace });
    return workspace;
  }
}

function readWorkspace(place: Place, journal: Journal, all: boolean): Workspace {
  const held = place.isActive
    ? journal.liveSessions().filter(({ id }) => journal.isHeldElsewhere(id))
    : [];
  const sessions = all
    ? [...journal.sessions(), ...held.filter(({ isUnlisted }) => isUnlisted)]
    : held;
  if (!sessions.every((session) => recordSchema.safeParse(session).success)) {
    throw new Error("a session's record is damaged");
  }
  const recentEvents = new Map<string, GatewayEvent[]>();
  for (const { id, activeTurnId: turnId } of held) {
    if (turnId) recentEvents.set(id, latestEvents(journal, { turnId }, RECENT_EVENTS));
  }
  // Only a hub records its roots.
  const roots =
    place.roots.length > 0
      ? place.roots
      : held.slice(0, 1).flatMap(({ settings }) => projectFolders(settings.cwd).slice(0, 1));
  return { ...place, roots, sessions, held: new Set(held.map(({ id }) => id)), recentEvents };
}

function hubState(journalPath: string): Instance["state"] {
  try {
    return isLocked(journalPath) ? "running" : "stopped";
  } catch {
    return "unknown";
  }
}
