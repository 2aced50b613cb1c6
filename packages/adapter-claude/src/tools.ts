import {
  type ActionFacts,
  diffLines,
  type ToolAction,
  type ToolKind,
} from "@stitchwork/core/adapter";

import type { ToolInput } from "./protocol.ts";

const KINDS = new Map<string, ToolKind>([
  ["Read", "read"],
  ["Glob", "search"],
  ["Grep", "search"],
  ["Write", "edit"],
  ["Edit", "edit"],
  ["NotebookEdit", "edit"],
  ["Bash", "execute"],
  ["PowerShell", "execute"],
  ["WebFetch", "fetch"],
  ["WebSearch", "fetch"],
]);

/** Tools that touch nothing outside the conversation. A subagent's own tools are asked about. */
const INTERNAL =
  /^(Agent|Task(Create|Get|List|Update|Stop)?|TodoWrite|ToolSearch|Skill|ReportFindings|AskUserQuestion|StructuredOutput)$/;

/** Describes a tool call. */
export function actionOf(name: string, input: ToolInput, server?: string): ToolAction {
  const text = (field: string): string | undefined =>
    typeof input[field] === "string" ? input[field] : undefined;

  const mcp = /^mcp__(.+?)__(.+)$/.exec(name);
  if (mcp) {
    const mcpServer = server ?? mcp[1];
    return { kind: "other", name, title: `${mcpServer}: ${mcp[2]}`, mcpServer, input };
  }

  // An isolated subagent makes a git worktree, or runs in the vendor's cloud.
  const isInternal = INTERNAL.test(name) && !input.isolation;
  // A glob can itself lead out of the folder that it searches.
  const mayEscape = name === "Glob" && /\.\.|(^|[{,])([/\\~]|\w:)/.test(text("pattern") ?? "");
  const kind = (mayEscape ? undefined : KINDS.get(name)) ?? (isInternal ? "think" : "other");
  if (kind === "execute") return { kind, name, title: text("command") ?? name, input };
  const path = text("file_path") ?? text("notebook_path") ?? text("path");
  const subject = text("pattern") ?? path ?? text("url") ?? text("query") ?? text("description");
  const action = { kind, name, title: subject ? `${name} ${subject}` : name, input };
  const paths = path === undefined ? undefined : [path];
  if (kind !== "edit") return { ...action, paths };

  const added = text("content") ?? text("new_string") ?? text("new_source");
  const diff = [...diffLines("-", text("old_string")), ...diffLines("+", added)].join("\n");
  return { ...action, paths, diff };
}

/** What core needs beside the action. `folder` is where the session's shell now is. */
export function factsOf(
  name: string,
  { pattern, glob }: ToolInput,
  folder: string | undefined,
): ActionFacts {
  if (name !== "Grep") return { folder, isOpaque: name !== "Bash" || folder === undefined };
  return {
    search: {
      pattern: typeof pattern === "string" ? pattern : "",
      globs: typeof glob === "string" ? glob.split(/[\s,]+(?![^{]*\})/) : [],
    },
  };
}
