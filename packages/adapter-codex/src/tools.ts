import {
  diffLines,
  diffToFile,
  shellQuote,
  shellWords,
  type ToolAction,
} from "@stitchwork/core/adapter";

import { CommandHook } from "./hook.ts";
import type { FileChange, Item } from "./protocol.ts";

/** The model may name any program as its shell, and only a real one runs the script as written. */
const SYSTEM_SHELL =
  /^(\/usr(\/local)?|\/opt\/homebrew|\/run\/current-system\/sw)?\/bin\/(ba|z)?sh$/;

/** What is needed to describe a thread's tool calls. */
export interface ToolContext {
  readonly cwd: string;
  readonly serverNames: ReadonlyMap<string, string>;
  readonly hook: Pick<CommandHook, "unwrap">;
}

/** A command line of Codex's, as the script that it runs. */
export function commandOf(
  line: string,
  { hook }: ToolContext,
): { action: ToolAction; isOpaque: boolean; ticket?: string } {
  const [shell = "", flag = "", wrapped = "", ...rest] = shellWords(line) ?? [];
  const { script, ticket } = hook.unwrap(wrapped);
  const isOpaque = !SYSTEM_SHELL.test(shell) || !/^-l?c$/.test(flag) || !script || rest.length > 0;
  const ownLine = ticket ? [shell, flag, shellQuote(script), ...rest].join(" ") : line;
  return {
    action: { kind: "execute", name: "exec_command", title: isOpaque ? ownLine : script },
    isOpaque,
    ticket,
  };
}

export function mcpAction(
  server: string,
  tool: string,
  input: unknown,
  { serverNames }: ToolContext,
): ToolAction {
  const mcpServer = serverNames.get(server) ?? server;
  return { kind: "other", name: tool, title: `${mcpServer}: ${tool}`, mcpServer, input };
}

/** The tool call that an item stands for, if it is one. */
export function toolOf(
  item: Item,
  context: ToolContext,
): (ToolAction & { output?: string; exitCode?: number }) | undefined {
  switch (item.type) {
    case "commandExecution": {
      const output = item.aggregatedOutput ?? undefined;
      return {
        ...commandOf(item.command, context).action,
        output,
        exitCode: item.exitCode ?? undefined,
      };
    }
    case "fileChange":
      return patchAction(item.changes);
    case "mcpToolCall": {
      const output = item.error?.message ?? item.result?.content.map(({ text }) => text).join("");
      return { ...mcpAction(item.server, item.tool, item.arguments, context), output };
    }
    case "webSearch":
      return { kind: "fetch", name: "web_search", title: `Search the web: ${item.query}` };
    case "imageView":
      return { kind: "read", name: "view_image", title: `View ${item.path}`, paths: [item.path] };
    case "collabAgentToolCall":
      return { kind: "think", name: item.tool, title: `Subagents: ${item.tool}` };
    default:
      return undefined;
  }
}

export function patchAction(
  changes: readonly FileChange[],
  { isRequest = false } = {},
): ToolAction {
  const paths = changes.flatMap(({ path, kind }) => [path, kind.move_path ?? []].flat());
  const deletes = changes.every(({ kind }) => kind.type === "delete");
  return {
    kind: deletes ? "delete" : "edit",
    name: "apply_patch",
    title: `${deletes ? "Delete" : "Edit"} ${paths.join(", ")}`,
    paths,
    diff: changes.map((change) => diffOf(change, isRequest)).join("\n"),
  };
}

function diffOf({ path, kind, diff }: FileChange, isRequest: boolean): string {
  // A patch may "add" a file that is already there.
  if (kind.type === "add" && isRequest) return diffToFile(path, diff);
  if (kind.type === "update") return diff.replace(/\n$/, "");
  return diffLines(kind.type === "add" ? "+" : "-", diff).join("\n");
}
