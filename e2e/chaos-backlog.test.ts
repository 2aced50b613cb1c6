// A short backlog under faults, and proof that each of its checks can fail. `npm run chaos` has the long one.
import { beforeAll, expect, test } from "vitest";

import { BACKLOG_CHECKS, runBacklog } from "../chaos/backlog.ts";

let evidence;

beforeAll(async () => {
  evidence = await runBacklog({ seed: 1, count: 60, seconds: 240 });
}, 300_000);

const SPOILERS = {
  "the hub was killed during the backlog": (it) => (it.hubKills = 0),
  "no task is lost": ({ tasks }) => tasks.pop(),
  "no task finished twice": ({ endings }) => endings.push(endings[0]),
  "each branch holds only its own change": ({ tasks }) => (tasks[0].files = tasks[1].files),
  "the checkout is as it was": ({ checkout }) => (checkout.after += "?? stray"),
  "the backlog left no worktree or process": ({ worktrees }) => worktrees.push("stray"),
  "the tasks hold no secret, and nothing broke by itself": (it) => (it.hasStoredSecret = true),
};

test.each(Object.keys(BACKLOG_CHECKS))("it holds, and it can fail: %s", (name) => {
  expect(BACKLOG_CHECKS[name](evidence)).toEqual([]);
  const spoiled = structuredClone(evidence);
  SPOILERS[name](spoiled);
  expect(BACKLOG_CHECKS[name](spoiled)).not.toEqual([]);
});
