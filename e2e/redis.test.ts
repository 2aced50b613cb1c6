import { randomUUID } from "node:crypto";

import { createClient } from "@redis/client";
import { Ledger, redisStore } from "@stitchwork/core";
import { fakeAdapter, testLedgerStore } from "@stitchwork/core/testing";
import { Redis } from "ioredis";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";

import { testGateway } from "../packages/core/fixtures/gateway.ts";
import released from "../test/released/redis.json" with { type: "json" };
import { startRedis } from "./support/redis.ts";

const HOUR = 3_600_000;
const PASSWORD = "not-for-messages";
const agent = { agent: "a", account: "team", limits: { requests: 2 } };
const outcome = { inputTokens: 7, outputTokens: 3, ok: true, estimated: false, billing: "api" };
const ignore = () => {};

describe.each([
  ["node-redis", (url) => createClient({ url }).on("error", ignore).connect(), "destroy"],
  ["ioredis", (url) => new Redis(url).on("error", ignore), "disconnect"],
])("%s", (_, connect, end) => {
  let server, client;
  beforeAll(async () => {
    server = await startRedis(PASSWORD);
    client = await connect(server.url);
  });
  afterAll(async () => {
    client[end]();
    await server.close();
  });

  function createLog() {
    const key = randomUUID();
    return () => redisStore(client, { key });
  }

  testLedgerStore({ test, createLog });

  test("a ledger that the first release wrote gives the same counts, holds and attempts", async () => {
    const send = (words) => (client.call ? client.call(...words) : client.sendCommand(words));
    for (const command of released.commands) await send(command);
    vi.setSystemTime(released.now);
    onTestFinished(() => vi.useRealTimers());
    const then = [String(Math.floor(released.now / 1000)), String((released.now % 1000) * 1000)];
    const ledger = redisStore({
      sendCommand: (words) => (words[0] === "TIME" ? then : send(words)),
    });
    const adapters = [fakeAdapter({ id: "spent" }), fakeAdapter({ id: "fresh" })];
    const agents = { spent: { account: "team" }, fresh: { account: "team" } };
    const gateway = testGateway({ adapters, agents, ledger });
    expect(await gateway.quota({ refresh: false })).toMatchObject(released.quota);
    expect(await gateway.ledger.attempts()).toMatchObject(released.attempts);
    expect(released.attempts).toHaveLength(4);
  });

  test("machines whose clocks disagree by more than the window share one budget", async () => {
    const open = createLog();
    const slow = new Ledger({ store: open(), now: () => Date.now() - 7 * HOUR });
    const fast = new Ledger({ store: open(), now: () => Date.now() + 7 * HOUR });
    await (await slow.reserve(agent)).settle(outcome);
    await slow.reserve(agent);
    await slow.hold(agent, { kind: "quota", until: Date.now() - 6 * HOUR });
    expect(await fast.reserve(agent)).toBeUndefined();

    const [seen] = await fast.snapshots([agent]);
    expect(seen).toMatchObject({ usedTokens: 10, usedRequests: 2 });
    expect((seen.coolingUntil - Date.now()) / HOUR).toBeCloseTo(8, 1);
    expect((seen.resetsAt - Date.now()) / HOUR).toBeCloseTo(12, 1);
    await Promise.all([slow.close(), fast.close()]);
  });

  test("an outage refuses runs, and the usage arrives once when it ends", async () => {
    const open = createLog();
    const ledger = new Ledger({ store: open() });
    const reservation = await ledger.reserve(agent);
    await server.stop();
    await reservation.settle(outcome);
    const error = await ledger.reserve(agent).catch((thrown) => thrown);
    expect(error.code).toBe("LEDGER_UNAVAILABLE");
    expect(error.message).not.toContain(PASSWORD);

    await server.start();
    const other = new Ledger({ store: open() });
    await expect.poll(() => other.attempts(), { timeout: 30_000 }).toHaveLength(1);
    await ledger.close();
    expect(await other.snapshots([agent])).toMatchObject([{ usedTokens: 10, usedRequests: 1 }]);
  });
});
