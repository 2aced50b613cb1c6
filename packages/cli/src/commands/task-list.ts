import { EXIT } from "../exit.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { ProjectTasks } from "../tasks/project-tasks.ts";
import { printTasks } from "../tasks/task-table.ts";

/** `stitchwork task list` */
export default async function list(flags: CommonFlags): Promise<number> {
  const tasks = new ProjectTasks(flags);
  await tasks.resume();
  printTasks(tasks.reader.list(), flags);
  return EXIT.ok;
}
