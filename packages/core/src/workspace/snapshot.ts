// A snapshot is a copy of the repository's index, and of the files that differ from it. Git's own
// objects hold the rest, so taking one costs about as much as `git status`.
import { randomUUID } from "node:crypto";
import { cpSync, existsSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { setImmediate } from "node:timers/promises";

import type { Environment } from "../base/home.ts";
import type { Difference, FileVersion } from "../model/change-set.ts";
import { FileStore, isSameVersion } from "./file-store.ts";
import { Git } from "./git.ts";
import { readIndexed } from "./indexed-files.ts";

const FILES_BETWEEN_PAUSES = 200;
/** Entries of the index that `git status` does not look at: submodules, and files that it is told to skip. */
const UNWATCHED = /\0(?:[a-zS] \d+|. 160000) \w+ \d\t([^\0]+)/g;
/** Up to this many files are looked up in the index one by one. */
const FEW_FILES = 20;

/** A snapshot as plain data. The rest of it is in its store. */
export interface SnapshotState {
  readonly root: string;
  readonly index: string;
  readonly algorithm: string;
  readonly files: [string, FileVersion | null][];
  readonly ignored: string[];
  readonly nested: [string, SnapshotState][];
}

/** What `git status` says of a working tree. A folder's name ends with a slash. */
interface Status {
  readonly dirty: string[];
  readonly ignored: string[];
}

/** A repository's working tree at one moment, with the repositories inside it. */
export class Snapshot {
  readonly #git: Git;
  readonly #env: Environment;
  readonly #store: FileStore;
  readonly #algorithm: string;
  readonly #index: string;
  /** The files for which the index does not stand. */
  readonly #files = new Map<string, FileVersion | undefined>();
  readonly #nested = new Map<string, Snapshot>();
  /** The index, as `ls-files` gives it. */
  #listing = "";
  #ignored = new Set<string>();

  private constructor(
    { root, index, algorithm }: Pick<SnapshotState, "root" | "index" | "algorithm">,
    env: Environment,
    store: FileStore,
  ) {
    this.#git = new Git(root, env, index);
    this.#env = env;
    this.#store = store;
    this.#algorithm = algorithm;
    this.#index = index;
  }

  /** It throws if git cannot read the repository. */
  static async take(root: string, env: Environment, store: FileStore): Promise<Snapshot> {
    const copy = join(store.folder, `index-${randomUUID()}`);
    const git = new Git(root, env);
    const [facts, filters] = await Promise.all([
      git.text(["rev-parse", "--show-object-format", "--absolute-git-dir"]),
      git.filters(),
    ]);
    const [algorithm = "", gitFolder = ""] = facts.split("\n");
    // By the index's own time, git tells which files were written too close to it to be trusted.
    const index = join(gitFolder, "index");
    if (existsSync(index)) cpSync(index, copy, { preserveTimestamps: true, dereference: true });

    const snapshot = new Snapshot({ root, index: copy, algorithm }, env, store);
    snapshot.#git.disable(filters);
    await snapshot.#record(filters);
    return snapshot;
  }

  /** The snapshot that another process took. */
  static async restore(
    state: SnapshotState,
    env: Environment,
    store: FileStore,
  ): Promise<Snapshot> {
    const snapshot = new Snapshot(state, env, store);
    await snapshot.#list();
    snapshot.#ignored = new Set(state.ignored);
    for (const [name, version] of state.files) snapshot.#files.set(name, version ?? undefined);
    for (const [name, nested] of state.nested) {
      snapshot.#nested.set(name, await Snapshot.restore(nested, env, store));
    }
    return snapshot;
  }

  get state(): SnapshotState {
    return {
      root: this.#git.root,
      index: this.#index,
      algorithm: this.#algorithm,
      files: [...this.#files].map(([name, version]) => [name, version ?? null]),
      ignored: [...this.#ignored],
      nested: [...this.#nested].map(([name, { state }]) => [name, state]),
    };
  }

  /** Whether git ignored a path, or a folder above it, when the snapshot was taken. */
  ignores(path: string): boolean {
    const name = relative(this.#git.root, path).replaceAll(sep, "/");
    const folders = [...`${name}/`.matchAll(/\//g)].map(({ index }) => `${name.slice(0, index)}/`);
    return [name, ...folders].some((each) => this.#ignored.has(each));
  }

  /** How the working tree differs now. It throws if git can no longer read the repository. */
  async differences(): Promise<Difference[]> {
    this.#git.disable(await this.#git.filters());
    const { dirty } = await this.#status();
    const appeared = dirty.filter(
      (name) => name.endsWith("/") && !this.#nested.has(name.slice(0, -1)),
    );
    const inAppeared = await Promise.all(appeared.map((name) => this.#filesOfRepository(name)));
    const names = [...dirty.filter((name) => !name.endsWith("/")), ...inAppeared.flat()];

    const differences = [await this.#compare(names)];
    for (const nested of this.#nested.values()) {
      const isThere = existsSync(join(nested.#git.root, ".git"));
      differences.push(
        await (isThere ? nested.differences() : nested.#compare([...nested.#indexed().keys()])),
      );
    }
    return differences.flat();
  }

  async #record(filters: readonly string[]): Promise<void> {
    const git = this.#git;
    const [, { dirty, ignored }] = await Promise.all([this.#list(), this.#status()]);
    this.#ignored = new Set(ignored);
    const unwatched = [...this.#listing.matchAll(UNWATCHED)].map(([, name = ""]) => name);

    // The index holds a filtered file in another form than the working tree does.
    const specs = filters
      .filter((name) => /^[\w-]+$/.test(name))
      .map((name) => `:(attr:filter=${name})`);
    const mayFilter = specs.length > 0 && this.#listing.includes(".gitattributes\0");
    const filtered = mayFilter
      ? (await git.text(["ls-files", "-z", "--", ...specs])).split("\0")
      : [];

    const names = [...dirty, ...unwatched, ...filtered].map((name) => name.replace(/\/$/, ""));
    for await (const name of paced(new Set(names.filter(Boolean)))) {
      const path = join(git.root, name);
      const version = this.#store.save(path, this.#algorithm);
      this.#files.set(name, version);
      if (!version && existsSync(join(path, ".git"))) {
        this.#nested.set(name, await Snapshot.take(path, this.#env, this.#store));
      }
    }
  }

  async #list(): Promise<void> {
    this.#listing = `\0${await this.#git.text(["ls-files", "-z", "-s", "-v"])}`;
  }

  async #status(): Promise<Status> {
    const flags = [
      "--porcelain",
      "-z",
      "-uall",
      "--ignored=matching",
      "--ignore-submodules=all",
      "--no-renames",
    ];
    const entries = (await this.#git.text(["status", ...flags])).split("\0");
    // The second letter compares the working tree with the index.
    const namesOf = (isWanted: (letter: string) => boolean): string[] =>
      entries.filter((entry) => entry && isWanted(entry.charAt(1))).map((entry) => entry.slice(3));
    return {
      dirty: namesOf((letter) => letter !== " " && letter !== "!"),
      ignored: namesOf((letter) => letter === "!"),
    };
  }

  async #filesOfRepository(folder: string): Promise<string[]> {
    const git = new Git(join(this.#git.root, folder), this.#env);
    const names = (await git.text(["ls-files", "-z", "-c", "-o", "--exclude-standard"])).split(
      "\0",
    );
    return names.filter(Boolean).map((name) => folder + name);
  }

  async #compare(suspects: readonly string[]): Promise<Difference[]> {
    const others = suspects.filter((name) => !this.#files.has(name));
    const indexed = this.#indexed(others);
    const differences = new Map<string, Difference>();
    for await (const name of paced(new Set([...this.#files.keys(), ...others]))) {
      const path = join(this.#git.root, name);
      const before = this.#files.has(name) ? this.#files.get(name) : indexed.get(name);
      // A change to .gitignore brings to light files that were there all along.
      if (!before && this.ignores(path)) continue;
      const after = this.#store.save(path, this.#algorithm, before);
      if (!isSameVersion(before, after)) differences.set(name, { path, before, after });
    }

    // Git may throw its objects away, so the earlier content is copied out now.
    const ids = new Map(
      differences.keys().flatMap((name): [string, string][] => {
        const id = indexed.get(name)?.id;
        return id && !this.#files.has(name) ? [[name, id]] : [];
      }),
    );
    const fits = (size: number): boolean => this.#store.makeRoom(size);
    const contents =
      ids.size > 0 ? await readIndexed(this.#git, ids, fits).catch(() => undefined) : undefined;
    for await (const name of paced(ids.keys())) {
      const { path, before, after } = differences.get(name)!;
      const bytes = contents?.get(name);
      const id = bytes && this.#store.put(bytes, this.#algorithm);
      differences.set(name, { path, before: { mode: before!.mode, id }, after });
    }
    return [...differences.values()].filter(({ before, after }) => !isSameVersion(before, after));
  }

  /** What the index holds for these files, or for all. */
  #indexed(names?: readonly string[]): Map<string, FileVersion> {
    const listing = this.#listing;
    const entryOf = (name: string): string => {
      const tab = listing.indexOf(`\t${name}\0`);
      return tab < 0 ? "" : listing.slice(listing.lastIndexOf("\0", tab) + 1, tab + 1) + name;
    };
    const entries = names && names.length <= FEW_FILES ? names.map(entryOf) : listing.split("\0");
    const versions = new Map<string, FileVersion>();
    for (const entry of entries) {
      const [, mode, id, name] = /^. (1[02]0\d+) (\w+) \d\t(.*)$/s.exec(entry) ?? [];
      if (name) versions.set(name, { mode: mode as FileVersion["mode"], id });
    }
    return versions;
  }
}

/** Gives other turns a chance between files. */
async function* paced(names: Iterable<string>): AsyncIterable<string> {
  let count = 0;
  for (const name of names) {
    if (++count % FILES_BETWEEN_PAUSES === 0) await setImmediate();
    yield name;
  }
}
