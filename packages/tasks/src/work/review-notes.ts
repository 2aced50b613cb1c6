// What a reviewer is told about a task's branch.
import { basename } from "node:path";

import { nameSome } from "@stitchwork/core/base";

import type { IgnoredWork } from "../git/ignored-work.ts";
import type { Repository } from "../git/repository.ts";
import { changesBetween, countChangedLines } from "../git/trees.ts";
import type { Task } from "../read/task.ts";

const TEST_FILE =
  /(^|\/)(tests?|specs?|e2e|__tests__|__snapshots__)\/|(^|[/._-])(tests?|spec|conftest)\.\w+$|(^|\/)test[_-][^/]*$|[a-z]Tests?\.\w+$/;
const TEST_SCRIPT = '"(pre|post)?test[^"]*" *:';
const MOST_NAMED = 5;

export async function describeChanges(
  repository: Repository,
  { base, verify = "" }: Task,
  commit: string,
): Promise<Pick<Task, "changes" | "changedLines" | "changedTests">> {
  const [changes, changedLines, manifests] = await Promise.all([
    changesBetween(repository, base, commit),
    countChangedLines(repository, base, commit),
    repository.entries([
      "diff-tree",
      "-r",
      "-z",
      "--name-only",
      "-G",
      TEST_SCRIPT,
      base,
      commit,
      "--",
      "*package.json",
    ]),
  ]);
  const programs =
    verify
      .match(/(?<=^|[;&|(] *|\b(?:sh|bash|node|python3?) +)[\w./-]+/g)
      ?.map((word) => basename(word)) ?? [];
  const isTest = (path: string): boolean =>
    TEST_FILE.test(path) || manifests.includes(path) || programs.includes(basename(path));
  return { changes, changedLines, changedTests: changes.map(({ path }) => path).filter(isTest) };
}

export function warningsAbout({
  state,
  verify,
  failedOnBase,
  changes,
  changedTests,
}: Task): string[] {
  return [
    failedOnBase && `\`${verify}\` already failed on the base, before any agent had changed it.`,
    changedTests.length > 0 &&
      `It changed tests: ${nameSome(changedTests, MOST_NAMED)}. Read those first.`,
    state === "done" && changes.length === 0 && "It changed no file.",
  ].filter((warning) => typeof warning === "string");
}

export function warningsAboutIgnored({ kept, tooLarge }: IgnoredWork, keptAt: string): string[] {
  const lack = (paths: string[]): string =>
    `Its branch lacks ${nameSome(paths, MOST_NAMED)}, which git ignores.`;
  return [
    kept.length > 0 && `${lack(kept)} A copy is in ${keptAt} until you drop the task.`,
    tooLarge.length > 0 && `${lack(tooLarge)} That was too large to keep.`,
  ].filter((warning) => typeof warning === "string");
}
