import { hasEnded } from "@stitchwork/tasks/read";

import { EXIT } from "../exit.ts";
import { printPatch } from "../history/print-patch.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { lookAt } from "../tasks/project-tasks.ts";
import { stderr, stdout } from "../terminal/output.ts";

/** `stitchwork task diff` */
export default async function diff(flags: CommonFlags, given: string): Promise<number> {
  const { tasks, id } = await lookAt(flags, given);
  const task = tasks.reader.show(id);
  const found = await tasks.reader.diff(id);
  if (!hasEnded(task)) {
    stderr.warn(`The task is ${task.state}, so this is only what it has committed so far.`);
  }
  if (flags.json) stdout.json({ id, changes: task.changes, patch: found.patch });
  else printPatch(found);
  return EXIT.ok;
}
