import { mkdirSync } from "node:fs";
import { join } from "node:path";

import { describe, expect, test, vi } from "vitest";

import { fails, hangs, tempFolder, testGateway } from "../../fixtures/gateway.ts";
import { Ledger } from "../ledger/ledger.ts";
import { sqliteStore } from "../ledger/sqlite-store.ts";
import { fakeAdapter } from "../testing/fake-adapter.ts";

const HOUR = 3_600_000;

/** An agent on a plan with this much of its week used, and this long to go. */
function plan(id, used, hours, short = 0.2, more = {}) {
  const now = Date.now();
  const windows = [
    { name: "weekly", usedFraction: used, resetsAt: now + hours * HOUR, durationMs: 168 * HOUR },
    { name: "5-hour", usedFraction: short, resetsAt: now + 2 * HOUR, durationMs: 5 * HOUR },
  ];
  return fakeAdapter({ id, readQuota: async () => ({ windows }), ...more });
}

async function gatewayOf(adapters, options = {}) {
  const gateway = testGateway({ adapters, ...options });
  await gateway.quota();
  const order = async (request) =>
    (await gateway.explain(request)).verdicts.flatMap(({ agent, eligible }) =>
      eligible ? agent : [],
    );
  return { ...gateway, order };
}

test("what would be lost first goes first, and an unknown agent only before a window that is about to end", async () => {
  const gateway = await gatewayOf([
    fakeAdapter({ id: "unknown" }),
    plan("tight", 0.1, 2, 0.97),
    plan("roomy", 0.1, 144),
    plan("tonight", 0.6, 8),
  ]);
  const { order } = gateway;
  expect(await order()).toEqual(["tonight", "roomy", "unknown", "tight"]);
  expect((await gateway.explain()).verdicts[0].reason).toBe(
    "has 40% headroom, would lose 40% of its weekly window in 8h",
  );
  expect(await order({ avoid: ["tonight", "stranger"], exclude: ["unknown"] })).toEqual([
    "roomy",
    "tight",
    "tonight",
  ]);
  expect((await gateway.quota())[1].windows.map(({ name }) => name)).toEqual(["5-hour", "weekly"]);
});

test("a plan that has never been read is asked before it is passed over, but not at every run", async () => {
  const readQuota = vi.fn(async () => undefined);
  const silent = fakeAdapter({ id: "silent", readQuota });
  const options = {
    adapters: [plan("roomy", 0.1, 144), plan("tonight", 0.6, 8), silent],
    ledger: new Ledger(),
    env: { HOME: "/home" },
  };
  for (const _ of [1, 2]) expect((await testGateway(options).explain()).agent).toBe("tonight");
  expect(readQuota).toHaveBeenCalledOnce();
});

test.each([1, 3])("parallel runs from %i gateways spread over the plans", async (count) => {
  const path = join(tempFolder(), "ledger.db");
  const adapters = [
    plan("one", 0.2, 100, 0.1, { script: hangs }),
    plan("two", 0.4, 100, 0.1, { script: hangs }),
  ];
  const options = { env: { HOME: "/home" }, limits: { maxRunningTurns: 20 } };
  const gateways = [];
  while (gateways.length < count) {
    gateways.push(await gatewayOf(adapters, { ...options, ledger: sqliteStore(path) }));
  }
  await Promise.all(
    Array.from({ length: 15 }, (_, index) => gateways[index % count].start({ prompt: "Go" })),
  );
  await vi.waitFor(() => expect(adapters[0].turns.length + adapters[1].turns.length).toBe(15));
  expect(Math.min(...adapters.map(({ turns }) => turns.length))).toBeGreaterThanOrEqual(6);
});

test("auto stops short of a reserve, also when preferred, and naming the agent does not", async () => {
  const gateway = await gatewayOf([plan("kept", 0.7, 8)], { agents: { kept: { reserve: 0.3 } } });
  const { failure } = await gateway.run({ prompt: "Go", prefer: ["kept"] });
  expect(failure).toMatchObject({
    kind: "quota",
    message: expect.stringContaining("your reserve, back in 8h"),
    resetsAt: expect.any(Number),
  });
  expect((await gateway.run({ prompt: "Go", agent: "kept" })).ok).toBe(true);
});

test("the config prefers and excludes, and a request has the last word", async () => {
  const { order } = await gatewayOf(
    ["a", "b", "c"].map((id) => fakeAdapter({ id })),
    { prefer: ["c"], exclude: ["a"] },
  );
  expect([await order(), await order({ prefer: ["a"] })]).toEqual([
    ["c", "b"],
    ["a", "b", "c"],
  ]);
});

describe("a named account", () => {
  async function user(more = {}) {
    const home = tempFolder();
    const work = join(home, "work/shop");
    mkdirSync(work, { recursive: true });
    mkdirSync(join(home, "workshop"));
    const adapters = [
      { id: "claude" },
      { id: "codex" },
      { id: "gemini" },
      { id: "claude-work", vendor: "claude" },
    ].map(fakeAdapter);
    const agents = { "claude-work": { folders: ["~/work"] }, gemini: { folders: ["~/work/shop"] } };
    return { ...(await gatewayOf(adapters, { cwd: home, agents, ...more })), work, adapters };
  }

  test("has its folders to itself and those that list them, and runs elsewhere only when named", async () => {
    const { order, work } = await user({ prefer: ["codex", "claude"] });
    expect(await order({ cwd: work })).toEqual(["claude-work", "gemini"]);
    expect(await order({ cwd: "workshop" })).toEqual(["codex", "claude", "gemini"]);
    expect(await order({ cwd: work, prefer: ["codex", "claude"] })).toEqual([
      "codex",
      "claude-work",
      "gemini",
    ]);
    expect([
      await order({ agent: "claude-work" }),
      await order({ cwd: work, agent: "claude" }),
    ]).toEqual([["claude-work"], ["claude"]]);
  });

  test("is never left for another of its vendor", async () => {
    const gateway = await user();
    const { order, adapters } = gateway;
    for (const agent of adapters) agent.script = fails("quota");
    const { attempts } = await gateway.run({ prompt: "Go", prefer: ["claude-work"] });
    expect(attempts.map(({ agent }) => agent)).toEqual(["claude-work", "codex", "gemini"]);
    expect([await order(), await order({ exclude: ["claude"] })]).toEqual([["claude"], []]);
  });

  test("binds a caller that is an agent, whichever it names", async () => {
    const gateway = await user({ callerIsAgent: true, defaultAgent: "codex" });
    const { work } = gateway;
    expect((await gateway.run({ prompt: "Go", cwd: work, agent: "claude" })).agent).toBe(
      "claude-work",
    );
    expect((await gateway.run({ prompt: "Go", cwd: work })).agent).not.toBe("codex");
    await expect(gateway.run({ prompt: "Go", cwd: work, agent: "codex" })).rejects.toMatchObject({
      code: "UNAUTHORIZED",
    });
    await expect(gateway.run({ prompt: "Go", agent: "claude-work" })).rejects.toMatchObject({
      code: "UNAUTHORIZED",
    });
  });
});

test("a forecast needs readings over some time, and starts anew at a reset", async () => {
  let now = Date.UTC(2026, 2, 2, 9);
  const start = now;
  const ledger = new Ledger({ now: () => now });
  async function after(minutes, usedFraction, resetsAt = start + 4 * HOUR) {
    now += minutes * 60_000;
    await ledger.observe(
      { agent: "a" },
      { windows: [{ name: "5-hour", usedFraction, resetsAt, durationMs: 5 * HOUR }] },
    );
    return (await ledger.snapshots([{ agent: "a" }]))[0].windows[0].forecast;
  }
  expect([await after(0, 0.1), await after(5, 0.15)]).toEqual([undefined, undefined]);
  expect((await after(55, 0.2)).unusedFraction).toBeCloseTo(0.5);
  expect(await after(60, 0.7)).toEqual({ runsOutAt: start + 3 * HOUR });
  expect(await after(150, 0.8, start + 9 * HOUR)).toBeUndefined();
});

test("usage tells prepaid from billed and from outside, and counts each rescue once", async () => {
  const records = [
    { id: "old", conversation: "theirs", at: Date.now() - 72 * HOUR, tokens: 500, model: "big" },
  ];
  const spent = fakeAdapter({
    id: "plan",
    script({ emit }) {
      emit({ type: "usage", inputTokens: 90, outputTokens: 10 });
      records.push({
        id: "own",
        conversation: [...spent.conversations.keys()][0],
        at: Date.now(),
        tokens: 100,
      });
      return fails("quota");
    },
    async *readUsage() {
      yield { source: "file", position: 1, records: [...records, ...records] };
    },
  });
  const key = fakeAdapter({
    id: "key",
    billing: "api",
    script: ({ emit }) => (emit({ type: "usage", inputTokens: 30, outputTokens: 10 }), "Done"),
  });
  const gateway = testGateway({ adapters: [spent, key], agents: { key: { allowMetered: true } } });
  await gateway.run({ prompt: "Go", verify: "test -f ran || ! touch ran" });
  await gateway.quota();

  const { rows, total } = await gateway.usage({ by: "agent" });
  expect(total).toEqual({
    prepaidTokens: 100,
    billedTokens: 80,
    outsideTokens: 500,
    requests: 3,
    savedByFailover: 1,
  });
  expect(rows.map(({ key }) => key)).toEqual(["plan", "key"]);
  expect((await gateway.usage()).rows).toMatchObject([{ outsideTokens: 500 }, { requests: 3 }]);
  expect((await gateway.usage({ by: "model" })).rows[0]).toMatchObject({ key: "big" });
  expect((await gateway.usage({ since: Date.now() - HOUR })).total.outsideTokens).toBe(0);
});
