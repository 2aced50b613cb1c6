import type { Diff } from "@agentclientprotocol/sdk/unstable";
import { diffLines, type ToolAction } from "@stitchwork/core/adapter";
import { toolKindSchema } from "@stitchwork/core/schemas";
import { structuredPatch } from "diff";

import type { AcpHabits } from "./habits.ts";
import type { ToolCall } from "./protocol.ts";

/** Comparing is quadratic in the size of the change, and blocks every other turn meanwhile. */
const MAX_CHANGED_LINES = 1000;

export function actionOf(call: ToolCall, habits: AcpHabits): ToolAction {
  const kind = toolKindSchema.safeParse(call.kind).data ?? "other";
  const changes = (call.content ?? []).filter((item) => item.type === "diff");
  const paths = new Set([...(call.locations ?? []), ...changes].map(({ path }) => path));
  const command = (call.rawInput as { command?: unknown } | undefined)?.command;
  const name = call.name ?? call.title ?? kind;
  return {
    kind,
    name,
    title: kind === "execute" && typeof command === "string" ? command : (call.title ?? name),
    paths: paths.size > 0 ? [...paths] : undefined,
    input: call.rawInput,
    diff: changes.map(diffOf).join("\n") || undefined,
    ...habits.readTool?.(call),
  };
}

export function outputOf({ content = [] }: ToolCall): string | undefined {
  const texts = content.flatMap((item) =>
    item.type === "content" && item.content.type === "text" ? item.content.text : [],
  );
  return texts.join("\n") || undefined;
}

/** The protocol has no field for it, so agents put it in their own output. */
export function exitCodeOf({ rawOutput }: ToolCall): number | undefined {
  const { exitCode, exit_code } = (rawOutput ?? {}) as Record<string, unknown>;
  return [exitCode, exit_code].find((code) => typeof code === "number");
}

function diffOf({ oldText, newText }: Diff): string {
  const before = oldText ?? "";
  const limit = { maxEditLength: MAX_CHANGED_LINES };
  const patch = structuredPatch("", "", before, newText, "", "", limit);
  const lines = patch
    ? patch.hunks.flatMap((hunk) => hunk.lines).filter((line) => !line.startsWith("\\"))
    : [...diffLines("-", before), ...diffLines("+", newText)];
  return lines.join("\n");
}
