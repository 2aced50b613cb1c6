import type { DatabaseSync } from "node:sqlite";

import {
  type ConversationStore,
  type Failure,
  type Host,
  type RecordedLimit,
  runsIn,
} from "@stitchwork/core/adapter";

import { forProvider } from "./failures.ts";
import { hasTable, inDatabase, type LastMessage, type Records } from "./records.ts";
import { v1Records } from "./v1/records.ts";
import { v2Records } from "./v2/records.ts";

const PAGE = 20;

export const store: ConversationStore = {
  *list({ cwd, prefix }, host) {
    for (let offset = 0; ; offset += PAGE) {
      const page = inDatabase(host, (database) => sessionsIn(database, cwd, prefix, offset)) ?? [];
      for (const { id, updatedAt } of page) {
        const first = inSession(id, host, (records, database) =>
          records.messagesOf(database, id).find((message) => message.role === "user"),
        );
        if (!first) continue;
        const { failure, completedAt, isUnfinished = false } = lastMessageOf(id, host);
        const limit = limitFrom(failure, id, completedAt ?? updatedAt, host);
        // While it waits to try again, it writes nothing of the limit.
        const isOpen = isUnfinished && runsIn("opencode", cwd);
        yield { id, updatedAt, firstPrompt: first.text, limit, isOpen };
      }
      if (page.length < PAGE) return;
    }
  },
  read({ id }, host) {
    const messages = inSession(id, host, (records, database) => [
      ...records.messagesOf(database, id),
    ]);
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
  return { at, failure: forProvider(failure, lastMessageOf(id, host).provider) };
}

/** The session that a subagent's belongs to. */
export function rootOf(id: string, host: Host): string {
  const parent = inSession(
    id,
    host,
    ({ sessionTable }, database) =>
      database.prepare(`SELECT parent_id FROM ${sessionTable} WHERE id = ?`).get(id)?.parent_id,
  );
  return typeof parent === "string" ? rootOf(parent, host) : id;
}

function lastMessageOf(id: string, host: Host): LastMessage {
  return inSession(id, host, (records, database) => records.lastMessageOf(database, id)) ?? {};
}

function recordsIn(database: DatabaseSync): Records[] {
  return [v2Records, v1Records].filter(({ sessionTable }) => hasTable(database, sessionTable));
}

/** OpenCode 2 copies the sessions of OpenCode 1, and its copy is the one that goes on. */
function inSession<Result>(
  id: string,
  host: Host,
  read: (records: Records, database: DatabaseSync) => Result,
): Result | undefined {
  return inDatabase(host, (database) => {
    const records = recordsIn(database).find(({ sessionTable }) =>
      database.prepare(`SELECT 1 FROM ${sessionTable} WHERE id = ?`).get(id),
    );
    return records && read(records, database);
  });
}

function sessionsIn(
  database: DatabaseSync,
  cwd: string,
  prefix: string,
  offset: number,
): { id: string; updatedAt: number }[] {
  const selects = recordsIn(database).map(
    ({ sessionTable }) => `
      SELECT id, time_updated FROM ${sessionTable}
      WHERE directory = :cwd AND parent_id IS NULL AND time_archived IS NULL AND instr(id, :prefix) = 1`,
  );
  if (selects.length === 0) return [];
  const query = `
    SELECT id, max(time_updated) AS updatedAt FROM (${selects.join(" UNION ALL ")})
    GROUP BY id ORDER BY updatedAt DESC LIMIT ${PAGE} OFFSET :offset`;
  return database.prepare(query).all({ cwd, prefix, offset }) as {
    id: string;
    updatedAt: number;
  }[];
}
