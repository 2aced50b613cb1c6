// A folder outside the repository that holds one tree, with what it takes to test that tree.
import { execFile } from "node:child_process";
import {
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { readdir, rm } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { promisify } from "node:util";

import { nameSome, StitchworkError } from "@stitchwork/core/base";

import { copyDependencies, copyMatches, findDependencies, findMade } from "./dependencies.ts";
import { type IgnoredWork, keepIgnoredWork } from "./ignored-work.ts";
import { type GitPlace, Repository } from "./repository.ts";
import { fillSubmodules, type Submodule } from "./submodules.ts";
import { overlay, readFolder } from "./trees.ts";
import { inTurn } from "./turns.ts";

/** What an install leaves that holds none of the project's code. A hidden file, such as `.env`, is a setting. */
const NO_BUILD = /(^|\/)(\.[^/]*$|\.husky\/|__pycache__\/)|\.(egg-info\/|log$)/;

/** How a worktree is made ready. */
export interface Recipe {
  /** The commit that git shows as checked out there. */
  readonly head: string;
  /** A commit of the user's own. The set-up runs on this, so that it never runs an agent's code. */
  readonly origin: string;
  /** Patterns of ignored files to copy. */
  readonly copy: readonly string[];
  readonly setUp: () => Promise<void>;
}

/** What is kept beside a worktree that is ready, for whoever goes on after a crash. */
interface State {
  readonly originTree: string;
  /** The origin as the set-up left it. */
  readonly preparedTree: string;
  readonly copied: string[];
  readonly submodules: Submodule[];
  /** The tree that was asked for, and the same with the set-up's changes. */
  tree: string;
  shownTree: string;
  /** Whether an agent may have changed it since. */
  isLent: boolean;
  /** Whether what the set-up built has been removed. */
  isSpoilt?: boolean;
}

export class Worktree {
  readonly path: string;
  readonly #repository: Repository;
  readonly #tasksFolder: string;
  /** Holds the worktree, and beside it Stitchwork's own index and notes. */
  readonly #folder: string;
  readonly #place: Required<GitPlace>;
  readonly #stateFile: string;
  /** Its time is when the set-up ended, by the clock that dates the files. */
  readonly #readyFile: string;
  #state: State | undefined;

  constructor(repository: Repository, tasksFolder: string, name: string) {
    this.#repository = repository;
    this.#tasksFolder = tasksFolder;
    this.#folder = join(realpathSync.native(tasksFolder), "worktrees", name);
    this.path = join(this.#folder, "tree", basename(repository.root));
    this.#place = { folder: this.path, index: join(this.#folder, "index") };
    this.#stateFile = join(this.#folder, "state.json");
    this.#readyFile = join(this.#folder, "ready");
    if (existsSync(this.#stateFile) && existsSync(this.path)) {
      this.#state = JSON.parse(readFileSync(this.#stateFile, "utf8")) as State;
      // A git that was killed leaves this behind.
      rmSync(`${this.#place.index}.lock`, { force: true });
    }
  }

  /** Whether it may hold work that is on no ref yet. */
  get isLent(): boolean {
    return this.#state?.isLent ?? false;
  }

  /**
   * Makes it hold a commit, and no other work. With `isExact`, ignored files that anybody has made or
   * changed since the set-up go too, and it names the outermost of them.
   */
  async show(commit: string, recipe: Recipe, { isExact = false } = {}): Promise<string[]> {
    const tree = await this.#repository.treeOf(commit);
    if (!this.#state) {
      await this.#create(recipe, tree);
      return [];
    }
    await this.#switchTo(this.#state, tree);
    const strays = isExact ? await this.#findStrays(this.#state) : [];
    if (strays.length > 0 || this.#state.isSpoilt) await this.#prepare(recipe, tree);
    return strays;
  }

  /** Deletes and names what the set-up has built. Call it after an exact `show`, when nothing else is ignored. */
  async removeBuilt(): Promise<string[]> {
    const { copied } = this.#state as State;
    const made = await findMade(this.#repository, this.#place, copied);
    const built = made.filter((path) => !NO_BUILD.test(path));
    for (const path of built) await removeFolder(join(this.path, path));
    // The next `show` then brings it back.
    if (built.length > 0) this.#keep({ ...(this.#state as State), isSpoilt: true });
    return built;
  }

  /** Copies the ignored files that have been written since the set-up. Call it after `read`. */
  async keepIgnored(target: string): Promise<IgnoredWork> {
    const made = await findMade(this.#repository, this.#place, (this.#state as State).copied);
    return keepIgnoredWork(this.path, made, { since: this.#readyAt, target });
  }

  /** From now on, what it holds is work that must be saved. */
  lend(): void {
    if (this.#state) this.#keep({ ...this.#state, isLent: true });
  }

  /** The tree of the work in it, without what the set-up made. It throws if no tree can hold all of that. */
  async read(): Promise<{ tree: string; unsaved: StitchworkError | undefined }> {
    const state = this.#state as State;
    const { tree: found, repositories } = await readFolder(
      this.#repository,
      this.#place,
      state.copied,
    );
    for (const submodule of state.submodules) {
      if ((await this.#readSubmodule(submodule)) !== submodule.tree) {
        repositories.push(submodule.path);
      }
    }
    const message = `A branch cannot hold the changes in ${nameSome(repositories, 3)}, which is a repository of its own. They are kept in ${this.path}. Take what you need, then delete that folder.`;
    return {
      tree: await overlay(this.#repository, state.tree, state.shownTree, found),
      unsaved:
        repositories.length > 0 ? new StitchworkError("TASKS_UNAVAILABLE", message) : undefined,
    };
  }

  async remove(): Promise<void> {
    if (!existsSync(this.#folder)) return;
    // The notes go first, or a crash here would leave half a worktree that passes for work.
    this.#forget();
    await removeFolder(this.path);
    // `git worktree prune` would take the user's own too.
    await this.#gitWorktree(["remove", "--force", "--force", this.path], { allowedExit: 128 });
    await removeFolder(this.#folder);
  }

  get #readyAt(): bigint {
    return statSync(this.#readyFile, { bigint: true }).ctimeNs;
  }

  async #create(recipe: Recipe, tree: string): Promise<void> {
    await this.remove();
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    await this.#gitWorktree([
      "add",
      "--force",
      "--force",
      "--detach",
      "--no-checkout",
      this.path,
      recipe.head,
    ]);
    const gitFolder = readFileSync(join(this.path, ".git"), "utf8").replace("gitdir:", "").trim();
    await this.#prepare(recipe, tree, resolve(this.path, gitFolder, "index"));
  }

  #gitWorktree(args: readonly string[], options?: { allowedExit: number }): Promise<Buffer> {
    return inTurn(this.#repository, this.#tasksFolder, () =>
      this.#repository.bytes(["worktree", ...args], options),
    );
  }

  /** With `ownIndex`, the worktree is new, and git has no index for it yet. */
  async #prepare(
    { head, origin, copy, setUp }: Recipe,
    tree: string,
    ownIndex?: string,
  ): Promise<void> {
    const [repository, place] = [this.#repository, this.#place];
    const { root } = repository;
    this.#forget();
    const [originTree, dependencies] = await Promise.all([
      repository.treeOf(origin),
      findDependencies(repository),
      repository.bytes(["read-tree", "--reset", "-u", origin], place),
    ]);
    if (ownIndex) {
      copyFileSync(place.index, ownIndex);
      if (head !== origin) {
        await repository.bytes(["read-tree", "--reset", head], { ...place, index: ownIndex });
      }
    } else {
      await repository.bytes(["clean", "-ffdxq"], place);
    }

    const submodules = await fillSubmodules(repository, origin, {
      folder: this.path,
      indexPrefix: place.index,
    });
    const copied = [
      ...(await copyDependencies(root, this.path, dependencies)),
      ...(await copyMatches(root, this.path, copy)),
    ];

    await setUp();
    for (const submodule of submodules) submodule.tree = await this.#readSubmodule(submodule);
    const preparedTree = (await readFolder(repository, place, copied)).tree;
    const state = {
      originTree,
      preparedTree,
      copied,
      submodules,
      tree: originTree,
      shownTree: preparedTree,
      isLent: false,
    };
    writeFileSync(this.#readyFile, preparedTree);
    if (tree === originTree) this.#keep(state);
    else await this.#switchTo(state, tree);
  }

  async #switchTo(state: State, tree: string): Promise<void> {
    const shownTree = await overlay(this.#repository, state.preparedTree, state.originTree, tree);
    this.#keep({ ...state, tree, shownTree, isLent: false });
    // Git removes only the files that the index knows.
    const { repositories } = await readFolder(this.#repository, this.#place, state.copied);
    for (const path of repositories) await removeFolder(join(this.path, path));
    await this.#repository.bytes(["read-tree", "--reset", "-u", shownTree], this.#place);
    for (const submodule of state.submodules) await this.#readSubmodule(submodule, { reset: true });
  }

  async #readSubmodule({ path, index, tree }: Submodule, { reset = false } = {}): Promise<string> {
    const place = { folder: join(this.path, path), index };
    // One that was deleted holds no work, and the commit says that it is gone.
    if (!existsSync(place.folder) || realpathSync(place.folder) !== place.folder) return tree;
    const own = await Repository.open(join(this.#repository.root, path), this.#repository.env);
    const found = await readFolder(own, place);
    if (reset) await own.bytes(["read-tree", "--reset", "-u", tree], place);
    return found.tree;
  }

  /** What lies outside the tree, and is not as the set-up left it. */
  async #findStrays({ copied }: State): Promise<string[]> {
    const readyAt = this.#readyAt;
    const strays = copied.filter((path) => !existsSync(join(this.path, path)));
    for (const path of await this.#repository.entries(
      ["ls-files", "-z", "--others", "--directory"],
      this.#place,
    )) {
      if (await hasChangedSince(join(this.path, path), readyAt)) strays.push(path);
    }
    return strays;
  }

  #keep(state: State): void {
    writeFileSync(`${this.#stateFile}.new`, JSON.stringify(state), { flush: true });
    renameSync(`${this.#stateFile}.new`, this.#stateFile);
    this.#state = state;
  }

  #forget(): void {
    rmSync(this.#stateFile, { force: true });
    this.#state = undefined;
  }
}

async function hasChangedSince(path: string, time: bigint): Promise<boolean> {
  const stats = lstatSync(path, { bigint: true, throwIfNoEntry: false });
  if (!stats || stats.ctimeNs > time) return true;
  for (const name of stats.isDirectory() ? await readdir(path) : []) {
    if (await hasChangedSince(join(path, name), time)) return true;
  }
  return false;
}

async function removeFolder(path: string): Promise<void> {
  const options = { recursive: true, force: true, maxRetries: 5 };
  await rm(path, options).catch(async () => {
    // Some tools, such as Go, make their folders read-only.
    await promisify(execFile)("chmod", ["-R", "u+rwX", path]);
    await rm(path, options);
  });
}
