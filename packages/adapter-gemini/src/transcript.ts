// Turns a chat file, which is a log of changes to a list of messages, into messages.
import {
  type MessageBody,
  storedCall,
  type ToolKind,
  type ToolMessage,
} from "@stitchwork/core/adapter";

import type { RecordedCall } from "./chats.ts";
import { handoverIn } from "./handover-files.ts";
import { lateFacts } from "./late-facts.ts";

/** What Gemini itself writes as the user. */
const INJECTED =
  /^\s*(<(session_context|hook_context|state_snapshot)>|System: Please continue|[/?]\S*\s*$)/;
const OWN_COMMAND =
  /^I ran the following shell command:\n```sh\n(.*?)\n```\n\nThis produced the following result:\n```\n(.*)\n```$/s;
const KINDS: Readonly<Record<string, ToolKind>> = {
  run_shell_command: "execute",
  write_file: "edit",
  replace: "edit",
  read_file: "read",
  read_many_files: "read",
  list_directory: "search",
  glob: "search",
  grep_search: "search",
  web_fetch: "fetch",
  google_web_search: "fetch",
  write_todos: "think",
  update_topic: "think",
};
const STATES: Readonly<Record<string, ToolMessage["status"]>> = {
  success: "completed",
  error: "failed",
  cancelled: "denied",
};

type Content = string | readonly Part[];

interface Part {
  readonly text?: string;
  readonly thought?: boolean;
  readonly inlineData?: { readonly mimeType: string; readonly data: string };
  readonly functionResponse?: unknown;
}

interface StoredCall extends RecordedCall {
  readonly name: string;
  readonly status: string;
  readonly args?: Readonly<Record<string, unknown>>;
}

export interface Row {
  readonly id?: string;
  readonly sessionId?: string;
  readonly kind?: string;
  readonly type?: string;
  readonly timestamp?: string;
  readonly model?: string;
  readonly content?: Content;
  /** What the user typed, where `content` also holds the files that it names. */
  readonly displayContent?: Content;
  readonly toolCalls?: readonly StoredCall[];
  readonly $rewindTo?: string;
  readonly $set?: { readonly messages?: readonly Row[] };
}

/** Compression only patches what the model sees, so all that was said is still here. */
export function messagesOf(rows: Iterable<Row>): MessageBody[] {
  const byId = new Map<string, MessageBody[]>();
  for (const row of rows) {
    for (const each of row.$set?.messages?.filter(({ id = "" }) => !byId.has(id)) ?? [row]) {
      if (each.id !== undefined) byId.set(each.id, messagesIn(each));
    }
    if (row.$rewindTo === undefined) continue;
    const ids = [...byId.keys()];
    for (const id of ids.slice(Math.max(0, ids.indexOf(row.$rewindTo)))) byId.delete(id);
  }
  return [...byId.values()].flat();
}

export function messagesIn(row: Row): MessageBody[] {
  if (row.type === "user") return userMessages(row);
  if (row.type !== "gemini") return [];
  const text = textsOf(row.content).join("");
  return [
    ...(text ? [{ role: "assistant", text } as const] : []),
    ...(row.toolCalls ?? []).flatMap(callMessages),
  ];
}

export function textsOf(content: Content | undefined): string[] {
  return partsOf(content).flatMap(({ text, thought }) => (thought ? [] : (text ?? [])));
}

function userMessages({ content, displayContent }: Row): MessageBody[] {
  const parts = partsOf(content);
  if (parts.some(({ functionResponse }) => functionResponse)) return [];
  const all = textsOf(displayContent ?? content);
  const filesStart = all.findIndex((text) =>
    text.includes("--- Content from referenced files ---"),
  );
  const typed = all
    .slice(0, filesStart < 0 ? undefined : filesStart)
    .filter((text) => !INJECTED.test(text));
  const text = handoverIn(textsOf(content)) || typed.join("\n");

  const [, title, output] = OWN_COMMAND.exec(text) ?? [];
  if (title) {
    return [storedCall({ kind: "execute", name: "shell", title }, { status: "completed", output })];
  }
  const attachments = parts.flatMap(({ inlineData }) =>
    inlineData?.mimeType.startsWith("image/")
      ? { mediaType: inlineData.mimeType, data: inlineData.data }
      : [],
  );
  return text ? [{ role: "user", text, attachments }] : [];
}

function callMessages(call: StoredCall): MessageBody[] {
  const { id, name, args = {} } = call;
  const kind = KINDS[name] ?? "other";
  const subject = [args.command, args.file_path, args.pattern, args.query, args.agent_name].find(
    (value) => typeof value === "string",
  );
  const action = {
    kind,
    name,
    title: kind === "execute" ? (subject ?? name) : `${name} ${subject ?? ""}`.trim(),
    paths: typeof args.file_path === "string" ? [args.file_path] : undefined,
  };
  const status = STATES[call.status] ?? "stopped";
  const [fact] =
    status === "completed" ? lateFacts({ type: "tool", id, status, ...action }, call) : [];
  if (fact?.type === "plan") return [{ role: "plan", steps: fact.steps }];

  const response = call.result?.[0]?.functionResponse?.response;
  const output = response?.output?.replaceAll(
    /^(<\/?untrusted_context>|Process Group PGID: \d+)\n?/gm,
    "",
  );
  return [
    storedCall(action, {
      status,
      output,
      exitCode: fact?.type === "tool" ? fact.exitCode : undefined,
    }),
  ];
}

function partsOf(content: Content = []): readonly Part[] {
  return typeof content === "string" ? [{ text: content }] : [content].flat();
}
