import type { ToolMessage } from "@stitchwork/core";

import { Output, type Style } from "../terminal/output.ts";
import { clean, oneLine, truncate } from "../terminal/text.ts";

const OUTPUT_LINES = 8;
const MAX_LINE_LENGTH = 1000;
const LOOKS: Record<ToolMessage["status"], [Style, mark: string]> = {
  running: ["cyan", "●"],
  completed: ["green", "✓"],
  failed: ["red", "✗"],
  denied: ["yellow", "⊘"],
  stopped: ["red", "✗"],
};

/** A tool call in one line, and below one that failed the end of its output. */
export function callLines(
  { name, title, status, exitCode, output = "" }: ToolMessage,
  to: Output,
  columns: number,
): string[] {
  const [style, mark] = LOOKS[status];
  const width = Math.min(columns, MAX_LINE_LENGTH) - 2;
  const failure = exitCode ? ` (exit code ${exitCode})` : "";
  const ending = { completed: "", failed: failure }[status as string] ?? ` (${status})`;
  const label = truncate(
    (name === "verify" ? "verify: " : "") + oneLine(title),
    width - ending.length,
  );
  const lines =
    status === "failed" ? clean(output.slice(-OUTPUT_LINES * MAX_LINE_LENGTH)).split(/\r?\n/) : [];
  return [
    `${to.paint(style, mark)} ${label}${ending}`,
    ...lines
      .filter((line) => line.trim())
      .slice(-OUTPUT_LINES)
      .map((line) => to.paint("dim", `  ${truncate(line.replaceAll("\t", "  "), width)}`)),
  ];
}
