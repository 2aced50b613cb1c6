import type { ActionFacts, ToolAction, ToolKind } from "@stitchwork/core/adapter";

import { withoutGuard } from "./shell.ts";

const KINDS = new Map<string, ToolKind>([
  ["read", "read"],
  ["list", "read"],
  ["skill", "read"],
  ["glob", "search"],
  ["grep", "search"],
  ["lsp", "search"],
  ["edit", "edit"],
  ["write", "edit"],
  ["apply_patch", "edit"],
  ["bash", "execute"],
  ["webfetch", "fetch"],
  ["websearch", "fetch"],
  ["todowrite", "think"],
  ["question", "think"],
  // What a subagent does is asked for step by step.
  ["task", "think"],
]);

/** OpenCode 1's names for the tools that OpenCode 2 renamed. */
const RENAMED = new Map([
  ["shell", "bash"],
  ["subagent", "task"],
  ["patch", "apply_patch"],
]);

const EDIT_TOOLS = new Set(["write", "apply_patch"]);

/** What a tool says about the files that it changes, and the session that it starts. The API leaves it untyped. */
export interface ToolMetadata {
  readonly filepath?: string;
  readonly diff?: string;
  readonly files?: readonly { readonly filePath: string; readonly movePath?: string }[];
  readonly command?: string;
  readonly exit?: number | null;
  readonly sessionId?: string;
}

/** All that is known of one tool call, from its parts and its permission request. */
export interface ToolCall {
  readonly name: string;
  readonly input: Readonly<Record<string, unknown>>;
  readonly metadata: ToolMetadata;
}

export function actionOf(call: ToolCall, mcpServers: readonly string[]): ToolAction {
  const { name, input, metadata } = call;
  const kind = KINDS.get(commonName(name));
  if (kind === undefined) {
    return { kind: "other", name, title: name, input, mcpServer: serverOf(name, mcpServers) };
  }
  const paths = pathsOf(call);
  const subject = firstText(input.pattern, input.url, input.query, input.description, paths?.[0]);
  const command = kind === "execute" ? firstText(metadata.command, input.command) : undefined;
  const title = command ? withoutGuard(command) : `${name} ${subject ?? ""}`.trim();
  return { kind, name, title, paths, input, diff: metadata.diff && changedLines(metadata.diff) };
}

/** What core needs beside the action. */
export function factsOf({ name, input }: ToolCall, hasPosixShell: boolean): ActionFacts {
  if (name === "grep") {
    return {
      search: {
        pattern: firstText(input.pattern) ?? "",
        globs: [firstText(input.include) ?? ""].filter(Boolean),
      },
    };
  }
  return {
    folder: firstText(input.workdir),
    isOpaque: typeof input.command !== "string" || !hasPosixShell || process.platform === "win32",
  };
}

export function isBuiltIn(tool: string): boolean {
  return KINDS.has(commonName(tool));
}

/** A tool's name in OpenCode 1, so that either name means it in both. */
export function commonName(tool: string): string {
  return RENAMED.get(tool) ?? tool;
}

/** The permission that an entry of `allowedTools` stands for. */
export function permissionFor(tool: string): string {
  return EDIT_TOOLS.has(commonName(tool)) ? "edit" : commonName(tool);
}

/** How the names of an MCP server's tools begin. */
export function toolPrefix(server: string): string {
  return `${server.replace(/[^\w-]/g, "_")}_`;
}

function pathsOf({ input, metadata }: ToolCall): string[] | undefined {
  if (Array.isArray(metadata.files)) {
    const files: NonNullable<ToolMetadata["files"]> = metadata.files;
    return files.flatMap(({ filePath, movePath }) => (movePath ? [filePath, movePath] : filePath));
  }
  const path = firstText(metadata.filepath, input.filePath, input.path);
  return path === undefined ? undefined : [path];
}

/** A tool is named `<server>_<tool>`. Where two servers could be meant, neither is vouched for. */
function serverOf(tool: string, servers: readonly string[]): string | undefined {
  const owners = servers.filter((name) => tool.startsWith(toolPrefix(name)));
  return owners.length === 1 ? owners[0] : undefined;
}

/** A unified diff without its headers. */
function changedLines(diff: string): string {
  const hunks = diff.replace(/^Index: .*\n=+\n--- .*\n\+\+\+ .*\n/gm, "");
  const lines = hunks.split("\n").filter((line) => /^[-+ ]/.test(line));
  return lines.join("\n");
}

function firstText(...values: unknown[]): string | undefined {
  return values.find((value) => typeof value === "string");
}
