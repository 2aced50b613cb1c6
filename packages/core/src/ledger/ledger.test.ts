import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";

import { quotaSnapshotSchema } from "../model/schemas/quota.ts";
import { Ledger } from "./ledger.ts";
import { memoryStore } from "./memory-store.ts";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const START = Date.UTC(2026, 2, 2);
const a = { agent: "a" };
const outcome = (inputTokens, extra = {}) => ({
  inputTokens,
  outputTokens: 0,
  estimated: false,
  ok: true,
  durationMs: 1,
  fallbacks: 0,
  billing: "subscription",
  ...extra,
});
const weekly = (usedFraction, extra = {}) => ({
  windows: [{ name: "weekly", usedFraction, resetsAt: START + 6 * DAY, ...extra }],
});

let store, ledger;
const pass = (ms) => vi.setSystemTime(Date.now() + ms);
const look = async (agent = a, from = ledger) =>
  quotaSnapshotSchema.parse((await from.snapshots([agent]))[0]);
const spend = async (tokens, agent = a, extra = {}) =>
  (await ledger.reserve(agent)).settle(outcome(tokens, extra));

beforeEach(() => {
  vi.useFakeTimers({ now: START });
  store = memoryStore();
  ledger = new Ledger({ store });
});
afterEach(() => vi.useRealTimers());

describe("configured limits", () => {
  test("headroom is unknown without a window, else that of the fullest", async () => {
    await spend(250);
    expect(await look()).toMatchObject({ headroom: null, exhausted: false, usedTokens: 250 });
    expect((await look({ ...a, limits: { tokens: 1000, requests: 2 } })).headroom).toBe(0.5);
  });

  test("an exhausted agent returns when enough has left the window", async () => {
    await spend(10);
    pass(HOUR);
    await spend(500);
    const limited = { ...a, limits: { tokens: 100 } };
    expect(await look(limited)).toMatchObject({ exhausted: true, resetsAt: START + 6 * HOUR });
    expect(await ledger.reserve(limited)).toBeUndefined();
    pass(5 * HOUR);
    expect(await ledger.reserve(limited)).toBeDefined();
  });

  test("a live reservation renews itself, and a dead process's lapses", async () => {
    await ledger.reserve(a);
    const other = new Ledger({ store });
    await vi.advanceTimersByTimeAsync(10 * MINUTE);
    expect((await look(a, other)).usedRequests).toBe(1);
    vi.clearAllTimers();
    vi.setSystemTime(START + 11 * MINUTE);
    expect((await look(a, other)).usedRequests).toBe(0);
  });

  test("a request that was sent counts once for its window, though its process dies", async () => {
    const [dead, late] = [await ledger.reserve(a), await ledger.reserve(a)];
    await Promise.all([dead.markSent(), late.markSent()]);
    vi.clearAllTimers();
    pass(HOUR);
    expect((await look(a, new Ledger({ store }))).usedRequests).toBe(2);
    await late.settle(outcome(5));
    expect((await look()).usedRequests).toBe(2);
    pass(4 * HOUR);
    expect((await look()).usedRequests).toBe(1);
  });

  test("a request is not marked as sent until the store has taken that", async () => {
    const [kept, dropped] = [await ledger.reserve(a), await ledger.reserve(a)];
    const append = vi.spyOn(store, "append").mockRejectedValue(new Error("Down."));
    const marked = vi.fn();
    void kept.markSent().then(() => marked("kept"));
    void dropped.markSent().then(() => marked("dropped"));
    await vi.advanceTimersByTimeAsync(5000);
    expect(marked).not.toHaveBeenCalled();

    await dropped.release();
    await vi.advanceTimersByTimeAsync(1000);
    expect(marked.mock.calls).toEqual([["dropped"]]);
    append.mockRestore();
    await vi.advanceTimersByTimeAsync(1000);
    expect(marked.mock.calls).toEqual([["dropped"], ["kept"]]);
  });

  test("a loser that kept another out takes the room that it finds", async () => {
    const limited = { ...a, limits: { requests: 1 } };
    const rival = new Ledger({ store });
    let winner;
    const append = async (lines) => {
      winner ??= await rival.reserve(limited);
      if (lines[0].includes("release")) await winner.release();
      store.append(lines);
    };
    expect(await new Ledger({ store: { ...store, append } }).reserve(limited)).toBeDefined();
    expect((await look()).usedRequests).toBe(1);
  });

  test("use comes back when a clock that ran ahead is put right", async () => {
    await spend(5);
    pass(DAY);
    expect((await look()).usedTokens).toBe(0);
    pass(-DAY);
    expect((await look()).usedTokens).toBe(5);
  });
});

describe("holds and vendor windows", () => {
  const hold = (extra = {}, agent = a) =>
    ledger.hold(agent, { kind: "quota", until: START + 6 * DAY, ...extra });

  test("belong to an account", async () => {
    await hold({}, { ...a, account: "team" });
    expect((await look({ ...a, account: "team" })).coolingUntil).toBe(START + 6 * DAY);
    expect((await look()).hold).toBeNull();
  });

  test("a model's hold binds that model, and the default only if the default met it", async () => {
    await hold({ model: "Big" }, { ...a, model: "big-2" });
    expect((await look({ ...a, model: "the-BIG-3" })).hold.model).toBe("Big");
    expect((await look({ ...a, model: "small" })).hold).toBeNull();
    expect((await look()).hold).toBeNull();
    await hold({ model: "Big" });
    expect((await look()).hold).not.toBeNull();
  });

  test("a model's window is always listed and binds that model alone", async () => {
    await ledger.observe(a, weekly(1, { model: "big" }));
    expect(await look()).toMatchObject({ exhausted: false, headroom: null, windows: [{}] });
    expect(await look({ ...a, model: "big" })).toMatchObject({ exhausted: true, headroom: 0 });
  });

  test("a throttle does not hide a spent plan", async () => {
    await hold({ until: START + 10 * MINUTE });
    await hold({ kind: "rate_limit", until: START + HOUR });
    expect((await look()).hold).toEqual({ kind: "quota", until: START + 10 * MINUTE });
  });

  test("a reading lapses at its reset, and an unchanged one is not written again", async () => {
    await ledger.observe(a, weekly(0.25));
    await ledger.observe(a, weekly(0.25));
    expect(store.tail(9)).toHaveLength(1);
    expect((await look()).headroom).toBe(0.75);
    pass(6 * DAY);
    expect(await look()).toMatchObject({ headroom: null, windows: [] });
  });

  test("a reading with room ends the quota hold that it covers, even another process's", async () => {
    await ledger.observe(a, weekly(0.5));
    await new Ledger({ store }).hold(a, { kind: "quota", until: START + DAY });
    await hold({ model: "big" }, { ...a, model: "big" });
    await ledger.observe(a, weekly(0.5));
    expect((await look()).hold).toBeNull();
    expect((await look({ ...a, model: "big" })).hold).not.toBeNull();
    await ledger.observe(a, weekly(0, { name: "weekly big", model: "big" }));
    expect((await look({ ...a, model: "big" })).hold).toBeNull();
  });

  test("room in one window ends no hold while another is spent", async () => {
    await ledger.observe(a, weekly(1));
    await hold();
    await ledger.observe(a, weekly(0, { name: "5-hour" }));
    expect((await look()).hold).not.toBeNull();
  });

  test("a success ends only the holds that predate it", async () => {
    const early = await ledger.reserve(a);
    pass(1000);
    await hold();
    await early.settle(outcome(1));
    expect((await look()).hold).not.toBeNull();
    await spend(1);
    expect((await look()).hold).toBeNull();
  });

  test("a long hold is tested by one attempt an hour", async () => {
    await hold();
    expect((await look()).hold.retestAt).toBe(START + HOUR);
    pass(2 * HOUR);
    await spend(0, a, { ok: false });
    expect((await look()).hold.retestAt).toBe(START + 3 * HOUR);
  });

  test("a long-spent window is tested too, and a success disproves it", async () => {
    await ledger.observe(a, weekly(1));
    pass(HOUR);
    expect(await look()).toMatchObject({ exhausted: false, hold: { retestAt: START + HOUR } });
    const test = await ledger.reserve(a);
    expect((await look()).exhausted).toBe(true);
    await test.settle(outcome(1));
    expect(await look()).toMatchObject({ exhausted: false, hold: null, windows: [] });
  });

  test("nothing is tested onto overage, or disproved by it", async () => {
    await ledger.observe(a, { ...weekly(1), overage: true });
    await hold();
    pass(DAY);
    await spend(1, a, { billing: "overage" });
    const snapshot = await look();
    expect(snapshot).toMatchObject({ overage: true, exhausted: false, resetsAt: START + 6 * DAY });
    expect(snapshot.hold).toEqual({ kind: "quota", until: START + 6 * DAY });
  });

  test("clear ends holds and spent windows, and keeps counted use", async () => {
    await spend(7);
    await hold();
    await ledger.observe(a, weekly(1));
    await ledger.clear([a]);
    expect(await look()).toMatchObject({ hold: null, exhausted: false, usedTokens: 7 });
  });
});

describe("outside usage", () => {
  const record = (id, tokens, conversation = "c") => ({ id, tokens, conversation, at: Date.now() });
  const read = (records, into = ledger) =>
    into.importUsage(a, async function* () {
      yield { source: "/home/me/chat.jsonl", position: 40, records };
    });

  test("each response counts once, at its largest, whoever imports it", async () => {
    const records = [record("x", 1), record("x", 50), record("x", 9, "fork"), record("y", 5)];
    await Promise.all([read(records), read(records, new Ledger({ store }))]);
    expect(await look()).toMatchObject({ usedTokens: 55, outsideTokens: 55, usedRequests: 0 });
  });

  test("the gateway's own records do not count, whenever they are read", async () => {
    const reservation = await ledger.reserve(a);
    const own = record("x", 50);
    await read([{ ...own, conversation: "fork" }, own]);
    await reservation.bind("c");
    expect((await look()).outsideTokens).toBe(0);
    await reservation.settle(outcome(50));
    pass(1000);
    await read([own, record("resumed by hand", 7)]);
    expect(await look()).toMatchObject({ usedTokens: 57, outsideTokens: 7 });
  });

  test("the records of an attempt whose process died count after all", async () => {
    await (await ledger.reserve(a)).bind("c");
    await read([record("x", 50)]);
    vi.clearAllTimers();
    pass(2 * MINUTE);
    expect((await look(a, new Ledger({ store }))).outsideTokens).toBe(50);
  });

  test("positions are shared, but not with a longer window", async () => {
    await read([record("x", 1)]);
    const positions = [];
    for (const windowMinutes of [300, 600]) {
      await new Ledger({ store, windowMinutes }).importUsage(a, async function* (query) {
        positions.push(query.positionOf("/home/me/chat.jsonl"));
        yield* [];
      });
    }
    expect(positions).toEqual([40, 0]);
  });

  test("no path, account or vendor id is stored", async () => {
    await (await ledger.reserve({ ...a, account: "me@example.com" })).bind("secret-chat");
    await read([record("secret-id", 1, "secret-chat")]);
    expect(store.tail(9).join()).not.toMatch(/secret|home|example/);
  });

  test("history splits the window by time and origin", async () => {
    await spend(5);
    pass(4 * HOUR);
    await read([record("x", 7)]);
    expect(await ledger.history([a], { buckets: 2 })).toEqual({
      from: START - HOUR,
      bucketMs: 2.5 * HOUR,
      agents: [{ agent: "a", gatewayTokens: [5, 0], outsideTokens: [0, 7] }],
    });
  });
});

test("attempts are listed newest first", async () => {
  for (let tokens = 1; tokens <= 100; tokens++) {
    pass(1000);
    await spend(tokens, a, { ok: false, failure: "quota" });
  }
  expect(await ledger.attempts({ limit: 2 })).toMatchObject([
    { tokens: 100, rateLimited: true },
    { tokens: 99 },
  ]);
  expect(await ledger.attempts({ limit: 500, since: START + 41_000 })).toHaveLength(60);
});

describe("a store that fails", () => {
  let fault;
  beforeEach(() => {
    fault = undefined;
    const append = (lines) => (fault ? fault(lines) : store.append(lines));
    ledger = new Ledger({ store: { ...store, append } });
  });

  test("a write that landed but was not confirmed counts once", async () => {
    const reservation = await ledger.reserve(a);
    fault = (lines) => {
      store.append(lines);
      throw new Error("connection lost");
    };
    await reservation.settle(outcome(5));
    await vi.advanceTimersByTimeAsync(2500);
    fault = undefined;
    expect(await look()).toMatchObject({ usedTokens: 5, usedRequests: 1 });
    expect(store.tail(9).length).toBeGreaterThan(3);
    expect(await ledger.attempts()).toHaveLength(1);
  });

  test("one that hangs refuses runs, holds up no turn, and gets the usage later", async () => {
    const reservation = await ledger.reserve(a);
    fault = () => new Promise(() => {});
    const settled = reservation.settle(outcome(5));
    const refusal = ledger.reserve(a).catch((error) => error);
    await vi.advanceTimersByTimeAsync(600);
    await settled;
    await vi.advanceTimersByTimeAsync(2500);
    expect((await refusal).code).toBe("LEDGER_UNAVAILABLE");
    fault = undefined;
    await vi.advanceTimersByTimeAsync(1100);
    expect((await look(a, new Ledger({ store }))).usedTokens).toBe(5);
  });

  test("is not opened again by an import that outlasts close", async () => {
    const store = memoryStore();
    const ledger = new Ledger({ store });
    const importing = ledger.importUsage({ agent: "a" }, async function* () {
      await ledger.close();
      yield { source: "late", position: 1, records: [] };
    });
    await expect(importing).rejects.toThrow("closed");
    expect(await store.tail(1)).toEqual([]);
  });

  test("close says what was not saved", async () => {
    const reservation = await ledger.reserve(a);
    fault = () => Promise.reject(new Error("disk full"));
    await reservation.settle(outcome(5));
    await expect(ledger.close()).rejects.toThrow(/an attempt of a \(5 tokens\).*disk full/);
    expect(vi.getTimerCount()).toBe(0);
  });
});
