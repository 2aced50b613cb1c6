// The files in ./released were written by the first release, and expected.json is what it read from them.
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { gunzipSync } from "node:zlib";

import { jsonlStore, sqliteJournal, sqliteStore } from "@stitchwork/core";
import { runResultSchema } from "@stitchwork/core/schemas";
import { fakeAdapter } from "@stitchwork/core/testing";
import { afterEach, beforeEach, expect, test, vi } from "vitest";

import { tempFolder, testGateway } from "../packages/core/fixtures/gateway.ts";
import expected from "./released/expected.json" with { type: "json" };

beforeEach(() => void vi.setSystemTime(expected.now));
afterEach(() => void vi.useRealTimers());

function copyOf(name) {
  const [from, to] = [join(import.meta.dirname, "released", name), join(tempFolder(), name)];
  if (name.endsWith(".db")) writeFileSync(to, gunzipSync(readFileSync(`${from}.gz`)));
  else copyFileSync(from, to);
  return to;
}

function rowsOf(path, column, table) {
  using database = new DatabaseSync(path, { readOnly: true });
  const rows = database.prepare(`SELECT ${column} AS json FROM ${table} ORDER BY rowid`).all();
  return rows.map(({ json }) => JSON.parse(json));
}

test.each([
  ["ledger.db", sqliteStore],
  ["ledger.jsonl", jsonlStore],
])("%s gives the same counts, holds and attempts", async (name, store) => {
  const adapters = [fakeAdapter({ id: "spent" }), fakeAdapter({ id: "fresh" })];
  const agents = { spent: { account: "team" }, fresh: { account: "team" } };
  const gateway = testGateway({ adapters, agents, ledger: store(copyOf(name)) });
  expect(await gateway.quota({ refresh: false })).toMatchObject(expected[name].quota);
  expect(await gateway.ledger.attempts()).toMatchObject(expected[name].attempts);
});

test.each([true, false])("the journal opens whole, with readOnly %s", (readOnly) => {
  const path = copyOf("journal.db");
  const [sessions, turns] = ["sessions", "turns"].map((table) => rowsOf(path, "info", table));
  const events = rowsOf(path, "event", "events");
  expect(events.length).toBeGreaterThan(60);

  const journal = sqliteJournal(path, { readOnly });
  expect(journal.sessions()).toEqual(sessions);
  expect(turns.map(({ id }) => journal.turn(id))).toEqual(turns);
  const read = journal.events({ limit: 1000 }).events;
  expect(read).toMatchObject(events);
  for (const { result } of read) if (result) runResultSchema.parse(result);
  journal.close();
});

test("a released session has a transcript, keeps its keys, and is handed over", async () => {
  const other = fakeAdapter({ id: "other" });
  const gateway = testGateway({ adapters: [other], journal: sqliteJournal(copyOf("journal.db")) });
  const session = gateway.sessions.get(gateway.sessions.list()[0].id);
  const said = session.transcript().filter(({ role }) => role !== "notice" && role !== "end");
  expect(said.map(({ text, output }) => text ?? output)).toEqual([
    "Fix the parser",
    "I will start.",
    "3 passed",
    "Done",
    "Wait",
    "Waiting",
    "Keep the API",
  ]);

  const attachments = [{ mediaType: "image/png", data: "AAAA" }];
  const repeat = session.send({ prompt: "Fix the parser", attachments, idempotencyKey: "first" });
  expect(await repeat.result).toMatchObject({
    id: repeat.id,
    attempts: [{ agent: "spent", failure: { kind: "quota" } }, { agent: "fresh" }],
  });
  expect((await session.send("Go on").result).output).toMatch(
    /Fix the parser.*Keep the API.*Go on/s,
  );
  expect(other.turns[0].attachments).toEqual(attachments);
});
