import { type ActionFacts, diffTexts, type ToolAction } from "@stitchwork/core/adapter";
import { toolKindSchema } from "@stitchwork/core/schemas";

import type { AcpHabits } from "./habits.ts";
import type { ToolCall } from "./protocol.ts";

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
    diff:
      changes.map(({ oldText, newText }) => diffTexts(oldText ?? "", newText)).join("\n") ||
      undefined,
    ...habits.readTool?.(call),
  };
}

/** A title may be only a description, and an argument that is not known here may change what runs. */
export function factsOf({ rawInput }: ToolCall): ActionFacts {
  const { command, ...rest } = (rawInput ?? {}) as Record<string, unknown>;
  const isPlain = Object.keys(rest).every((name) =>
    /^(description|timeout\w*|is_background)$/.test(name),
  );
  return { isOpaque: typeof command !== "string" || !isPlain || process.platform === "win32" };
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
