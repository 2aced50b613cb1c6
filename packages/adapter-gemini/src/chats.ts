// Gemini's chat files: `.gemini/tmp/<project>/chats/session-<time>-<start of the id>.jsonl`.
import { existsSync, readFileSync } from "node:fs";
import { readdir, readFile, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";

import {
  type AgentEvent,
  type EventOf,
  type Host,
  parseJsonObject,
  readTranscripts,
  type UsageBatch,
  type UsageQuery,
  type UsageRecord,
} from "@stitchwork/core/adapter";

import { userFile } from "./settings.ts";

/** A model response. It is written again, under the same id, each time that it changes. */
interface Response {
  readonly id: string;
  readonly at: number;
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly cachedTokens: number;
}

/** A tool call that has ended. */
export interface RecordedCall {
  readonly id: string;
  readonly args?: unknown;
  readonly result?: readonly {
    readonly functionResponse?: { readonly response?: { readonly output?: string } };
  }[];
}

interface ChatLine {
  readonly toolCalls?: readonly RecordedCall[];
  readonly type?: string;
  readonly model?: string;
  readonly id: string;
  readonly timestamp: string;
  readonly tokens?: Partial<Record<"input" | "output" | "cached" | "thoughts" | "tool", number>>;
}

export function readUsage(query: UsageQuery, host: Host): AsyncIterable<UsageBatch> {
  return readTranscripts({
    folders: [userFile(host, "tmp")],
    query,
    marker: '"tokens"',
    parse: recordOf,
  });
}

/** The usage of a session's model calls after `since`, which Gemini reports only on success. */
export async function readSessionUsage(
  session: { id: string; cwd: string; since: number },
  host: Host,
): Promise<EventOf<AgentEvent, "usage">[]> {
  const responses = (await readLines(session, '"tokens"', host))
    .flatMap((line) => responseOf(line) ?? [])
    .filter(({ at }) => at > session.since);
  const latest = new Map(responses.map((response) => [response.id, response]));
  return [...latest.values()].map(({ inputTokens, outputTokens, cachedTokens }) => ({
    type: "usage",
    inputTokens,
    outputTokens,
    cachedTokens,
  }));
}

/** A session's tool calls by id, with the arguments and results that Gemini keeps out of the protocol. */
export async function readToolCalls(
  session: { id: string; cwd: string },
  host: Host,
): Promise<Map<string, RecordedCall>> {
  const calls = (await readLines(session, '"toolCalls"', host)).flatMap(
    ({ toolCalls = [] }) => toolCalls,
  );
  return new Map(calls.map((call) => [call.id, call]));
}

export async function deleteChat(id: string, cwd: string, host: Host): Promise<void> {
  const chats = await readChats(id, cwd, host);
  const project = projectFolder(cwd, host);
  // Its subagents' chats, its long outputs, and its plans.
  const folders =
    project && /^[\da-f-]{36}$/.test(id)
      ? [`chats/${id}`, `tool-outputs/session-${id}`, id].map((name) => join(project, name))
      : [];
  await Promise.all(
    [...chats.map(({ file }) => file), ...folders].map((path) =>
      rm(path, { recursive: true, force: true }),
    ),
  );
}

/**
 * A chat's file is named after the minute in which it began. To load one, older versions first begin
 * an empty one, which within that minute takes the same file.
 */
export async function keepChatSafe(id: string, cwd: string, host: Host): Promise<void> {
  const nameAt = (time: number): string =>
    `session-${new Date(time).toISOString().slice(0, 16).replace(":", "-")}-`;
  const [taken, earlier] = [nameAt(Date.now()), nameAt(Date.now() - 60_000)];
  for (const { file } of await readChats(id, cwd, host)) {
    const moved = join(dirname(file), basename(file).replace(taken, earlier));
    if (!existsSync(moved)) await rename(file, moved);
  }
}

function recordOf(
  line: object,
  { path, header }: { path: string; header?: Record<string, unknown> },
): UsageRecord | undefined {
  const response = responseOf(line);
  if (!response) return undefined;
  // A subagent's file lies in a folder that is named after the session it serves.
  const conversation =
    header?.kind === "subagent" ? basename(dirname(path)) : String(header?.sessionId);
  const { id, at, inputTokens, outputTokens } = response;
  return {
    id,
    conversation,
    at,
    tokens: inputTokens + outputTokens,
    model: (line as ChatLine).model,
  };
}

function responseOf(line: object | undefined): Response | undefined {
  const { type, id, timestamp, tokens } = (line ?? {}) as ChatLine;
  if (type !== "gemini" || !tokens) return undefined;
  const { input = 0, output = 0, cached = 0, thoughts = 0, tool = 0 } = tokens;
  const at = Date.parse(timestamp);
  return {
    id,
    at,
    inputTokens: input + tool,
    outputTokens: output + thoughts,
    cachedTokens: cached,
  };
}

/** Where Gemini keeps its skills, and the long outputs of its tools. */
export function ownFolders(cwd: string, host: Host): string[] {
  const project = projectFolder(cwd, host);
  return [
    userFile(host, "skills"),
    join(host.home, ".agents/skills"),
    ...(project ? [join(project, "tool-outputs")] : []),
  ];
}

export function projectFolder(cwd: string, host: Host): string | undefined {
  const file = userFile(host, "projects.json");
  const projects = (
    existsSync(file) ? parseJsonObject(readFileSync(file, "utf8"))?.projects : {}
  ) as Record<string, string> | undefined;
  const name = projects?.[process.platform === "win32" ? cwd.toLowerCase() : cwd];
  return name && userFile(host, "tmp", name);
}

async function readLines(
  { id, cwd }: { id: string; cwd: string },
  marker: string,
  host: Host,
): Promise<ChatLine[]> {
  const lines = (await readChats(id, cwd, host)).flatMap(({ text }) => text.split("\n"));
  return lines.flatMap(
    (line) => (line.includes(marker) && (parseJsonObject(line) as ChatLine | undefined)) || [],
  );
}

async function readChats(
  id: string,
  cwd: string,
  host: Host,
): Promise<{ file: string; text: string }[]> {
  const project = projectFolder(cwd, host);
  if (project === undefined) return [];
  const folder = join(project, "chats");
  const names = await readdir(folder).catch(() => []);
  const files = names
    .filter((name) => name.endsWith(`-${id.slice(0, 8)}.jsonl`))
    .map((name) => join(folder, name));
  const chats = await Promise.all(
    files.map(async (file) => ({ file, text: await readFile(file, "utf8") })),
  );
  // A name has only the start of the id. The first line has all of it.
  return chats.filter(({ text }) => parseJsonObject(text.split("\n", 1).join())?.sessionId === id);
}
