import type { Command } from "commander";

import { wholeNumber } from "../arguments.ts";
import { JSON_FLAG } from "./flags.ts";
import { lazy } from "./lazy.ts";

const CHANGES_ARGUMENT = [
  "[id]",
  "the id of a turn or a conversation (default: the project's latest changes)",
] as const;

/** Adds `diff`, `undo`, `history` and `show`. */
export function addHistoryCommands(program: Command): void {
  program
    .command("diff")
    .description("show what an agent changed")
    .argument(...CHANGES_ARGUMENT)
    .option(...JSON_FLAG)
    .action(lazy(() => import("../commands/diff.ts")));

  program
    .command("undo")
    .description("put back the files that an agent changed")
    .argument(...CHANGES_ARGUMENT)
    .option("-y, --yes", "do not ask first")
    .option(...JSON_FLAG)
    .action(lazy(() => import("../commands/undo.ts")));

  const history = program
    .command("history")
    .description("list this project's conversations")
    .option("-n, --limit <count>", "list at most this many", wholeNumber, 20)
    .option(...JSON_FLAG)
    .action(lazy(() => import("../commands/history.ts")));

  history
    .command("delete")
    .description("delete a conversation, and the vendors' records of it")
    .argument("<id>", "its id, or the start of it")
    .action(lazy(() => import("../commands/history-delete.ts")));

  program
    .command("show")
    .description("print a conversation")
    .argument("[id]", "its id, or the start of it (default: this folder's latest)")
    .option(...JSON_FLAG)
    .action(lazy(() => import("../commands/show.ts")));
}
