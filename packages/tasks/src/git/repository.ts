import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";

import { type Environment, StitchworkError } from "@stitchwork/core/base";

/** No hook runs, and no setting makes git overlook a file or leave one out. */
const SETTINGS = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "core.untrackedCache=false",
  "core.splitIndex=false",
  "core.sparseCheckout=false",
  "core.ignoreStat=false",
  "core.checkStat=default",
  "core.trustctime=true",
  "core.safecrlf=false",
  "submodule.recurse=false",
].flatMap((setting) => ["-c", setting]);

/** The checkout's disk may keep no file modes. A worktree's does, and the check relies on them. */
const WORKTREE_SETTINGS = process.platform === "win32" ? [] : ["-c", "core.fileMode=true"];

/** For a user who has told git no name. */
const STAND_IN = ["-c", "user.name=Stitchwork", "-c", "user.email=stitchwork@localhost"];

/** Files to work on in place of the checkout's own. */
export interface GitPlace {
  readonly folder?: string;
  readonly index?: string;
}

interface GitOptions extends GitPlace {
  readonly input?: string | Buffer;
  /** An exit code that is an answer, and no error. */
  readonly allowedExit?: number;
}

/** Runs git for one of the user's checkouts. */
export class Repository {
  readonly root: string;
  readonly gitFolder: string;
  readonly env: Environment;

  private constructor(root: string, gitFolder: string, env: Environment) {
    this.root = root;
    this.gitFolder = gitFolder;
    this.env = env;
  }

  static isAt(root: string): boolean {
    return existsSync(join(root, ".git"));
  }

  static async open(root: string, given: Environment): Promise<Repository> {
    if (!Repository.isAt(root)) {
      const message = `A task needs a git repository, and ${root} is not in one. Run \`git init\` there, or give the prompt as a plain run.`;
      throw new StitchworkError("INVALID_ARGUMENT", message);
    }
    // A git hook sets variables that would lead to another index or repository.
    const own = Object.entries(given).filter(
      ([name]) => !/^GIT_(?!CONFIG|AUTHOR_[NE]|COMMITTER_[NE]|SSH|LFS_|EXEC_PATH)/.test(name),
    );
    const env = { ...Object.fromEntries(own), GIT_OPTIONAL_LOCKS: "0", GIT_TERMINAL_PROMPT: "0" };
    const gitFolder = await git(["rev-parse", "--absolute-git-dir"], root, env, {});
    return new Repository(root, gitFolder.toString().trim(), env);
  }

  bytes(args: readonly string[], options: GitOptions = {}): Promise<Buffer> {
    const { folder = this.root, index } = options;
    // Named outright, so that nothing in a worktree can lead git to another repository.
    const place = [`--git-dir=${this.gitFolder}`, `--work-tree=${folder}`];
    const modes = folder === this.root ? [] : WORKTREE_SETTINGS;
    return git(
      [...place, ...SETTINGS, ...modes, ...args],
      folder,
      { ...this.env, GIT_INDEX_FILE: index },
      options,
    );
  }

  async text(args: readonly string[], options?: GitOptions): Promise<string> {
    return (await this.bytes(args, options)).toString().trim();
  }

  /** The entries of an answer to `-z`. */
  async entries(args: readonly string[], options?: GitOptions): Promise<string[]> {
    return (await this.bytes(args, options)).toString().split("\0").filter(Boolean);
  }

  treeOf(commit: string): Promise<string> {
    return this.text(["rev-parse", `${commit}^{tree}`]);
  }

  /** Undefined if there is no such branch, or it has no commit yet. */
  async tipOf(branch: string): Promise<string | undefined> {
    return (
      (await this.text(["rev-parse", "--verify", "--quiet", refOf(branch)], { allowedExit: 1 })) ||
      undefined
    );
  }

  commit(tree: string, parent: string | undefined, message: string): Promise<string> {
    const args = ["commit-tree", "--no-gpg-sign", tree, ...(parent ? ["-p", parent] : [])];
    const options = { input: message.replaceAll("\0", "") };
    return this.text(args, options).catch(() => this.text([...STAND_IN, ...args], options));
  }

  /** Runs the commands of `git update-ref --stdin`, all or none. */
  async updateRefs(commands: readonly string[]): Promise<void> {
    await this.bytes(["update-ref", "--stdin"], {
      input: commands.map((command) => `${command}\n`).join(""),
    });
  }
}

export function refOf(branch: string): string {
  return branch === "HEAD" || branch.startsWith("refs/") ? branch : `refs/heads/${branch}`;
}

function git(
  args: readonly string[],
  cwd: string,
  env: Environment,
  { input = "", allowedExit }: GitOptions,
): Promise<Buffer> {
  const options = { cwd, env, maxBuffer: Infinity, windowsHide: true, encoding: "buffer" } as const;
  return new Promise((resolve, reject) => {
    const child = execFile("git", args, options, (cause, stdout, stderr) => {
      if (!cause || (allowedExit !== undefined && cause.code === allowedExit)) {
        return resolve(stdout);
      }
      const message =
        cause.code === "ENOENT" && existsSync(cwd)
          ? "Tasks need git, which is not on PATH. Install it."
          : `git failed in ${cwd}: ${stderr.toString().trim() || String(cause.code ?? cause.signal)}`;
      reject(new StitchworkError("TASKS_UNAVAILABLE", message, { cause }));
    });
    child.stdin?.on("error", () => {}).end(input);
  });
}
