import type { DatabaseSync } from "node:sqlite";

import {
  imageAt,
  type MessageBody,
  parseJsonObject,
  type UserMessage,
} from "@stitchwork/core/adapter";

import { failureOfError } from "../failures.ts";
import { callMessages, type RecordedCall, type Records } from "../records.ts";
import { isBuiltIn } from "../tools.ts";
import type { VendorError } from "./api.ts";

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
  readonly state?: RecordedCall & { readonly error?: string };
}

interface Message {
  readonly role?: string;
  readonly providerID?: string;
  readonly error?: VendorError;
  readonly time?: { readonly created: number; readonly completed?: number };
}

/** OpenCode 1's tables. */
export const v1Records: Records = {
  sessionTable: "session",
  messagesOf,
  lastMessageOf(database, session) {
    const data = database.prepare(LAST_MESSAGE).get(session)?.data;
    const { role, providerID, error, time }: Message = parseJsonObject(String(data)) ?? {};
    return {
      provider: providerID,
      failure: error && failureOfError(error),
      completedAt: time?.completed,
      isUnfinished: role === "assistant" && !time?.completed,
    };
  },
};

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
    } else if (part.type === "tool") yield* toolMessages(part);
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

function toolMessages({ tool: name = "", state = {} }: Part): MessageBody[] {
  const { output, error = "" } = state;
  // An MCP server chooses the words of its own errors.
  const refused =
    isBuiltIn(name) && /^The user rejected permission(?:.*? feedback: (.*))?/s.exec(error);
  const refusal = refused ? (refused[1] ?? "") : undefined;
  return callMessages(name, { ...state, output: output ?? error, refusal });
}
