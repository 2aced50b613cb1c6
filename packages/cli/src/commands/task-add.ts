import { readFileSync, statSync } from "node:fs";

import { messageOf, StitchworkError } from "@stitchwork/core/base";
import type { TaskRequest } from "@stitchwork/tasks";
import { parseBacklog } from "@stitchwork/tasks/read";

import { EXIT } from "../exit.ts";
import { readPrompt } from "../run/prompt.ts";
import { requestOf, type RunFlags } from "../run/request.ts";
import { ProjectTasks } from "../tasks/project-tasks.ts";
import { printTasks } from "../tasks/task-table.ts";
import { stderr } from "../terminal/output.ts";

const MAX_BACKLOG_BYTES = 2 ** 20;

interface AddFlags extends Omit<RunFlags, "verify"> {
  readonly verify?: string | false;
  readonly file?: string;
  readonly setup?: string;
  readonly after?: string;
  readonly bestOf?: number;
}

/** `stitchwork task add` */
export default async function add(
  { verify, retries, ...flags }: AddFlags,
  words: string[],
): Promise<number> {
  if (flags.explain) {
    const { default: run } = await import("./run.ts");
    return run({ permissions: "approve-sandboxed", ...flags, wait: true }, words);
  }
  const tasks = new ProjectTasks(flags);
  const { file, setup, after, bestOf, skill } = flags;
  const { waitForQuota: _always, ...options } = requestOf(flags);
  if (file !== undefined && words.length > 0) {
    throw new StitchworkError("INVALID_ARGUMENT", "Give either a prompt or --file.");
  }
  const prompt =
    file === undefined ? await readPrompt(words, { optional: false }) : await readBacklog(file);

  const request = {
    ...options,
    prompt,
    skill,
    verify: verify === false ? null : verify,
    retries,
    setup,
    after,
    bestOf,
  } as TaskRequest;
  const added = await tasks.call({ method: "add", args: [request] });
  printTasks(added, flags);
  if (!flags.json) {
    const note = added.some((task) => task.verify === undefined)
      ? " With no --verify, nothing checks the work."
      : "";
    stderr.line(
      `The work goes on in the background. Follow it with \`stitchwork task wait\`.${note}`,
    );
  }
  return EXIT.ok;
}

async function readBacklog(file: string): Promise<string[]> {
  let text;
  try {
    if (statSync(file).size > MAX_BACKLOG_BYTES) throw new Error("it is over 1 MiB");
    text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
    if (text.includes("\0")) throw new Error("it is binary or UTF-16");
  } catch (cause) {
    const message = `--file needs a Markdown list in a UTF-8 file, but ${file} is not one: ${messageOf(cause)}`;
    throw new StitchworkError("INVALID_ARGUMENT", message, { cause });
  }
  const prompts = await parseBacklog(text);
  if (prompts.length > 0) return prompts;
  throw new StitchworkError(
    "INVALID_ARGUMENT",
    `${file} has no unchecked item. Write each as "- [ ] Fix the date test".`,
  );
}
