import type { TaskDetails } from "@stitchwork/tasks/read";

import { EXIT } from "../exit.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { lookAt } from "../tasks/project-tasks.ts";
import { stateOf } from "../tasks/task-table.ts";
import { stdout } from "../terminal/output.ts";
import { indented, oneLine, plural, reveal, table } from "../terminal/text.ts";

const MOST_FILES = 50;
const CHECK_LINES = 20;

/** `stitchwork task show` */
export default async function show(flags: CommonFlags, given: string): Promise<number> {
  const { tasks, id } = await lookAt(flags, given);
  const task = tasks.reader.show(id);
  if (flags.json) {
    stdout.json(task);
    return EXIT.ok;
  }

  const { changes, check } = task;
  const files = changes
    .slice(0, MOST_FILES)
    .map(({ kind, path }) => `${kind} ${reveal(path).replaceAll("\n", "\\n")}`);
  if (changes.length > MOST_FILES) files.push(`and ${changes.length - MOST_FILES} more`);
  const sections = {
    [task.state === "waiting" || task.state === "queued" ? "Why it waits" : "Why it ended"]:
      task.reason,
    Asked: task.messages.join("\n\n"),
    Answer: task.output,
    Files: files.join("\n"),
    "The check's output": task.verified
      ? check?.output.split("\n").slice(-CHECK_LINES).join("\n")
      : undefined,
  };
  stdout.line(`${task.id} ${stateOf(task)} ${stdout.paint("bold", oneLine(task.title))}`);
  stdout.line(
    table(factsOf(task).map(([name, value]) => [stdout.paint("dim", `  ${name}`), oneLine(value)])),
  );
  for (const [heading, text] of Object.entries(sections)) {
    if (text) stdout.line(`\n${stdout.paint("bold", heading)}\n${indented(text)}`);
  }
  if (task.warnings.length > 0) stdout.line();
  for (const warning of task.warnings) {
    stdout.line(`${stdout.paint("yellow", "!")} ${oneLine(warning)}`);
  }
  return EXIT.ok;
}

function factsOf(task: TaskDetails): [string, string][] {
  const { verify, verified, check, bestOf } = task;
  const verdict = verified
    ? `passed on ${task.commit.slice(0, 8)}`
    : (check?.fault ?? "has not passed yet");
  const facts = {
    branch: task.branch,
    agent: task.agent && `${task.agent} · ${plural(task.tokens, "token")}`,
    check: verify ? `\`${verify}\` ${verdict}` : "none, so it is unverified",
    after: task.after,
    rank: bestOf?.rank && `${bestOf.rank} of ${bestOf.ids.length}. ${bestOf.reason}`,
    "compared with": bestOf?.ids.filter((id) => id !== task.id).join(", "),
    worktree: task.worktree,
  };
  return Object.entries(facts).flatMap(([name, value]) => (value ? [[name, value]] : []));
}
