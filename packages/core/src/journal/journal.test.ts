import { spawnSync } from "node:child_process";
import { readFileSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";

import * as fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";

import { hangs, tempFolder, testGateway } from "../../fixtures/gateway.ts";
import { isLocked } from "../base/journal-lock.ts";
import { loadSqlite } from "../base/sqlite.ts";
import { sqliteJournal } from "../index.ts";
import { fakeAdapter } from "../testing/index.ts";

const newPath = () => join(tempFolder(), "state", "journal.db");

function open(path, agent = fakeAdapter()) {
  return testGateway({ adapters: [agent], journal: sqliteJournal(path) });
}

function alter(path, sql) {
  const database = new (loadSqlite().DatabaseSync)(path);
  database.exec(sql);
  database.close();
}

afterEach(() => void vi.useRealTimers());

test("after SIGKILL nothing is lost, the running turn has failed, and the queued one waits for its caller", async () => {
  const path = newPath();
  const host = join(import.meta.dirname, "../../fixtures/doomed-host.ts");
  expect(spawnSync(process.execPath, [host, path], { env: {} }).signal).toBe("SIGKILL");
  expect(isLocked(path)).toBe(false);

  const agent = fakeAdapter();
  const gateway = open(path, agent);
  const session = gateway.sessions.get(gateway.sessions.list()[0].id);
  agent.conversations.set(session.info.conversation.id, ["One", "Two"]);
  const { events } = await gateway.sessions.events();
  expect(events.flatMap(({ text }) => text ?? [])).toEqual(["Heard One", "Heard Two"]);
  await new Promise(setImmediate);
  expect(session.turns()).toMatchObject([
    { state: "completed" },
    { state: "failed", failure: { kind: "interrupted" } },
    { state: "queued" },
  ]);

  gateway.connect({ adapters: [agent], env: { BACK: "yes" }, caller: "editor" });
  await vi.waitFor(() => expect(session.turns()[2].state).toBe("completed"));
  expect(agent.turns).toMatchObject([
    { text: "Three", history: ["One", "Two"], env: { BACK: "yes" } },
  ]);
  expect((await session.send({ prompt: "One", idempotencyKey: "One" }).result).output).toBe(
    "Heard One",
  );
});

test("closing cancels the turns, and the session resumes later", async () => {
  const [path, agent] = [newPath(), fakeAdapter()];
  const first = open(path, agent);
  const session = await first.sessions.create();
  await session.send("One").result;
  agent.script = hangs;
  const turns = [session.send("Two"), session.send("Three")];
  await first.close();
  expect(turns.map(({ info }) => info.state)).toEqual(["cancelled", "cancelled"]);

  agent.script = ({ history }) => history.join();
  expect((await open(path, agent).sessions.get(session.id).send("Four").result).output).toBe("One");
});

test("one gateway writes, others may read, and only the user can open the file", async () => {
  const path = newPath();
  const session = await open(path).sessions.create();
  expect(() => sqliteJournal(path)).toThrow(expect.objectContaining({ code: "JOURNAL_IN_USE" }));
  expect(isLocked(path)).toBe(true);
  const reader = sqliteJournal(path, { readOnly: true });
  expect(reader.sessions()).toEqual([session.info]);
  reader.close();
  for (const file of [path, `${path}-wal`]) expect(statSync(file).mode & 0o077).toBe(0);
});

test("a run is kept like a session, but is listed only if it has a key", async () => {
  const path = newPath();
  const first = open(path);
  const plain = await first.run({ prompt: "Plain" });
  const keyed = await first.run({ prompt: "Keyed", idempotencyKey: "key" });
  await first.close();

  const { sessions } = open(path);
  expect(sessions.list()).toMatchObject([{ id: keyed.sessionId }]);
  expect(await sessions.turn(plain.id).result).toEqual(plain);
  expect(sessions.get(plain.sessionId).transcript()[0]).toMatchObject({
    role: "user",
    text: "Plain",
  });
});

test("a turn that cannot be written is not accepted, and later events are not dropped", async () => {
  const path = newPath();
  const full =
    "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'disk full'); END";
  const script = () => {
    alter(path, full);
    return "Answer";
  };
  const gateway = open(path, fakeAdapter({ script }));
  const session = await gateway.sessions.create();
  expect((await session.send("One").result).output).toBe("Answer");
  expect(() => session.send("Two")).toThrow(/journal\.db.*disk full/);

  alter(path, "DROP TRIGGER full");
  const [only, ...others] = session.turns();
  expect([(await gateway.sessions.turn(only.id).result).output, others]).toEqual(["Answer", []]);
});

test("sessions are pruned 30 days after their last change", async () => {
  const path = newPath();
  vi.useFakeTimers({ toFake: ["Date"] });
  const counts = [];
  for (const days of [29, 2, 0]) {
    const gateway = open(path);
    counts.push(gateway.sessions.list().length);
    await (await gateway.sessions.create()).send("Hello").result;
    await gateway.close();
    vi.advanceTimersByTime(days * 86_400_000);
  }
  expect(counts).toEqual([0, 1, 1]);
});

test("in memory, a destroyed session is dropped after an hour or two", async () => {
  vi.useFakeTimers({ toFake: ["Date", "setInterval"] });
  const { sessions } = testGateway({ adapters: [fakeAdapter()] });
  const [kept, destroyed] = [await sessions.create(), await sessions.create()];
  await destroyed.destroy();
  vi.advanceTimersByTime(2 * 3_600_000);
  expect(sessions.list()).toEqual([kept.info]);
});

test("a newer format is refused untouched, and a cut file is named", async () => {
  const path = newPath();
  await open(path).close();
  alter(path, "PRAGMA user_version = 3");
  const before = readFileSync(path);
  expect(() => sqliteJournal(path)).toThrow(expect.objectContaining({ code: "FORMAT_TOO_NEW" }));
  expect(readFileSync(path).equals(before)).toBe(true);

  alter(path, "PRAGMA user_version = 2");
  truncateSync(path, 5000);
  expect(() => open(path)).toThrow(path);
});

test("an onlooker pages backwards, reads long events abridged, and finds sessions", async () => {
  const path = newPath();
  const gateway = open(path);
  const [kept, gone] = [await gateway.sessions.create(), await gateway.sessions.create()];
  const long = `start${"x".repeat(200_000)}end`;
  await kept.send(long).result;
  await gone.destroy();

  const journal = sqliteJournal(path, { readOnly: true });
  const { events } = journal.events({ sessionId: kept.id });
  const answer = events.find(({ type }) => type === "text");
  expect(answer.text).toBe(long);
  const query = { sessionId: kept.id, before: answer.cursor + 1, last: 1, abridged: true };
  expect(journal.events(query).events).toEqual([
    { ...answer, text: expect.stringMatching(/^startx+\n\[… 167240 bytes .*\nx+end$/) },
  ]);
  expect(journal.liveSessions()).toMatchObject([{ id: kept.id }]);
  expect(journal.findSessions(gone.id.slice(0, 8), 5)).toMatchObject([{ id: gone.id }]);
  journal.close();
});

test("any stream of pieces reads back as it was, and a long answer is stored once", async () => {
  const piece = fc.tuple(
    fc.constantFrom("a", "é", "😀", "\ud83d", "\ude00"),
    fc.constantFrom(1, 9000, 20_000),
    fc.boolean(),
  );
  const path = newPath();
  const agent = fakeAdapter();
  const gateway = open(path, agent);
  await fc.assert(
    fc.asyncProperty(fc.array(piece, { minLength: 1, maxLength: 6 }), async (pieces) => {
      agent.script = async ({ emit }) => {
        for (const [unit, count, isInterrupted] of pieces) {
          emit({ type: "text", text: unit.repeat(count) });
          if (isInterrupted) emit({ type: "diagnostic", text: "x".repeat(20_000) });
          await new Promise(setImmediate);
        }
      };
      const { id, sessionId } = await gateway.run({ prompt: "Go" });
      const whole = pieces.map(([unit, count]) => unit.repeat(count)).join("");
      const messages = gateway.sessions.get(sessionId).transcript();
      expect(messages.find(({ role }) => role === "assistant").text === whole).toBe(true);
      expect((await gateway.sessions.turn(id).result).output === whole).toBe(true);
    }),
    { numRuns: 60 },
  );

  agent.script = "x".repeat(100_000);
  const { sessionId } = await gateway.run({ prompt: "Go" });
  expect(statSync(`${path}.files/session-${sessionId}/texts`).size).toBe(100_000);
});
