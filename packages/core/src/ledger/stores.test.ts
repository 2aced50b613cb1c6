import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { afterAll, describe, expect, test, vi } from "vitest";

import { loadSqlite } from "../base/sqlite.ts";
import { testLedgerStore } from "../testing/ledger-store.ts";
import { jsonlStore } from "./jsonl-store.ts";
import { Ledger } from "./ledger.ts";
import { memoryStore } from "./memory-store.ts";
import { redisStore } from "./redis-store.ts";
import { sqliteStore } from "./sqlite-store.ts";

const root = fs.mkdtempSync(join(tmpdir(), "stores-"));
afterAll(() => fs.rmSync(root, { recursive: true }));
const newPath = (name) => join(fs.mkdtempSync(join(root, "log-")), name);

const DAY = 86_400_000;
const a = { agent: "a" };
const used = async (ledger) => (await ledger.snapshots([a]))[0].usedTokens;
const line = (tokens, extra = {}) => JSON.stringify({ ts: Date.now(), ...a, tokens, ...extra });
const spend = async (ledger, inputTokens) =>
  (await ledger.reserve(a)).settle({ inputTokens, outputTokens: 0, ok: true, estimated: false });

describe("memory", () => {
  testLedgerStore({
    test,
    createLog() {
      const store = memoryStore();
      return () => store;
    },
  });
});

describe.each([
  ["SQLite", sqliteStore],
  ["JSON Lines", jsonlStore],
])("%s", (_, open) => {
  testLedgerStore({
    test,
    createLog() {
      const path = newPath("ledger");
      return () => open(path);
    },
  });

  test("the file is made on first use, for its owner only", async () => {
    const path = newPath("home/ledger");
    const ledger = new Ledger({ store: open(path) });
    expect(fs.existsSync(path)).toBe(false);
    await spend(ledger, 1);
    await ledger.close();
    expect(fs.statSync(path).mode & 0o777).toBe(0o600);
    expect(fs.statSync(join(path, "..")).mode & 0o777).toBe(0o700);
  });

  test("a new reader starts at a checkpoint, which keeps a hold older than the window", async () => {
    const path = newPath("ledger");
    let time = Date.now() - 3 * DAY;
    const writer = new Ledger({ store: open(path), now: () => time });
    await writer.hold(
      { ...a, model: "big" },
      { kind: "quota", until: time + 6 * DAY, model: "big" },
    );
    time = Date.now();
    for (let count = 0; count < 1500; count++) await spend(writer, 2);
    await writer.close();

    const store = open(path);
    const read = vi.spyOn(store, "read");
    const [snapshot] = await new Ledger({ store }).snapshots([{ ...a, model: "big" }]);
    expect(snapshot).toMatchObject({ usedTokens: 3000, hold: { kind: "quota" } });
    expect(read.mock.results.flatMap(({ value }) => value.lines).length).toBeLessThan(1200);

    await store.saveCheckpoint("v1-300m", '{"savedAt":1,"books":[');
    expect(await used(new Ledger({ store }))).toBe(3000);
  });

  test("a short command leaves the next one little to read", async () => {
    const path = newPath("ledger");
    const writer = new Ledger({ store: open(path) });
    for (let count = 0; count < 100; count++) await spend(writer, 2);
    await writer.close();

    const store = open(path);
    const read = vi.spyOn(store, "read");
    expect(await used(new Ledger({ store }))).toBe(200);
    expect(read.mock.results.flatMap(({ value }) => value.lines)).toEqual([]);
  });

  test("a path that cannot be used is named", async () => {
    const failure = new Ledger({ store: open(root) }).snapshots([a]);
    await expect(failure).rejects.toMatchObject({ code: "LEDGER_UNAVAILABLE" });
    await expect(failure).rejects.toThrow(root);
  });
});

describe("a SQLite file", () => {
  test("in a newer format is refused untouched", async () => {
    const path = newPath("ledger.db");
    const database = new (loadSqlite().DatabaseSync)(path);
    database.exec("PRAGMA user_version = 2");
    database.close();
    const before = fs.readFileSync(path);
    const ledger = new Ledger({ store: sqliteStore(path) });
    await expect(ledger.reserve(a)).rejects.toMatchObject({ code: "FORMAT_TOO_NEW" });
    expect(fs.readFileSync(path)).toEqual(before);
  });

  test.each([0, 1])(
    "of another program, with version %i, is refused untouched",
    async (version) => {
      const path = newPath("app.db");
      const database = new (loadSqlite().DatabaseSync)(path);
      database.exec(`CREATE TABLE log (id, at, lines); PRAGMA user_version = ${version}`);
      database.close();
      const before = fs.readFileSync(path);
      await expect(new Ledger({ store: sqliteStore(path) }).reserve(a)).rejects.toThrow(
        "other data",
      );
      expect(fs.readFileSync(path)).toEqual(before);
    },
  );

  test.each([50, 5000])("that is cut to %i bytes is named, with the next step", async (size) => {
    const path = newPath("ledger.db");
    const ledger = new Ledger({ store: sqliteStore(path) });
    await spend(ledger, 1);
    await ledger.close();
    fs.truncateSync(path, size);
    await expect(used(new Ledger({ store: sqliteStore(path) }))).rejects.toThrow(
      /ledger\.db.*move it away/,
    );
  });

  test("loses entries after 35 days", async ({ onTestFinished }) => {
    const store = sqliteStore(newPath("ledger.db"));
    const ledger = new Ledger({ store });
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
    await spend(ledger, 1);
    vi.setSystemTime(Date.now() + 34 * DAY);
    await spend(ledger, 2);
    expect(await ledger.attempts()).toHaveLength(2);
    vi.setSystemTime(Date.now() + 2 * DAY);
    await spend(ledger, 3);
    expect((await ledger.attempts()).map(({ tokens }) => tokens)).toEqual([3, 2]);
  });
});

describe("a JSON Lines file", () => {
  function ledgerOn(content) {
    const path = newPath("ledger.jsonl");
    fs.writeFileSync(path, content);
    return { path, ledger: new Ledger({ store: jsonlStore(path) }) };
  }

  test("of bare attempts is read as people save it", async () => {
    const damaged = ["not json", "null", "7", line(-1), line("9")].join("\n");
    const { ledger } = ledgerOn(
      `\uFEFF${line(1)}\r\n\r\n  ${line(20, { ok: false, rateLimited: true })}\r\n${damaged}\n${line(300, { ok: null })}`,
    );
    const [snapshot] = await ledger.snapshots([a]);
    expect(snapshot).toMatchObject({ usedTokens: 321, usedRequests: 3 });
    expect((await ledger.attempts()).map(({ ok }) => ok)).toEqual([true, false, true]);
    await spend(ledger, 4000);
    expect(await used(ledger)).toBe(4321);
  });

  test.each([
    ["a count in quotes", line("900")],
    ["a date for a time", line(900, { ts: "2026-01-01" })],
    ["a missing brace", line(900).slice(0, -1)],
    ["two entries on a line", line(900) + line(900)],
    ["a count that no sum could hold", line(1e308)],
  ])("with %s is warned about while the line could count", async (_, damaged) => {
    const { ledger, path } = ledgerOn(`${damaged}\n${line(1)}\n`);
    expect(await used(ledger)).toBe(1);
    expect(ledger.warnings).toEqual([expect.stringContaining(damaged.slice(0, 30))]);

    const later = new Ledger({ store: jsonlStore(path), now: () => Date.now() + DAY });
    await used(later);
    expect(later.warnings).toEqual([]);
    fs.writeFileSync(path, `${line(900)}\n${line(1)}\n`);
    expect([await used(ledger), ledger.warnings]).toEqual([901, []]);
  });

  test("keeps a warning across a checkpoint, and gives none for a line that counts nothing", async () => {
    const { ledger, path } = ledgerOn(`{"type":"release","i\nOops\n${`${line(1)}\n`.repeat(6000)}`);
    await used(ledger);
    const next = new Ledger({ store: jsonlStore(path) });
    await used(next);
    expect(fs.existsSync(`${path}.v1-300m.cache`)).toBe(true);
    expect(next.warnings).toEqual([expect.stringMatching(/a damaged line.*Oops$/)]);
  });

  test("keeps the cooldown of a bare rate-limited line", async () => {
    const { ledger } = ledgerOn(`${line(0, { ok: false, rateLimited: true })}\n`);
    expect((await ledger.snapshots([a]))[0].hold.kind).toBe("rate_limit");
  });

  test("survives a torn last line", async () => {
    const { ledger, path } = ledgerOn(`${line(1)}\n${line(500).slice(0, 30)}`);
    await spend(ledger, 20);
    expect(await used(new Ledger({ store: jsonlStore(path) }))).toBe(21);
  });

  test("is read afresh when it is replaced or removed", async () => {
    const { ledger, path } = ledgerOn(`${line(1)}\n`);
    expect(await used(ledger)).toBe(1);
    fs.writeFileSync(path, `${line(20)}\n${line(300)}\n`);
    expect(await used(ledger)).toBe(320);
    fs.rmSync(path);
    expect(await used(ledger)).toBe(0);
  });

  test("in a newer format is refused untouched", async () => {
    const content = `${line(1, { v: 2 })}\n`;
    const { ledger, path } = ledgerOn(content);
    await ledger.hold(a, { kind: "quota", until: Date.now() + DAY });
    await expect(ledger.reserve(a)).rejects.toMatchObject({ code: "FORMAT_TOO_NEW" });
    await expect(ledger.close()).rejects.toThrow("a hold of a");
    expect(fs.readFileSync(path, "utf8")).toBe(content);
  });

  test("that is a JSON array is refused, not read as empty", async () => {
    await expect(used(ledgerOn(`[${line(1)}]`).ledger)).rejects.toThrow("JSON array");
  });

  test("in UTF-16 is refused, not read as empty", async () => {
    const { ledger } = ledgerOn(Buffer.from(`\uFEFF${line(1)}\n`, "utf16le"));
    await expect(used(ledger)).rejects.toThrow("UTF-8");
  });
});

test("a Redis client's error loses its password", async () => {
  const sendCommand = () => Promise.reject(new Error("no route to redis://me:p@ss@cache:6379"));
  const error = await used(new Ledger({ store: redisStore({ sendCommand }) })).catch((e) => e);
  expect(error).toMatchObject({ code: "LEDGER_UNAVAILABLE", retryable: true });
  expect(error.message).toContain("redis://cache:6379");
  expect(error.cause).toBeUndefined();
});
