import {
  diffLines,
  shellAction,
  splitShellScript,
  type ToolAction,
} from "@stitchwork/core/adapter";

import type { FileChange, Item } from "./protocol.ts";
import { GUARD_COMMENT } from "./rules.ts";

/** The model may name any program as its shell, and only a real one runs the script as written. */
const SYSTEM_SHELL =
  /^(\/usr(\/local)?|\/opt\/homebrew|\/run\/current-system\/sw)?\/bin\/(ba|z)?sh$/;

/** What is needed to describe a thread's tool calls. */
export interface ToolContext {
  readonly cwd: string;
  readonly serverNames: ReadonlyMap<string, string>;
}

export function commandAction(command: string, folder: string, context: ToolContext): ToolAction {
  const [shell = "", flag = "", script, ...rest] = splitShellScript(command)?.flat() ?? [];
  if (!SYSTEM_SHELL.test(shell) || !/^-l?c$/.test(flag) || !script || rest.length > 0) {
    return { kind: "execute", name: "exec_command", title: command };
  }
  const own = script.startsWith(`${GUARD_COMMENT}\n`) ? GUARD_COMMENT.length + 1 : 0;
  return shellAction("exec_command", script.slice(own), { cwd: context.cwd, folder });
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
        ...commandAction(item.command, item.cwd, context),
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

function patchAction(changes: readonly FileChange[]): ToolAction {
  const paths = changes.flatMap(({ path, kind }) => [path, kind.move_path ?? []].flat());
  const deletes = changes.every(({ kind }) => kind.type === "delete");
  return {
    kind: deletes ? "delete" : "edit",
    name: "apply_patch",
    title: `${deletes ? "Delete" : "Edit"} ${paths.join(", ")}`,
    paths,
    diff: changes.map(diffOf).join("\n"),
  };
}

function diffOf({ kind, diff }: FileChange): string {
  if (kind.type === "update") return diff.replace(/\n$/, "");
  return diffLines(kind.type === "add" ? "+" : "-", diff).join("\n");
}
