import { existsSync, lstatSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { isInside, resolveLinks } from "../base/paths.ts";
import { foldersDownTo, projectFolders } from "../base/project.ts";
import { isChange, type ToolAction } from "../model/action.ts";
import type { ChangeSet, Difference, FileVersion } from "../model/change-set.ts";
import type { FileChange } from "../model/result.ts";
import { changesOf } from "./file-changes.ts";
import { FileStore, isSameVersion, statsOf } from "./file-store.ts";
import { writtenSince } from "./scan.ts";
import { Snapshot } from "./snapshot.ts";
import { keepChanges, saveState, storeOf, type TurnPlace } from "./turn-snapshot.ts";

/** File times come from a coarser clock than `Date.now()`. */
const CLOCK_SLACK_MS = 20;

/** A file of which only its being there is known. */
const UNKNOWN: FileVersion = { mode: "100644" };

/** What a turn has changed so far. */
export interface Changes {
  readonly changes: FileChange[];
  /** True when the list may lack some files. */
  readonly isPartial: boolean;
}

/** Finds out what one turn changes. A turn that only reads costs it nothing. */
export class ChangeTracker {
  readonly #place: TurnPlace;
  readonly #startedAt = Date.now();
  /** The files that editing tools have named, and whether each was there before, if that is known. */
  readonly #named = new Map<string, boolean | undefined>();
  /** What those held, where no snapshot covers them. */
  readonly #saved = new Map<string, FileVersion | undefined>();
  #store: FileStore | undefined;
  #snapshot: Promise<Snapshot | undefined> | undefined;
  /** Whether something ran that may have changed files without naming them. */
  #isOpenEnded = false;
  #hasMissedStart = false;

  constructor(place: TurnPlace) {
    this.#place = place;
  }

  /** Takes the snapshot, unless it has been taken. Without an action, anything may follow. */
  async beforeChange(action?: ToolAction): Promise<void> {
    const paths = this.#pathsOf(action);
    const unseen = paths.filter((path) => !this.#named.has(path));
    this.#isOpenEnded ||= paths.length === 0;
    for (const path of paths) this.#named.set(path, this.#named.get(path) ?? existsSync(path));
    if (this.#hasMissedStart) return;
    const snapshot = await (this.#snapshot ??= this.#take().catch(() => undefined));
    for (const path of unseen) if (!snapshot || !isInside(this.#root, path)) this.#save(path);
  }

  /** Notes an action that was carried out, whether or not anybody was asked. */
  afterChange(action: ToolAction): void {
    const paths = this.#pathsOf(action);
    this.#isOpenEnded ||= paths.length === 0;
    this.#hasMissedStart ||= !this.#snapshot;
    for (const path of paths) this.#named.set(path, this.#named.get(path));
  }

  async changes(): Promise<Changes> {
    const { files, isPartial } = await this.#find();
    return { changes: changesOf({ cwd: this.#place.cwd, files }), isPartial };
  }

  /** The turn's changes, which the journal keeps. The snapshot goes. */
  async finish(): Promise<Changes> {
    const { files, isPartial } = await this.#find();
    keepChanges(this.#place, this.#store, { startedAt: this.#startedAt, files, isPartial });
    if (this.#store) await rm(this.#store.folder, { recursive: true, force: true }).catch(() => {});
    return { changes: changesOf({ cwd: this.#place.cwd, files }), isPartial };
  }

  async #find(): Promise<Pick<ChangeSet, "files" | "isPartial">> {
    if (!this.#snapshot && !this.#hasMissedStart) return { files: [], isPartial: false };
    this.#store?.renew();
    const differences = await (await this.#snapshot)?.differences().catch(() => undefined);
    if (!differences) return { files: await this.#guess(() => true), isPartial: true };

    // With only editing tools at work, any other change is somebody else's.
    const own = differences.filter(({ path }) => this.#isOpenEnded || this.#isNamed(path));
    const root = this.#root;
    const outside = await this.#guess((path) => !isInside(root, path), { scans: false });
    // A file that was not read may only have been touched.
    const isPartial = own.some(({ before, after }) => before && after && !(before.id && after.id));
    return { files: [...own, ...outside], isPartial };
  }

  #save(path: string): void {
    const stats = statsOf(path);
    // A command may have been there first.
    const mayBeChanged =
      this.#isOpenEnded && stats && stats.ctimeMs >= this.#startedAt - CLOCK_SLACK_MS;
    if (mayBeChanged || stats?.isDirectory()) return;
    try {
      this.#saved.set(path, (this.#store ??= storeOf(this.#place)).save(path, "sha1"));
    } catch {
      // With no room for a copy, the change is still listed.
    }
  }

  get #root(): string {
    return projectFolders(this.#place.cwd)[0] ?? this.#place.cwd;
  }

  async #take(): Promise<Snapshot | undefined> {
    const { cwd, env } = this.#place;
    if (!existsSync(join(this.#root, ".git"))) {
      // Whatever is written from now on must have a later time than the start.
      const waitMs = this.#startedAt + CLOCK_SLACK_MS - Date.now();
      return waitMs > 0 ? sleep(waitMs, undefined) : undefined;
    }
    this.#store = storeOf(this.#place);
    const snapshot = await Snapshot.take(this.#root, env, this.#store);
    // An ignored folder, as below a home folder that is a repository, is as good as outside it.
    if (snapshot.ignores(cwd)) return undefined;
    saveState(this.#store, { startedAt: this.#startedAt, snapshot: snapshot.state });
    return snapshot;
  }

  /** What can be told with no snapshot: the files that tools named, and those with a new time. */
  async #guess(isWanted: (path: string) => boolean, { scans = true } = {}): Promise<Difference[]> {
    const written =
      scans && this.#isOpenEnded ? await writtenSince(this.#place.cwd, this.#startedAt) : [];
    return [...new Set([...this.#named.keys(), ...written])].filter(isWanted).flatMap((path) => {
      const stats = existsSync(path) ? lstatSync(path) : undefined;
      if (this.#saved.has(path) && !stats?.isDirectory()) {
        const before = this.#saved.get(path);
        const after = this.#store?.save(path, "sha1", before);
        return isSameVersion(before, after) ? [] : [{ path, before, after }];
      }
      const wasThere = this.#named.get(path) ?? (!stats || stats.birthtimeMs < this.#startedAt);
      const isUntouched = stats
        ? Math.ceil(stats.ctimeMs) < this.#startedAt - CLOCK_SLACK_MS
        : !wasThere;
      return isUntouched
        ? []
        : [{ path, before: wasThere ? UNKNOWN : undefined, after: stats && UNKNOWN }];
    });
  }

  #isNamed(path: string): boolean {
    return foldersDownTo(path).some((each) => this.#named.has(each));
  }

  #pathsOf(action: ToolAction | undefined): string[] {
    if (!action || !isChange(action.kind)) return [];
    const { cwd } = this.#place;
    return (action.paths ?? []).map((path) => {
      try {
        return resolveLinks(cwd, path);
      } catch {
        return resolve(cwd, path);
      }
    });
  }
}
