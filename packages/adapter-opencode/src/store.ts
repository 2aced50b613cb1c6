import { existsSync } from "node:fs";
import type { DatabaseSync } from "node:sqlite";

import {
  type ConversationStore,
  type Failure,
  type Host,
  imageAt,
  type MessageBody,
  parseJsonObject,
  planStep,
  readDatabase,
  type RecordedLimit,
  runsIn,
  storedCall,
  type ToolAction,
  type UserMessage,
} from "@stitchwork/core/adapter";

import type { ToolMetadata, VendorError } from "./api.ts";
import { databaseFile } from "./config.ts";
import { failureOfError, forProvider } from "./failures.ts";
import { actionOf, isBuiltIn } from "./tools.ts";

// OpenCode's database. `opencode export` gives the same, and takes over a second.

const PAGE = 20;
const SESSIONS = `
  SELECT id, time_updated AS updatedAt FROM session
  WHERE directory = ? AND parent_id IS NULL AND time_archived IS NULL AND instr(id, ?) = 1
  ORDER BY time_updated DESC LIMIT ${PAGE} OFFSET ?`;
/** A reverted message stays until the next prompt. */
const PARTS = `
  SELECT message.id, message.data ->> 'role' AS role, message.data ->> 'summary' = 1 AS isSummary, part.data AS part
  FROM session JOIN message ON message.session_id = session.id JOIN part ON part.message_id = message.id
  WHERE session.id = ? AND message.id < coalesce(session.revert ->> 'messageID', '~')
  ORDER BY message.time_created, message.id, part.id`;
const LAST_MESSAGE =
  "SELECT data FROM message WHERE session_id = ? ORDER BY time_created DESC, id DESC LIMIT 1";

interface Part {
  readonly type: string;
  readonly text?: string;
  readonly url?: string;
  readonly tool?: string;
  /** Set for what OpenCode itself wrote as the user. */
  readonly synthetic?: boolean;
  readonly ignored?: boolean;
  readonly metadata?: { readonly handover?: boolean };
  readonly state?: {
    readonly status: string;
    readonly input?: {
      readonly todos?: { content: string; status: string }[];
      readonly questions?: { question: string }[];
    };
    readonly metadata?: ToolMetadata & { readonly answers?: string[][] };
    readonly output?: string;
    readonly error?: string;
  };
}

interface LastMessage {
  readonly role?: string;
  readonly providerID?: string;
  readonly error?: VendorError;
  readonly time?: { readonly created: number; readonly completed?: number };
}

export const store: ConversationStore = {
  *list({ cwd, prefix }, host) {
    for (let offset = 0; ; offset += PAGE) {
      const page =
        inDatabase(host, (database) => database.prepare(SESSIONS).all(cwd, prefix, offset)) ?? [];
      for (const { id, updatedAt } of page as { id: string; updatedAt: number }[]) {
        const first = inDatabase(host, (database) =>
          messagesOf(database, id).find((message) => message.role === "user"),
        );
        if (!first) continue;
        const { role, time, error } = lastMessageOf(id, host);
        const limit =
          error && limitFrom(failureOfError(error), id, time?.completed ?? updatedAt, host);
        // While it waits to try again, it writes nothing of the limit.
        const isOpen = role === "assistant" && !time?.completed && runsIn("opencode", cwd);
        yield { id, updatedAt, firstPrompt: first.text, limit, isOpen };
      }
      if (page.length < PAGE) return;
    }
  },
  read({ id }, host) {
    const messages = inDatabase(host, (database) => [...messagesOf(database, id)]);
    return messages?.length ? messages : undefined;
  },
};

/** A failure of a session as a limit, if it is a spent plan. */
export function limitFrom(
  failure: Failure | undefined,
  id: string,
  at: number,
  host: Host,
): RecordedLimit | undefined {
  if (failure?.kind !== "quota" && failure?.kind !== "billing") return undefined;
  return { at, failure: forProvider(failure, lastMessageOf(id, host).providerID) };
}

/** The session that a subagent's belongs to. */
export function rootOf(id: string, host: Host): string {
  const parent = inDatabase(
    host,
    (database) => database.prepare("SELECT parent_id FROM session WHERE id = ?").get(id)?.parent_id,
  );
  return typeof parent === "string" ? rootOf(parent, host) : id;
}

function lastMessageOf(id: string, host: Host): LastMessage {
  const data = inDatabase(host, (database) => database.prepare(LAST_MESSAGE).get(id)?.data);
  return (typeof data === "string" && parseJsonObject(data)) || {};
}

function inDatabase<Result>(
  host: Host,
  read: (database: DatabaseSync) => Result,
): Result | undefined {
  const file = databaseFile(host);
  return existsSync(file) ? readDatabase(file, read) : undefined;
}

function* messagesOf(database: DatabaseSync, sessionId: string): Generator<MessageBody> {
  let prompt: { id: unknown; parts: Part[] } | undefined;
  for (const { id, role, isSummary, part: json } of database.prepare(PARTS).iterate(sessionId)) {
    if (prompt && prompt.id !== id) yield* userMessages(prompt.parts);
    if (prompt?.id !== id) prompt = role === "user" ? { id, parts: [] } : undefined;
    const part = JSON.parse(json as string) as Part;
    if (prompt) prompt.parts.push(part);
    // What a summary stands for is still here.
    else if (part.type === "text" && part.text && !isSummary) {
      yield { role: "assistant", text: part.text };
    } else if (part.type === "tool") yield* callMessages(part);
  }
  yield* userMessages(prompt?.parts ?? []);
}

function userMessages(parts: readonly Part[]): UserMessage[] {
  const handover = parts.find(({ metadata }) => metadata?.handover);
  const typed = parts.filter(
    ({ type, synthetic, ignored }) => type === "text" && !synthetic && !ignored,
  );
  const text = (handover ? [handover] : typed).map((part) => part.text).join("\n");
  return text
    ? [{ role: "user", text, attachments: parts.flatMap(({ url }) => imageAt(url)) }]
    : [];
}

function callMessages({ tool: name = "", state }: Part): MessageBody[] {
  const { status, input = {}, metadata = {}, output, error = "" } = state ?? {};
  if (status === "completed" && name === "todowrite") {
    return [
      {
        role: "plan",
        steps: (input.todos ?? []).flatMap((todo) => planStep(todo.content, todo.status)),
      },
    ];
  }
  if (status === "completed" && name === "question") {
    return (input.questions ?? []).map(({ question }, index) => ({
      role: "user",
      via: "answer",
      about: question,
      text: metadata.answers?.[index]?.join(", ") ?? "",
    }));
  }
  const given = actionOf({ name, input, metadata: { ...metadata, diff: undefined } }, []);
  // A subagent's answer is worth handing over, and its steps are not.
  const action: ToolAction = name === "task" ? { ...given, kind: "other" } : given;
  // An MCP server chooses the words of its own errors.
  const refusal =
    isBuiltIn(name) && /^The user rejected permission(?:.*? feedback: (.*))?/s.exec(error);
  if (refusal) {
    return [
      storedCall(action, { status: "denied" }),
      { role: "user", via: "refusal", about: action.title, text: refusal[1] ?? "" },
    ];
  }
  const ending = { completed: "completed", error: "failed" } as const;
  return [
    storedCall(action, {
      status: ending[status as "error"] ?? "stopped",
      output: output ?? error,
      exitCode: metadata.exit ?? undefined,
    }),
  ];
}
