import { EXIT } from "../exit.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { ProjectTasks } from "../tasks/project-tasks.ts";
import { printTasks } from "../tasks/task-table.ts";

/** `stitchwork task retry` */
export default async function retry(flags: CommonFlags, id: string): Promise<number> {
  printTasks([await new ProjectTasks(flags).call({ method: "retry", args: [id] }, id)], flags);
  return EXIT.ok;
}
