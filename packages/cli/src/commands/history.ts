import type { HistoryEntry } from "@stitchwork/core";
import { formatTime } from "@stitchwork/core/base";

import { EXIT } from "../exit.ts";
import { shortId, withHistory } from "../history/with-history.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { stdout, type Style } from "../terminal/output.ts";
import { oneLine, plural, table, truncate } from "../terminal/text.ts";

const HEADER = ["ID", "TIME", "TASK", "AGENTS", "OUTCOME", "FILES"];
const COLOURS: Partial<Record<HistoryEntry["outcome"], Style>> = { ok: "green", running: "cyan" };
const TASK_WIDTH = 48;
const FILES_WIDTH = 40;

/** `stitchwork history` */
export default function history(flags: CommonFlags & { limit: number }): Promise<number> {
  return withHistory(flags, undefined, (past) => {
    const sessions = past.list({ limit: flags.limit });
    if (flags.json) {
      stdout.json({ sessions });
    } else if (sessions.length === 0) {
      stdout.line('This project has no conversations yet. Start one with: stitchwork run "..."');
    } else {
      stdout.line(table([HEADER.map((cell) => stdout.paint("dim", cell)), ...sessions.map(rowOf)]));
    }
    return EXIT.ok;
  });
}

function rowOf({ id, updatedAt, firstLine, agents, outcome, files }: HistoryEntry): string[] {
  const names = oneLine(files.join(", "));
  return [
    shortId(id),
    formatTime(updatedAt, Date.now()),
    truncate(oneLine(firstLine), TASK_WIDTH),
    oneLine(agents.join(", ")),
    stdout.paint(COLOURS[outcome] ?? "red", outcome),
    names.length > FILES_WIDTH ? plural(files.length, "file") : names,
  ];
}
