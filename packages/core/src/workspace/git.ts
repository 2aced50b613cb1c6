import { execFile } from "node:child_process";
import { dirname } from "node:path";

import type { Environment } from "../base/home.ts";
import { findBinary } from "../process/find-binary.ts";

/** A repository that takes longer to answer, or has more to say, is past what a snapshot covers. */
const TIME_LIMIT_MS = 20_000;
const MAX_OUTPUT_BYTES = 300 * 2 ** 20;

/** Settings through which a repository could have a program run, or a change overlooked. */
const FIXED_SETTINGS = {
  "core.fsmonitor": "false",
  "core.hooksPath": "/dev/null",
  "core.checkStat": "default",
  "core.trustctime": "true",
  "protocol.allow": "never",
};

/** Reads one repository. It writes nothing there, and runs none of its hooks or filters. */
export class Git {
  readonly root: string;
  readonly #binary: string;
  readonly #env: Environment;
  #filters: readonly string[] = [];

  /** With `index`, that file stands in for the repository's own. */
  constructor(root: string, env: Environment, index?: string) {
    const binary = findBinary("git", env);
    if (!binary) throw new Error("git is not installed");
    // Of git's variables, only those that lead to the user's own config are wanted.
    const own = Object.entries(env).filter(
      ([name]) => !/^GIT_(?!CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)$)/.test(name),
    );
    this.root = root;
    this.#binary = binary;
    this.#env = {
      ...Object.fromEntries(own),
      GIT_CEILING_DIRECTORIES: dirname(root),
      GIT_INDEX_FILE: index,
      GIT_OPTIONAL_LOCKS: "0",
      GIT_NO_LAZY_FETCH: "1",
      GIT_ALLOW_PROTOCOL: "",
    };
  }

  /** The names of the filters that the config defines. */
  async filters(): Promise<string[]> {
    const names = (await this.text(["config", "--list", "--name-only", "-z"])).split("\0");
    return [...new Set(names.flatMap((name) => /^filter\.(.*)\.\w+$/s.exec(name)?.[1] ?? []))];
  }

  disable(filters: readonly string[]): void {
    this.#filters = filters;
  }

  async text(args: readonly string[]): Promise<string> {
    return (await this.bytes(args)).toString();
  }

  bytes(args: readonly string[], input: string | Buffer = ""): Promise<Buffer> {
    const off = this.#filters.flatMap((name) =>
      ["clean", "smudge", "process", "required"].map((key) => [`filter.${name}.${key}`, ""]),
    );
    const settings = [...Object.entries(FIXED_SETTINGS), ...off];
    const variables = settings.flatMap(([key, value], index) => [
      [`GIT_CONFIG_KEY_${index}`, key],
      [`GIT_CONFIG_VALUE_${index}`, value],
    ]);
    const env = {
      ...this.#env,
      ...Object.fromEntries(variables),
      GIT_CONFIG_COUNT: String(settings.length),
    };
    const options = {
      cwd: this.root,
      env,
      timeout: TIME_LIMIT_MS,
      maxBuffer: MAX_OUTPUT_BYTES,
      windowsHide: true,
    };
    return new Promise((resolve, reject) => {
      const child = execFile(
        this.#binary,
        [`--work-tree=${this.root}`, ...args],
        { ...options, encoding: "buffer" },
        (error, stdout) => (error ? reject(error) : resolve(stdout)),
      );
      child.stdin?.on("error", () => {}).end(input);
    });
  }
}
