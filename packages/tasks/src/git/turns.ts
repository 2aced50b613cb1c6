import { hash } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { tryLock } from "@stitchwork/core/base";

import type { Repository } from "./repository.ts";

const RETRY_MS = 20;

/** Within a process, waiting on a promise is cheaper than trying the lock. */
let lastInLine: Promise<unknown> = Promise.resolve();

/** Does short work on a repository while no other queue does. Two gits that go through its worktrees at once read each other's half-written files. */
export function inTurn<Result>(
  repository: Repository,
  tasksFolder: string,
  work: () => Promise<Result>,
): Promise<Result> {
  const common = repository.gitFolder.replace(/[/\\]worktrees[/\\][^/\\]+$/, "");
  const locks = join(tasksFolder, "locks");
  const turn = lastInLine.then(async () => {
    mkdirSync(locks, { recursive: true, mode: 0o700 });
    for (;;) {
      const unlock = tryLock(join(locks, hash("sha256", common).slice(0, 16)));
      if (unlock) return work().finally(unlock);
      await sleep(RETRY_MS);
    }
  });
  lastInLine = turn.catch(() => {});
  return turn;
}
