import { existsSync, globSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";

import {
  classifyFailure,
  type ConversationStore,
  type Host,
  isAlive,
  lastRowsOf,
  latestFiles,
  modifiedAt,
  type RecordedLimit,
  rowsOf,
} from "@stitchwork/core/adapter";

import { configPath, readJson } from "./cli.ts";
import { isConversation, messagesOf, promptOf, type Row, textOf } from "./transcript.ts";
import { modelOfWindow } from "./windows.ts";

// Claude Code's transcripts: `projects/<the folder as one name>/<id>.jsonl`.

/** A longer name is cut, and gets a hash. */
export const MAX_NAME_LENGTH = 200;

export const store: ConversationStore = {
  *list({ cwd, prefix }, host) {
    for (const { path, updatedAt } of latestFiles(projectFolder(cwd, host))) {
      const id = basename(path, ".jsonl");
      const first =
        id.startsWith(prefix) && rowsOf<Row>(path, { wants: isConversation }).find(promptOf);
      // `a-b` and `a/b` share a name.
      const isElsewhere =
        first && first.cwd !== undefined && first.cwd !== cwd && nameOf(first.cwd) === nameOf(cwd);
      if (!first || isElsewhere) continue;
      const limit = limitIn(path);
      const isOpen = openSessions(host).some(
        ({ sessionId, status }) => sessionId === id && (limit ?? status === "busy"),
      );
      const isOwnLogin = limit && limit.at > modifiedAt(configPath(host, ".credentials.json"));
      yield {
        id,
        updatedAt,
        firstPrompt: promptOf(first)?.text ?? "",
        limit: isOwnLogin ? limit : undefined,
        isOpen,
      };
    }
  },
  read({ id, cwd }, host) {
    const path = transcriptPath(id, cwd, host);
    return existsSync(path) ? messagesOf(rowsOf(path, { wants: isConversation })) : undefined;
  },
};

/** What a running Claude Code says about itself. */
export interface OpenSession {
  readonly pid?: number;
  readonly sessionId?: string;
  readonly cwd?: string;
  readonly status?: string;
}

export function transcriptPath(id: string, cwd: string, host: Host): string {
  return join(projectFolder(cwd, host), `${basename(id)}.jsonl`);
}

/** A throttle has the same status, but no `apiError`. */
export function limitIn(path: string): RecordedLimit | undefined {
  const last = lastRowsOf<Row>(path, isConversation).findLast(
    ({ type, isSidechain }) => type === "assistant" && !isSidechain,
  );
  if (last?.apiError !== "usage_limit_reached") return undefined;
  const { resetsAt, rateLimitType } = last.quotaLimits ?? {};
  const [at, message] = [Date.parse(last.timestamp ?? ""), textOf(last.message?.content)];
  const reset = resetsAt ? resetsAt * 1000 : classifyFailure(message, { now: at }).resetsAt;
  return {
    at,
    failure: { kind: "quota", message, resetsAt: reset, model: modelOfWindow(rateLimitType) },
  };
}

export function nameOf(cwd: string): string {
  return cwd.replaceAll(/[^a-z\d]/gi, "-");
}

function projectFolder(cwd: string, host: Host): string {
  const [parent, name] = [configPath(host, "projects"), nameOf(cwd)];
  if (name.length <= MAX_NAME_LENGTH) return join(parent, name);
  const start = name.slice(0, MAX_NAME_LENGTH);
  return join(parent, globSync(`${start}-*`, { cwd: parent })[0] ?? `${start}-0`);
}

function openSessions(host: Host): OpenSession[] {
  const folder = configPath(host, "sessions");
  const names = existsSync(folder)
    ? readdirSync(folder).filter((name) => name.endsWith(".json"))
    : [];
  return names
    .map((name): OpenSession => readJson(join(folder, name)))
    .filter(({ pid }) => pid && isAlive(pid));
}
