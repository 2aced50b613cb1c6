import { EXIT } from "../exit.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { ProjectTasks } from "../tasks/project-tasks.ts";
import { printTasks } from "../tasks/task-table.ts";

/** `stitchwork task cancel` */
export default async function cancel(flags: CommonFlags, id: string): Promise<number> {
  printTasks([await new ProjectTasks(flags).stop("cancel", id)], flags);
  return EXIT.ok;
}
