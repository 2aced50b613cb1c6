import { readdir, readFile, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

import type { Host } from "@stitchwork/core/adapter";

/** File times come from a coarser clock than `Date.now()`. */
const CLOCK_SLACK_MS = 50;

/**
 * On each failed model call Gemini writes the whole conversation to the temp folder, for anyone to
 * read. The user's own Gemini writes there too, so a report is removed only if it was written
 * during this turn, and holds both its folder and its whole prompt.
 */
export async function deleteErrorReports(
  { cwd, prompt, since }: { cwd: string; prompt: string; since: number },
  host: Host,
): Promise<void> {
  const folder = host.env.TMPDIR || host.env.TMP || host.env.TEMP || tmpdir();
  const names = await readdir(folder).catch(() => []);
  // The folder stands on a line of its own in the first message.
  const marks = [JSON.stringify(` ${cwd}\n`).slice(1, -1), `"text": ${JSON.stringify(prompt)}`];
  const reports = names.filter((name) => name.startsWith("gemini-client-error-"));
  // Another user's report cannot be read or removed, and one may go while we look.
  await Promise.allSettled(
    reports.map(async (name) => {
      const file = join(folder, name);
      if ((await stat(file)).mtimeMs < since - CLOCK_SLACK_MS) return;
      const report = await readFile(file, "utf8");
      if (marks.every((mark) => report.includes(mark))) await rm(file);
    }),
  );
}
