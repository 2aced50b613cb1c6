import { existsSync } from "node:fs";

import {
  type Host,
  readDatabase,
  type UsageBatch,
  type UsageQuery,
} from "@stitchwork/core/adapter";

import { databaseFile } from "./config.ts";
import { hasTable } from "./records.ts";
import { type Tokens, totalOf } from "./tokens.ts";

/** A row's time is taken before it is committed, so a slow writer's may lie behind our position. */
const OVERLAP_MS = 60_000;

/** Where OpenCode 1 and OpenCode 2 keep the same things. */
const LAYOUTS = [
  { sessions: "session", messages: "message", provider: "providerID", model: "modelID" },
  {
    sessions: "session_v2",
    messages: "session_message",
    provider: "model.providerID",
    model: "model.id",
  },
];

/** Starts from the sessions, because messages are indexed by session but not by time. */
function finishedMessages({
  sessions,
  messages,
  provider,
  model,
}: (typeof LAYOUTS)[number]): string {
  return `
  WITH RECURSIVE line(id, root, parent) AS (
    SELECT id, id, parent_id FROM ${sessions} WHERE time_updated >= :since
    UNION
    SELECT line.id, session.id, session.parent_id FROM line JOIN ${sessions} AS session ON session.id = line.parent
  )
  SELECT root, time_updated AS updated, data ->> '$.tokens' AS tokens,
    (data ->> '$.${provider}') || '/' || (data ->> '$.${model}') AS model,
    data ->> '$.time.created' AS created, data ->> '$.time.completed' AS completed
  FROM line CROSS JOIN ${messages} AS message ON message.session_id = line.id
  WHERE parent IS NULL AND time_updated >= :from AND completed >= :since AND tokens IS NOT NULL`;
}

interface Row {
  readonly root: string;
  readonly updated: number;
  readonly tokens: string;
  readonly model: string | null;
  readonly created: number;
  readonly completed: number;
}

export async function* readUsage(query: UsageQuery, host: Host): AsyncIterable<UsageBatch> {
  const source = databaseFile(host);
  if (!existsSync(source)) return;
  const position = query.positionOf(source);
  const rows = readRows(source, { since: query.since, from: position - OVERLAP_MS });
  const records = rows
    .map(({ root, created, completed, tokens: counts, model }) => {
      const tokens = totalOf(JSON.parse(counts) as Tokens);
      // A fork copies messages under new ids, but keeps their times.
      return {
        id: `${created}-${completed}-${tokens}`,
        conversation: root,
        at: completed,
        tokens,
        model: model ?? undefined,
      };
    })
    .filter(({ tokens }) => tokens > 0);
  const latest = rows.at(-1)?.updated;
  if (latest !== undefined) yield { source, position: Math.max(position, latest), records };
}

function readRows(file: string, bounds: { since: number; from: number }): Row[] {
  return readDatabase(file, (database) =>
    LAYOUTS.filter(({ sessions }) => hasTable(database, sessions))
      .flatMap(
        (layout) => database.prepare(finishedMessages(layout)).all(bounds) as unknown as Row[],
      )
      .sort((one, other) => one.updated - other.updated),
  );
}
