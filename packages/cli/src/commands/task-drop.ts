import { EXIT } from "../exit.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { ProjectTasks } from "../tasks/project-tasks.ts";
import { stdout } from "../terminal/output.ts";

/** `stitchwork task drop` */
export default async function drop(flags: CommonFlags, id: string): Promise<number> {
  const dropped = await new ProjectTasks(flags).stop("drop", id);
  if (flags.json) stdout.json(dropped);
  else {
    stdout.line(
      `Dropped ${dropped.id}.${dropped.keptAt ? ` Its work is still at ${dropped.keptAt}.` : ""}`,
    );
  }
  return EXIT.ok;
}
