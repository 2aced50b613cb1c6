// The files of a session that are not like the rest: the protected, the secret and the denied.
import { existsSync, statSync } from "node:fs";
import { delimiter, isAbsolute, join, resolve, sep } from "node:path";

import { stitchworkHome } from "../base/home.ts";
import { isInside } from "../base/paths.ts";
import { isWider } from "../model/permissions.ts";
import { walk } from "../workspace/scan.ts";
import { filesThatGitRuns } from "./git-settings.ts";
import { destinationsOf, isSecret, liesIn, type Protection } from "./modes.ts";
import type { BoundRule, Policy } from "./policies.ts";
import { foldersOf, type PermissionScope } from "./scope.ts";

/** These name a file that a later shell, `git` or `rg` runs. */
const STARTUP_VARIABLES = ["BASH_ENV", "ENV", "GIT_CONFIG_GLOBAL", "RIPGREP_CONFIG_PATH"];

/** What a look through the working folders has found. Paths have no links. */
export interface Survey {
  /** Not to be read unasked. */
  readonly secret: string[];
  /** Named by a deny rule for reading, or for editing. */
  readonly unreadable: string[];
  readonly unchangeable: string[];
  readonly protected: string[];
}

/** Looks things up when they are first needed, and keeps them for one attempt. */
export class Territory {
  /** Where the session works. */
  readonly folders: readonly string[];

  readonly logins: readonly string[];
  readonly #session: PermissionScope;
  readonly #ownFolders: readonly string[];
  readonly #denying: readonly BoundRule[];
  readonly #allowing: readonly BoundRule[];
  #protection: Promise<Protection> | undefined;
  #entries: Promise<string[]> | undefined;

  constructor(
    session: PermissionScope,
    policies: readonly Policy[],
    ownFolders: readonly string[],
  ) {
    const { caller, info } = session;
    this.#session = session;
    this.#denying = policies.flatMap(({ deny }) => deny).filter(({ places }) => places.length > 0);
    this.#allowing = policies
      .filter(({ ceiling }) => !isWider("approve-all", ceiling))
      .flatMap(({ approve }) => approve.filter(({ about }) => about === "read"));
    this.folders = foldersOf(info);
    this.#ownFolders = ownFolders;
    this.logins = real([stitchworkHome(caller.env), ...caller.privatePaths()]);
  }

  /** What else it may read unasked. An agent adds to its own folders as it goes. */
  get readable(): string[] {
    const { sharedFiles, info } = this.#session;
    return real([
      ...this.#ownFolders,
      ...sharedFiles,
      ...[info.settings.skillFolder].filter((folder) => folder !== undefined),
    ]);
  }

  get hasDeniedPaths(): boolean {
    return this.#denying.length > 0;
  }

  /** The files and folders that allow rules open for reading as a whole. */
  get opened(): string[] {
    return real(this.#allowing.flatMap(({ places, namesPath }) => places.filter(namesPath)));
  }

  /** Whether a file is not to be read unasked, although it lies in a working folder. */
  isSecret(path: string): boolean {
    const isLogin = this.logins.some(
      (login) =>
        isInside(login, path) &&
        !this.folders.some((folder) => isInside(login, folder) && isInside(folder, path)),
    );
    // A Python environment is often a folder called .env.
    return (
      (isLogin && !liesIn(this.readable, path)) || (isSecret(path) && !isFolderCalledEnv(path))
    );
  }

  protection(): Promise<Protection> {
    return (this.#protection ??= this.#findProtection());
  }

  async survey(): Promise<Survey> {
    const [entries, { names, paths }] = await Promise.all([
      (this.#entries ??= this.#findEntries()),
      this.protection(),
    ]);
    const deniedFor = (wanted: BoundRule["about"]): string[] =>
      this.#denying
        .filter(({ about }) => about === wanted)
        .flatMap(({ places, namesPath }) => outermost([...places, ...entries].filter(namesPath)));
    const isAllowed = (path: string): boolean =>
      this.#allowing.some(({ namesPath }) => namesPath(path));
    const tops = this.folders.flatMap((folder) =>
      [".git", ...names].map((name) => join(folder, name)),
    );
    return {
      secret: real(entries.filter((path) => this.isSecret(path) && !isAllowed(path))),
      unreadable: real(deniedFor("read")),
      unchangeable: deniedFor("edit"),
      protected: [
        ...new Set([...tops, ...paths, ...entries.filter((path) => hasProtectedName(path, names))]),
      ],
    };
  }

  async #findProtection(): Promise<Protection> {
    const { caller, info } = this.#session;
    const { env, protection } = caller;
    const programs = (env.PATH ?? "")
      .split(delimiter)
      .filter(Boolean)
      .map((folder) => resolve(info.settings.cwd, folder));
    const startup = STARTUP_VARIABLES.flatMap((name) => env[name] ?? []).filter(isAbsolute);
    const ofGit = await filesThatGitRuns(info.settings.cwd, env);
    const own = real([...programs, ...startup, ...ofGit]).filter(
      (path) => liesIn(this.folders, path) && !this.folders.includes(path),
    );
    return { names: protection.names, paths: [...protection.paths, ...own] };
  }

  /** Only the entries that matter are kept. */
  async #findEntries(): Promise<string[]> {
    const { names } = this.#session.caller.protection;
    const places = this.#denying.flatMap(({ places, namesPath }) =>
      places.filter((place) => !namesPath(place) && !liesIn(this.folders, place) && place !== "/"),
    );
    const found: string[] = [];
    const matters = (path: string): boolean =>
      isSecret(path) ||
      hasProtectedName(path, names) ||
      this.#denying.some(({ namesPath }) => namesPath(path));
    for await (const entries of walk([...new Set([...this.folders, ...places])])) {
      found.push(...entries.map(({ path }) => path).filter(matters));
    }
    return found;
  }
}

function hasProtectedName(path: string, names: ReadonlySet<string>): boolean {
  const last = path.lastIndexOf(sep);
  const name = path.slice(last + 1).toLowerCase();
  if (name === ".git" || names.has(name)) return true;
  return names.has(
    `${path.slice(path.lastIndexOf(sep, last - 1) + 1, last).toLowerCase()}/${name}`,
  );
}

function isFolderCalledEnv(path: string): boolean {
  return path.endsWith("env") && existsSync(path) && statSync(path).isDirectory();
}

function outermost(paths: readonly string[]): string[] {
  const kept: string[] = [];
  for (const path of paths) {
    if (!kept.some((folder) => path === folder || path.startsWith(folder + sep))) kept.push(path);
  }
  return kept;
}

/** Paths with their links resolved. Those that lead nowhere certain are left out. */
export function real(paths: Iterable<string>): string[] {
  return [...new Set([...paths].flatMap((path) => destinationsOf(path) ?? []))];
}
