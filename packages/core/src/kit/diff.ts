import { readFileSync, statSync } from "node:fs";

// The whole library is twenty files to load.
import { structuredPatch } from "diff/lib/patch/create.js";

/** Comparing is quadratic in the size of the change, and blocks every other turn meanwhile. */
const MAX_CHANGED_LINES = 1000;
const MAX_FILE_BYTES = 4 * 1024 * 1024;

/** The lines of a text as a tool action's `diff` has them: each behind a `+` or a `-`. */
export function diffLines(sign: "+" | "-", text: string | undefined): string[] {
  const lines = text ? text.replace(/\n$/, "").split("\n") : [];
  return lines.map((line) => sign + line);
}

/** The change from one text to another, as a tool action's `diff` has it. */
export function diffTexts(before: string, after: string): string {
  const patch = structuredPatch("", "", before, after, "", "", {
    maxEditLength: MAX_CHANGED_LINES,
  });
  const lines = patch
    ? patch.hunks.flatMap((hunk) => hunk.lines).filter((line) => !line.startsWith("\\"))
    : [...diffLines("-", before), ...diffLines("+", after)];
  return lines.join("\n");
}

/** What writing this text would change in a file as it is now. */
export function diffToFile(path: string, text: string): string {
  try {
    const stats = statSync(path);
    if (stats.isFile() && stats.size <= MAX_FILE_BYTES) {
      return diffTexts(readFileSync(path, "utf8"), text);
    }
    return [`-(all ${stats.size} bytes)`, ...diffLines("+", text)].join("\n");
  } catch {
    return diffLines("+", text).join("\n");
  }
}
