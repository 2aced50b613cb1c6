import { join } from "node:path";

import {
  classifyFailure,
  type ConversationStore,
  type DatedFile,
  type Host,
  lastRowsOf,
  latestFiles,
  type RecordedLimit,
  rowsOf,
} from "@stitchwork/core/adapter";

import { projectFolder } from "./chats.ts";
import { messagesIn, messagesOf, type Row, textsOf } from "./transcript.ts";

export const store: ConversationStore = {
  *list({ cwd, prefix }, host) {
    for (const { path, updatedAt } of chatFiles(cwd, host)) {
      const { sessionId: id, kind } = headerOf(path);
      if (!id?.startsWith(prefix) || kind === "subagent") continue;
      const first = rowsOf<Row>(path)
        .flatMap((row) => row.$set?.messages ?? [row])
        .flatMap(messagesIn)
        .find((message) => message.role === "user");
      if (first) yield { id, updatedAt, firstPrompt: first.text, limit: limitIn(path) };
    }
  },
  read({ id, cwd }, host) {
    const file = chatFiles(cwd, host).find(
      ({ path }) => path.includes(id.slice(0, 8)) && headerOf(path).sessionId === id,
    );
    return file && messagesOf(rowsOf(file.path));
  },
};

export function headerOf(path: string): Row {
  return rowsOf<Row>(path).find(() => true) ?? {};
}

/** Gemini writes it down only once the user has chosen to stop trying. */
export function limitIn(path: string): RecordedLimit | undefined {
  const rows = lastRowsOf<Row>(path).filter(({ type }) => type === "error" || type === "gemini");
  const last = rows.at(-1);
  if (last?.type !== "error") return undefined;
  const [at, message] = [Date.parse(last.timestamp ?? ""), textsOf(last.content).join("")];
  const { kind, resetsAt } = classifyFailure(message, { now: at });
  // Google counts every limit for each model by itself.
  const model = rows.findLast((row) => row.model)?.model;
  return kind === "quota" ? { at, failure: { kind, message, resetsAt, model } } : undefined;
}

export function chatFiles(cwd: string, host: Host): DatedFile[] {
  const project = projectFolder(cwd, host);
  return project ? latestFiles(join(project, "chats")) : [];
}
