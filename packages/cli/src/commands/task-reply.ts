import { EXIT } from "../exit.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { readPrompt } from "../run/prompt.ts";
import { ProjectTasks } from "../tasks/project-tasks.ts";
import { printTasks } from "../tasks/task-table.ts";

/** `stitchwork task reply` */
export default async function reply(
  flags: CommonFlags,
  id: string,
  words: string[],
): Promise<number> {
  const prompt = await readPrompt(words, { optional: false });
  printTasks(
    [await new ProjectTasks(flags).call({ method: "reply", args: [id, prompt] }, id)],
    flags,
  );
  return EXIT.ok;
}
