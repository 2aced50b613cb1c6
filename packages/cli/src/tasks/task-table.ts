import type { Task, TaskState } from "@stitchwork/tasks/read";

import { stdout, type Style } from "../terminal/output.ts";
import { oneLine, plural, table, truncate } from "../terminal/text.ts";

const HEADER = ["ID", "STATE", "TASK", "AGENT", "NOTES"];
const COLOURS: Readonly<Record<TaskState, Style>> = {
  queued: "dim",
  running: "cyan",
  waiting: "yellow",
  done: "green",
  failed: "red",
  cancelled: "dim",
  applied: "dim",
};
const TITLE_WIDTH = 44;

/** Prints tasks as a table, or as `{ tasks }`. */
export function printTasks(tasks: readonly Task[], { json }: { json?: boolean }): void {
  if (json) stdout.json({ tasks });
  else if (tasks.length === 0) {
    stdout.line('This project has no tasks. Add one with: stitchwork task add "..."');
  } else stdout.line(table([HEADER.map((cell) => stdout.paint("dim", cell)), ...tasks.map(rowOf)]));
}

export function stateOf({ state }: Task): string {
  return stdout.paint(COLOURS[state], state);
}

function rowOf(task: Task): string[] {
  return [
    task.id,
    stateOf(task),
    truncate(oneLine(task.title), TITLE_WIDTH),
    oneLine(task.agent ?? ""),
    oneLine(notesOf(task)),
  ];
}

function notesOf({
  state,
  reason,
  verified,
  changes,
  changedTests,
  failedOnBase,
  bestOf,
}: Task): string {
  const isFinished = state === "done" || state === "applied";
  const notes = [
    reason?.split("\n", 1)[0],
    isFinished && (verified ? "verified" : "unverified"),
    (isFinished || changes.length > 0) && plural(changes.length, "file"),
    changedTests.length > 0 && "changed tests",
    failedOnBase && "the check already failed on the base",
    bestOf &&
      (bestOf.rank
        ? `#${bestOf.rank} of ${bestOf.ids.length}: ${bestOf.reason}`
        : `one of ${bestOf.ids.length}`),
  ];
  return notes.filter(Boolean).join(" · ");
}
