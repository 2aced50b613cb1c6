// OpenCode's database. `opencode export` gives the same, and takes over a second.
import { existsSync } from "node:fs";
import type { DatabaseSync } from "node:sqlite";

import {
  type Failure,
  type Host,
  type MessageBody,
  planStep,
  readDatabase,
  storedCall,
  type ToolAction,
} from "@stitchwork/core/adapter";

import { databaseFile } from "./config.ts";
import { actionOf, commonName, type ToolMetadata } from "./tools.ts";

/** How one generation stores its sessions. A database that both have used holds some of each. */
export interface Records {
  readonly sessionTable: string;
  messagesOf(database: DatabaseSync, session: string): Generator<MessageBody>;
  lastMessageOf(database: DatabaseSync, session: string): LastMessage;
}

export interface LastMessage {
  readonly provider?: string;
  readonly failure?: Failure;
  readonly completedAt?: number;
  /** True for an answer that has not ended. */
  readonly isUnfinished?: boolean;
}

/** A stored tool call. */
export interface RecordedCall {
  readonly status?: string;
  readonly input?: {
    readonly todos?: { content: string; status: string }[];
    readonly questions?: { question: string }[];
  };
  readonly metadata?: ToolMetadata & { readonly answers?: string[][] };
  readonly output?: string;
  /** What the user said, if anything, in refusing it. */
  readonly refusal?: string;
}

export function inDatabase<Result>(
  host: Host,
  read: (database: DatabaseSync) => Result,
): Result | undefined {
  const file = databaseFile(host);
  return existsSync(file) ? readDatabase(file, read) : undefined;
}

export function hasTable(database: DatabaseSync, name: string): boolean {
  return database.prepare("SELECT 1 FROM sqlite_schema WHERE name = ?").get(name) !== undefined;
}

export function callMessages(name: string, call: RecordedCall): MessageBody[] {
  const { status, input = {}, metadata = {}, output = "", refusal } = call;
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
  const action: ToolAction = commonName(name) === "task" ? { ...given, kind: "other" } : given;
  if (refusal !== undefined) {
    return [
      storedCall(action, { status: "denied" }),
      { role: "user", via: "refusal", about: action.title, text: refusal },
    ];
  }
  const ending = { completed: "completed", error: "failed" } as const;
  return [
    storedCall(action, {
      status: ending[status as "error"] ?? "stopped",
      output,
      exitCode: metadata.exit ?? undefined,
    }),
  ];
}
