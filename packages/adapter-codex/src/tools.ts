import { resolve } from "node:path";

import {
  diffLines,
  diffToFile,
  type Environment,
  shellQuote,
  type ToolAction,
} from "@stitchwork/core/adapter";

import { CommandHook, type Unwrapped } from "./hook.ts";
import type { FileChange, Item } from "./protocol.ts";
import { pathReadBy, readsAsPosix, shellCallOf } from "./shells.ts";

/** What is needed to describe a thread's tool calls. */
export interface ToolContext {
  readonly cwd: string;
  readonly serverNames: ReadonlyMap<string, string>;
  readonly hook: Pick<CommandHook, "unwrap">;
  readonly env: Environment;
}

/** A command line of Codex's, as the script that it runs. */
export function commandOf(
  line: string,
  { hook, env, cwd }: ToolContext,
  folder = cwd,
): { action: ToolAction; script: string; isOpaque: boolean; ticket?: string; isGarbled?: boolean } {
  const call = shellCallOf(line, env);
  const { script, ticket }: Unwrapped = call ? hook.unwrap(call.script) : { script: line };
  // The hook quotes for a POSIX shell. PowerShell would run what a command has in single quotes.
  const mayHoldQuotes = ticket === undefined || call?.language === "posix";
  const isGarbled = !mayHoldQuotes && /['\u2018-\u201b]/.test(script);
  const path = !isGarbled && call?.language === "powershell" ? pathReadBy(script) : undefined;
  if (path !== undefined) {
    const paths = [resolve(cwd, folder, path.replaceAll("\\", "/"))];
    return {
      action: { kind: "read", name: "exec_command", title: script, paths },
      script,
      isOpaque: false,
      ticket,
    };
  }
  const isOpaque = !script || !readsAsPosix(call?.language, script);
  // A rule that denies a command must see it, and a person must see a shell that is not known.
  const ownLine = call && ticket ? [...call.start, shellQuote(script)].join(" ") : line;
  const title = call?.language && script ? script : ownLine;
  return {
    action: { kind: "execute", name: "exec_command", title },
    script,
    isOpaque,
    ticket,
    isGarbled,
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
