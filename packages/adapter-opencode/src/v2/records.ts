import { imageAt, type MessageBody } from "@stitchwork/core/adapter";

import { callMessages, type RecordedCall, type Records } from "../records.ts";
import { type Content, type ModelRef, textOf, type VendorError } from "./api.ts";
import { failureOf } from "./failures.ts";

/** A reverted message stays until the next prompt. */
const MESSAGES = `
  SELECT type, data FROM session_v2 AS session JOIN session_message AS message ON message.session_id = session.id
  WHERE session.id = ? AND message.id < coalesce(session.revert ->> 'messageID', '~') ORDER BY seq`;
const LAST_MESSAGE = `
  SELECT type, data FROM session_message
  WHERE session_id = ? AND type IN ('user', 'assistant') ORDER BY seq DESC LIMIT 1`;

interface Part {
  readonly type: string;
  readonly text?: string;
  readonly name?: string;
  readonly state?: RecordedCall & { readonly content?: Content; readonly error?: VendorError };
}

interface Message {
  readonly time: { readonly created: number; readonly completed?: number };
  readonly text?: string;
  readonly files?: readonly { readonly mime: string; readonly data: string }[];
  readonly metadata?: { readonly handover?: string };
  readonly model?: ModelRef;
  readonly content?: readonly Part[];
  readonly error?: VendorError;
}

/** OpenCode 2's tables. */
export const v2Records: Records = {
  sessionTable: "session_v2",
  *messagesOf(database, session) {
    for (const { type, data } of database.prepare(MESSAGES).iterate(session)) {
      const { text, files = [], metadata, content = [] } = JSON.parse(data as string) as Message;
      if (type === "assistant") yield* content.flatMap(partMessages);
      if (type !== "user" || !text) continue;
      const attachments = files.flatMap((file) => imageAt(`data:${file.mime};base64,${file.data}`));
      yield { role: "user", text: metadata?.handover ?? text, attachments };
    }
  },
  lastMessageOf(database, session) {
    const row = database.prepare(LAST_MESSAGE).get(session);
    if (row?.type !== "assistant") return {};
    const { model, error, time } = JSON.parse(row.data as string) as Message;
    return {
      provider: model?.providerID,
      failure: error && failureOf(error, time.completed ?? time.created),
      completedAt: time.completed,
      isUnfinished: !time.completed,
    };
  },
};

function partMessages({ type, text, name = "", state = {} }: Part): MessageBody[] {
  if (type === "text" && text) return [{ role: "assistant", text }];
  if (type !== "tool") return [];
  const { content, error } = state;
  // Its lists of files have another shape, and the call's own path is enough.
  const metadata = { exit: state.metadata?.exit, answers: state.metadata?.answers };
  // The same error also stands for a rule's denial, whose words are not the user's.
  const isRefused =
    error?.type === "permission.rejected" && !error.message.startsWith("Permission denied");
  const refusal = isRefused ? error.message : undefined;
  return callMessages(name, {
    ...state,
    metadata,
    output: error?.message ?? textOf(content),
    refusal,
  });
}
