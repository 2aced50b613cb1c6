import { spawnSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { devNull, tmpdir } from "node:os";
import { join } from "node:path";

import { isInside } from "@stitchwork/core/base";

const FILE = "src/retry.ts";
const SOURCE = `const MAX_DELAY_MS = 2000;

export async function retry(task, { tries }) {
  for (let attempt = 0; attempt < tries; attempt++) {
    await sleep(2 ** attempt * 100);
  }
}
`;

/** A throwaway repository, which is all that the lab's demo lets its stand-ins change. */
export class DemoProject {
  readonly #folder = realpathSync.native(mkdtempSync(join(tmpdir(), "stitchwork-demo-")));
  readonly root = join(this.#folder, "shop");
  readonly tasksFolder = join(this.#folder, "tasks");
  /** Passes once the stand-ins' fix has been made. */
  readonly check = `git grep Math.min ${FILE}`;
  /** False where git is not installed. */
  readonly isRepository: boolean;

  constructor() {
    mkdirSync(join(this.root, "src"), { recursive: true });
    writeFileSync(join(this.root, FILE), SOURCE);
    const identity = ["-c", "user.name=Stitchwork", "-c", "user.email=demo@localhost"];
    // The user's own git settings, hooks and GIT_DIR have no part in this.
    const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: devNull, GIT_CONFIG_NOSYSTEM: "1" };
    this.isRepository = [["init"], ["add", "."], ["commit", "-m", "Add retry"]].every(
      (args) => spawnSync("git", [...identity, ...args], { cwd: this.root, env }).status === 0,
    );
  }

  /** Makes the fix in the project or in a task's copy of it. */
  fix(cwd: string): void {
    const file = join(cwd, FILE);
    if (!isInside(this.#folder, file) || !existsSync(file)) return;
    const capped = "sleep(Math.min(2 ** attempt * 100, MAX_DELAY_MS))";
    writeFileSync(file, readFileSync(file, "utf8").replace("sleep(2 ** attempt * 100)", capped));
  }

  remove(): void {
    rmSync(this.#folder, { recursive: true, force: true });
  }
}
