import { readConfig } from "@stitchwork/config";

import { EXIT } from "../exit.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { ProjectTasks } from "../tasks/project-tasks.ts";
import { stdout } from "../terminal/output.ts";
import { reveal, table } from "../terminal/text.ts";

/** `stitchwork task apply` */
export default async function apply(flags: CommonFlags, id: string): Promise<number> {
  const tasks = new ProjectTasks(flags);
  // Read first, since the task may change the config.
  const { history = true } = readConfig(tasks.placeOf(id)).values;
  const applied = await tasks.call({ method: "apply", args: [id] }, id);
  const { task, changes, undoId, wasRechecked } = applied;
  if (flags.json) {
    stdout.json(applied);
  } else if (!undoId) {
    stdout.line("Your files already have this change.");
  } else {
    stdout.line(
      table(changes.map(({ kind, path }) => [`  ${kind}`, reveal(path).replaceAll("\n", "\\n")])),
    );
    const check = wasRechecked
      ? "Your files have changed since the task began, and the check passed on the merged files. "
      : "";
    const undo = history
      ? `To take that back: stitchwork undo ${task.id}`
      : "The history is off, so `undo` cannot take that back.";
    stdout.line(`${check}Applied${task.verify ? "" : ", unverified"}. ${undo}`);
  }
  return EXIT.ok;
}
