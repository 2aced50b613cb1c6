import { once } from "node:events";
import { createInterface } from "node:readline/promises";

import type { ChangeReport } from "@stitchwork/core";
import { TaskReader } from "@stitchwork/tasks/read";

import { EXIT } from "../exit.ts";
import { warnOfGaps } from "../history/gaps.ts";
import { shortId, withHistory } from "../history/with-history.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { oneLine, plural, reveal, table } from "../terminal/text.ts";

const VERBS = { added: "bring back", modified: "restore", deleted: "delete" };
const IGNORED = "Files that git ignores are not restored.";

/** `stitchwork undo` */
export default function undo(
  flags: CommonFlags & { yes?: boolean },
  id: string | undefined,
): Promise<number> {
  return withHistory(flags, id, async (history) => {
    const plan = await history.undo(id, { dryRun: true });
    const asks = !flags.yes && process.stdin.isTTY;
    // The question's list must be on the screen, wherever the output goes.
    if (asks || !flags.json) {
      (asks ? stderr : stdout).line(describe(plan, history.find(plan.sessionId)?.firstLine));
    }
    warnOfGaps(plan);
    if (
      asks &&
      !(await confirm(`Undo the changes to ${plural(plan.changes.length, "file")}? [y/N] `))
    ) {
      stderr.line("Nothing was changed.");
      return EXIT.failed;
    }

    const done = await history.undo(plan.undoes);
    new TaskReader({ env: process.env, roots: new Set() }).noteUndo(done);
    if (flags.json) stdout.json(done);
    else stdout.line(`Undone. To take that back: stitchwork undo ${shortId(done.id)}`);
    return EXIT.ok;
  });
}

function describe({ changes }: ChangeReport, task: string | undefined): string {
  const rows = changes.map(({ kind, path }) => [
    `  ${VERBS[kind]}`,
    reveal(path).replaceAll("\n", "\\n"),
  ]);
  return [...(task === undefined ? [] : [`In "${oneLine(task)}":`]), table(rows), IGNORED].join(
    "\n",
  );
}

async function confirm(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = once(terminal, "close").then(() => "");
  // Ctrl-C and Ctrl-D are a no.
  const answer = await Promise.race([terminal.question(question).catch(() => ""), closed]);
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}
