import { randomUUID } from "node:crypto";
import { existsSync, lstatSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import type { Environment } from "../base/home.ts";
import { isInside, resolveLinks } from "../base/paths.ts";
import { foldersDownTo, projectFolders } from "../base/project.ts";
import { isChange, type ToolAction } from "../model/action.ts";
import type { FileChange } from "../model/result.ts";
import { FileStore } from "./file-store.ts";
import { writtenSince } from "./scan.ts";
import { Snapshot } from "./snapshot.ts";

/** File times come from a coarser clock than `Date.now()`. */
const CLOCK_SLACK_MS = 20;

/** What a turn has changed so far. */
export interface Changes {
  readonly changes: FileChange[];
  /** True when the list may lack some files. */
  readonly isPartial: boolean;
}

/** Where a turn works. */
export interface Workspace {
  readonly cwd: string;
  readonly env: Environment;
  /** A private folder for its snapshot, made when it is asked for. */
  readonly folder: () => string;
}

/** Finds out what one turn changes. A turn that only reads costs it nothing. */
export class ChangeTracker {
  readonly #workspace: Workspace;
  readonly #startedAt = Date.now();
  /** The files that editing tools have named, and whether each was there before, if that is known. */
  readonly #named = new Map<string, boolean | undefined>();
  #store: FileStore | undefined;
  #snapshot: Promise<Snapshot | undefined> | undefined;
  /** Whether something ran that may have changed files without naming them. */
  #isOpenEnded = false;
  #hasMissedStart = false;

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  /** Takes the snapshot, unless it has been taken. Without an action, anything may follow. */
  async beforeChange(action?: ToolAction): Promise<void> {
    const paths = this.#pathsOf(action);
    this.#isOpenEnded ||= paths.length === 0;
    for (const path of paths) this.#named.set(path, this.#named.get(path) ?? existsSync(path));
    if (!this.#hasMissedStart) await (this.#snapshot ??= this.#take().catch(() => undefined));
  }

  /** Notes an action that was carried out, whether or not anybody was asked. */
  afterChange(action: ToolAction): void {
    const paths = this.#pathsOf(action);
    this.#isOpenEnded ||= paths.length === 0;
    this.#hasMissedStart ||= !this.#snapshot;
    for (const path of paths) this.#named.set(path, this.#named.get(path));
  }

  async changes(): Promise<Changes> {
    if (!this.#snapshot && !this.#hasMissedStart) return { changes: [], isPartial: false };
    this.#store?.renew();
    const differences = await (await this.#snapshot)?.differences().catch(() => undefined);
    if (!differences) {
      return { changes: this.#shown(await this.#guess(() => true)), isPartial: true };
    }

    // With only editing tools at work, any other change is somebody else's.
    const own = differences.filter(({ path }) => this.#isOpenEnded || this.#isNamed(path));
    const root = this.#root;
    const outside = await this.#guess((path) => !isInside(root, path), { scans: false });
    const exact = own.map(({ path, before, after }) => ({
      path,
      kind: kindOf(before !== undefined, after !== undefined),
    }));
    // A file that was not read may only have been touched.
    const isPartial = own.some(({ before, after }) => before && after && !(before.id && after.id));
    return { changes: this.#shown([...exact, ...outside]), isPartial };
  }

  /** The turn's changes. The snapshot goes. */
  async finish(): Promise<Changes> {
    const changes = await this.changes();
    if (this.#store) await rm(this.#store.folder, { recursive: true, force: true }).catch(() => {});
    return changes;
  }

  get #root(): string {
    return projectFolders(this.#workspace.cwd)[0] ?? this.#workspace.cwd;
  }

  async #take(): Promise<Snapshot | undefined> {
    const { cwd, env, folder } = this.#workspace;
    if (!existsSync(join(this.#root, ".git"))) {
      // Whatever is written from now on must have a later time than the start.
      const waitMs = this.#startedAt + CLOCK_SLACK_MS - Date.now();
      return waitMs > 0 ? sleep(waitMs, undefined) : undefined;
    }
    this.#store = new FileStore(join(folder(), `snapshot-${randomUUID()}`));
    const snapshot = await Snapshot.take(this.#root, env, this.#store);
    // An ignored folder, as below a home folder that is a repository, is as good as outside it.
    return snapshot.ignores(cwd) ? undefined : snapshot;
  }

  /** What can be told with no snapshot: the files that tools named, and those with a new time. */
  async #guess(isWanted: (path: string) => boolean, { scans = true } = {}): Promise<FileChange[]> {
    const written =
      scans && this.#isOpenEnded ? await writtenSince(this.#workspace.cwd, this.#startedAt) : [];
    return [...new Set([...this.#named.keys(), ...written])].filter(isWanted).flatMap((path) => {
      const stats = existsSync(path) ? lstatSync(path) : undefined;
      const wasThere = this.#named.get(path) ?? (!stats || stats.birthtimeMs < this.#startedAt);
      const isUntouched = stats
        ? Math.ceil(stats.ctimeMs) < this.#startedAt - CLOCK_SLACK_MS
        : !wasThere;
      return isUntouched ? [] : [{ path, kind: kindOf(wasThere, stats !== undefined) }];
    });
  }

  #isNamed(path: string): boolean {
    return foldersDownTo(path).some((each) => this.#named.has(each));
  }

  #pathsOf(action: ToolAction | undefined): string[] {
    if (!action || !isChange(action.kind)) return [];
    const { cwd } = this.#workspace;
    return (action.paths ?? []).map((path) => {
      try {
        return resolveLinks(cwd, path);
      } catch {
        return resolve(cwd, path);
      }
    });
  }

  #shown(changes: readonly FileChange[]): FileChange[] {
    const { cwd } = this.#workspace;
    return changes
      .map(({ path, kind }) => ({ path: isInside(cwd, path) ? relative(cwd, path) : path, kind }))
      .sort((a, b) => (a.path < b.path ? -1 : 1));
  }
}

function kindOf(wasThere: boolean, isThere: boolean): FileChange["kind"] {
  if (!wasThere) return "added";
  return isThere ? "modified" : "deleted";
}
