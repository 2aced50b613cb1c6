// Gemini takes a long text at its start only through `@path`, and cuts a file at 2,000 lines and a
// line at 2,000 characters. So a handover is folded into several files.
import { writeFileSync } from "node:fs";
import { basename, join } from "node:path";

import type { Prompt } from "@stitchwork/core/adapter";

const LINES_A_FILE = 1900;
const LONG_LINE = /.{1900}(?=.)/gu;
const FOLD = "↩\n";
const OWN_FILE = /^\s*Content from @.*\bhandover-\d+\.md:\s*$/;

/** Writes a handover into a folder, and gives the files. */
export function writeHandoverFiles({ text, attachments }: Prompt, folder: string): string[] {
  const lines = text.replaceAll(LONG_LINE, `$&${FOLD}`).split("\n");
  const parts = Array.from({ length: Math.ceil(lines.length / LINES_A_FILE) }, (_, index) => {
    const content = lines.slice(index * LINES_A_FILE, (index + 1) * LINES_A_FILE).join("\n");
    return [`handover-${String(index).padStart(4, "0")}.md`, content] as const;
  });
  const images = attachments.map(
    ({ mediaType, data }, index) =>
      [`image-${index}.${basename(mediaType)}`, Buffer.from(data, "base64")] as const,
  );
  return [...parts, ...images].map(([name, content]) => {
    writeFileSync(join(folder, name), content, { mode: 0o600 });
    return join(folder, name);
  });
}

/** The handover among the texts of a message, if there is one. */
export function handoverIn(texts: readonly string[]): string {
  return texts
    .filter((_, index) => OWN_FILE.test(texts[index - 1] ?? ""))
    .join("\n")
    .replaceAll(FOLD, "");
}
