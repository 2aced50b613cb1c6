import { hasEnded, hasSucceeded, type Task } from "@stitchwork/tasks/read";

import { EXIT } from "../exit.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { ProjectTasks } from "../tasks/project-tasks.ts";
import { printTasks } from "../tasks/task-table.ts";

/** `stitchwork task wait` */
export default async function wait(
  flags: CommonFlags & { timeout?: number | false },
  given: string[],
): Promise<number> {
  const tasks = new ProjectTasks(flags);
  const ids = given.map((id) => tasks.include(id));
  const ended = await tasks.reader.wait(ids, {
    timeoutMs: flags.timeout ? flags.timeout * 1000 : undefined,
  });
  printTasks(ended, flags);
  // Of several that were given the same work, one is enough.
  const isGood = (task: Task): boolean =>
    hasSucceeded(task) ||
    (hasEnded(task) &&
      ended.some((rival) => hasSucceeded(rival) && task.bestOf?.ids.includes(rival.id)));
  return ended.every(isGood) ? EXIT.ok : EXIT.failed;
}
