import type { Command } from "commander";

import { duration, wholeNumber } from "../arguments.ts";
import { JSON_FLAG, withExamples, withWorkFlags } from "./flags.ts";
import { lazy } from "./lazy.ts";

/** Adds `task` and its subcommands. */
export function addTaskCommands(program: Command): void {
  const task = program
    .command("task")
    .summary("queue work for the background, and review it later")
    .description("Queue work for the background. Each task ends as a branch for you to review.")
    .option(...JSON_FLAG)
    .action(lazy(() => import("../commands/task-list.ts")));

  const add = task
    .command("add")
    .description("queue a task, and return at once")
    .argument("[prompt...]", "what to do; piped input is added")
    .option("--file <file>", "add a task for each unchecked item of this Markdown list")
    .option("--setup <command>", 'prepare each worktree with this command, as in "npm ci"')
    .option("--after <id>", "start from the result of that task")
    .option("--best-of <count>", "give it to this many agents, and rank the results", wholeNumber)
    .action(lazy(() => import("../commands/task-add.ts")));
  withWorkFlags(add, "approve-sandboxed")
    .optionsGroup("The work:")
    .option("--no-verify", "run no check, even if the config has one");
  withExamples(add, [
    'task add --verify "npm test" "Fix the flaky date test"',
    'task add --verify "npm test" --file backlog.md',
  ]);

  task
    .command("list")
    .description("list this project's tasks")
    .action(lazy(() => import("../commands/task-list.ts")));

  task
    .command("wait")
    .description("wait for tasks to end")
    .argument("[ids...]", "the tasks to wait for (default: all of this project's)")
    .option("--timeout <time>", "give up after this long, as in 90, 10m or 2h", duration)
    .action(lazy(() => import("../commands/task-wait.ts")));

  function forOneTask(name: string, description: string): Command {
    return task
      .command(name)
      .description(description)
      .argument("<id>", "a task's id, or the start of it");
  }

  forOneTask("show", "show a task's answer, files and check").action(
    lazy(() => import("../commands/task-show.ts")),
  );

  forOneTask("logs", "print a task's conversation")
    .option("-f, --follow", "keep printing until the task has ended")
    .action(lazy(() => import("../commands/task-logs.ts")));

  forOneTask("diff", "show what a task changed").action(
    lazy(() => import("../commands/task-diff.ts")),
  );

  forOneTask("apply", "bring a task's change into your files").action(
    lazy(() => import("../commands/task-apply.ts")),
  );

  forOneTask("reply", "ask for more work on a task's branch")
    .argument("[prompt...]", "what to do next; piped input is added")
    .action(lazy(() => import("../commands/task-reply.ts")));

  forOneTask("retry", "move a task onto your current files, and finish it").action(
    lazy(() => import("../commands/task-retry.ts")),
  );

  forOneTask("cancel", "stop a task, and keep what it has done").action(
    lazy(() => import("../commands/task-cancel.ts")),
  );

  forOneTask("drop", "stop a task, and remove it and its branch").action(
    lazy(() => import("../commands/task-drop.ts")),
  );
}
