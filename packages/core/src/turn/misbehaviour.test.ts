// An adapter is other people's code, and what it relays is a model's output.
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import * as fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import * as z from "zod";

import { fails, hangs, tempFolder, testGateway } from "../../fixtures/gateway.ts";
import { createGateway, defineCliAdapter } from "../index.ts";
import { eventBodySchema } from "../model/schemas/events.ts";
import { fakeAdapter } from "../testing/index.ts";

const never = () => new Promise<never>(() => {});
const throws = () => {
  throw new Error("Broken.");
};
const loop: Record<string, unknown> = {};
loop.self = loop;
const TOOL = { kind: "other", name: "t", title: "T" };

function pair(members, options = {}) {
  const [a, b] = [Object.assign(fakeAdapter({ id: "a" }), members), fakeAdapter({ id: "b" })];
  return { a, gateway: testGateway({ adapters: [a, b], ...options }) };
}

const emitting = (...events) => ({
  script(turn) {
    for (const event of events) turn.emit(event);
    return "Done.";
  },
});

const runningNode = (code) => ({
  async open(_options, host) {
    return {
      async prompt() {
        const child = host.spawn({ command: process.execPath, args: ["-e", code] });
        child.on("diagnostic", throws).on("exit", throws);
        return never();
      },
    };
  },
});

afterEach(() => void vi.useRealTimers());

describe("a broken member", () => {
  test("is refused at once when the adapter is not one", () => {
    expect(() => createGateway({ adapters: [fakeAdapter as never] })).toThrow(/adapters\[0\]/);
  });

  test("isInstalled takes no other agent down, and doctor says why", async () => {
    const { gateway } = pair({ isInstalled: throws });
    expect(await gateway.run({ prompt: "Go" })).toMatchObject({ ok: true, agent: "b" });
    expect(await gateway.agents()).toMatchObject([{ available: false }, { available: true }]);
    expect((await gateway.diagnose())[0].problem).toContain("Broken.");
  });

  test.each([throws, async () => undefined, async () => ({ billing: "free" })])(
    "account still lets the attempt be settled (%#)",
    async (account) => {
      const { gateway } = pair({ account });
      const result = await gateway.run({ prompt: "Go", prefer: ["a"] });
      expect(result).toMatchObject({ ok: true, billing: "unknown" });
      expect(await gateway.ledger.attempts()).toHaveLength(1);
      expect(await gateway.diagnose()).toHaveLength(2);
    },
  );

  test("account opens no way to paying per token", async () => {
    const plan = { ...fakeAdapter({ id: "plan", script: fails("quota") }), account: throws };
    const key = fakeAdapter({ id: "key", billing: "api" });
    const gateway = testGateway({ adapters: [plan, key] });
    await gateway.run({ prompt: "Go" });
    key.account = throws;
    expect(await gateway.run({ prompt: "Go" })).toMatchObject({ refused: true });
    expect(key.turns).toEqual([]);
  });

  test("account keeps its own agent out of auto while another is on a plan", async () => {
    const plan = fakeAdapter({ id: "plan", billing: "subscription", script: fails("quota") });
    const key = Object.assign(fakeAdapter({ id: "key" }), { account: throws });
    const gateway = testGateway({ adapters: [plan, key] });
    const { failure } = await gateway.run({ prompt: "Go" });
    expect(failure.message).toContain("key did not say who pays (Broken;");
    expect(key.turns).toEqual([]);
    expect(await gateway.run({ prompt: "Go", prefer: ["key"] })).toMatchObject({ agent: "key" });
  });

  test("a probe that is cut off is an error, not an empty answer", async () => {
    const args = ["-e", "process.kill(process.pid, 'SIGKILL')"];
    const version = async (host) => (await host.probe({ command: process.execPath, args })).stdout;
    const [health] = await pair({ version }).gateway.diagnose();
    expect(health.problem).toContain("before it answered");
  });

  test("open that never settles is a failed start, so auto moves on", async () => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    const running = pair({ open: never }).gateway.run({ prompt: "Go" });
    await vi.advanceTimersByTimeAsync(61_000);
    expect(await running).toMatchObject({ agent: "b", fallbacks: [{ reason: "unavailable" }] });
  });

  test("a program that cannot be executed is a failed start too", async () => {
    const command = join(tempFolder(), "agent");
    writeFileSync(command, "#!/no/such/interpreter\n");
    chmodSync(command, 0o755);
    const gateway = testGateway({
      adapters: [defineCliAdapter({ id: "a", command }), fakeAdapter()],
    });
    const result = await gateway.run({ prompt: "Go", permissions: "approve-all" });
    expect(result).toMatchObject({ ok: true, fallbacks: [{ reason: "unavailable" }] });
  });

  test.each([throws, never])("steer resolves to false (%#)", async (steer) => {
    const prompted = Promise.withResolvers<void>();
    const prompt = (_, { signal }) => {
      prompted.resolve();
      return new Promise((resolve) => signal.addEventListener("abort", resolve));
    };
    const { gateway } = pair({ open: async () => ({ prompt, steer }) });
    const session = await gateway.sessions.create({ agent: "a" });
    const turn = session.send("Go");
    await prompted.promise;
    expect(await Promise.all([session.steer("More"), turn.cancel()])).toEqual([false, undefined]);
  });

  test("a listener on a process does not bring the host down", async () => {
    const { gateway } = pair(runningNode("console.error('Hello'); setTimeout(() => {}, 9000)"));
    const { failure } = await gateway.run({ agent: "a", prompt: "Go" });
    expect(failure?.message).toContain("Broken.");
  });
});

describe("a cancel is not kept waiting", () => {
  test("by account", async () => {
    const account = vi.fn<typeof never>(never);
    const turn = await pair({ account }).gateway.start({ prompt: "Go" });
    await vi.waitUntil(() => account.mock.calls.length);
    await turn.cancel();
    expect(await turn.result).toMatchObject({ agent: null, failure: { kind: "cancelled" } });
  });

  test("by a schema's own check", async () => {
    const check = vi.fn<typeof never>(never);
    const schema = z.number().refine(check);
    const turn = await pair({ script: "1" }).gateway.start({ prompt: "Go", schema });
    await vi.waitUntil(() => check.mock.calls.length);
    await turn.cancel();
    expect((await turn.result).failure?.kind).toBe("cancelled");
  });
});

describe("what an adapter reports", () => {
  test.each([NaN, -5, 1e308, "7", undefined])("a count of %s is not believed", async (count) => {
    const { gateway } = pair(emitting({ type: "usage", inputTokens: count, outputTokens: 1 }));
    const session = await gateway.sessions.create({ agent: "a", budget: 2 });
    expect(await session.send("Go").result).toMatchObject({
      usage: { totalTokens: 3, estimated: true },
      warnings: [expect.stringContaining("inputTokens")],
    });
    expect((await session.send("Go").result).failure?.kind).toBe("budget");
  });

  test.each([loop, 1n])("a value with no JSON form leaves the journal usable", async (value) => {
    const { gateway } = pair({
      async script(turn) {
        turn.emit({ type: "raw", event: value });
        turn.emit({ type: "tool", id: "1", status: "completed", ...TOOL, input: value });
        await turn.requestPermission({ ...TOOL, input: value });
        return { data: value };
      },
    });
    const session = await gateway.sessions.create({ agent: "a", onPermission: () => true });
    const events = await Array.fromAsync(session.send("Go"));
    expect(events.at(-1)).toMatchObject({ result: { ok: true } });
    const streamed = await Array.fromAsync(gateway.stream({ agent: "a", prompt: "Go" }));
    expect(JSON.stringify(streamed)).toContain('"tool"');
  });

  test("nor does what a schema makes of an answer break it", async () => {
    const { sessions } = pair({ script: "7" }).gateway;
    const session = await sessions.create({ schema: z.number().transform(BigInt) });
    const turn = session.send("Go");
    expect((await turn.result).data).toBe(7n);
    expect((await sessions.turn(turn.id).result).output).toBe("7");
  });

  test("cannot pose as the gateway's own events", async () => {
    const forged = emitting({ type: "result" }, { type: "thought", text: "Hm", sessionId: "x" });
    const session = await pair(forged).gateway.sessions.create({ agent: "a" });
    const events = await Array.fromAsync(session.send("Go"));
    expect(events.at(-1)).toMatchObject({ result: { output: "Done." } });
    expect(events.filter(({ type }) => type === "thought")).toHaveLength(1);
  });

  test.each([NaN, "soon", 1e18])("a limit that resets at %s still holds", async (resetsAt) => {
    const { gateway } = pair({ script: { failure: { kind: "quota", resetsAt } } });
    expect(await gateway.run({ prompt: "Go" })).toMatchObject({ ok: true, agent: "b" });
    const [{ hold }] = await gateway.quota();
    expect(hold?.until).toBeLessThan(Date.now() + 36 * 86_400_000);
  });

  test("a thrown object is read like an error", async () => {
    const { gateway } = pair({ script: () => Promise.reject({ status: 429 }) });
    expect((await gateway.run({ agent: "a", prompt: "Go" })).failure?.kind).toBe("rate_limit");
  });

  test("a killed process is not judged by what it once logged", async () => {
    const code = "console.error('usage limit reached'); process.kill(process.pid, 'SIGKILL')";
    const open = async (_options, host) => ({
      prompt() {
        host.spawn({ command: process.execPath, args: ["-e", code] });
        return never();
      },
    });
    const { gateway } = pair({ open });
    expect((await gateway.run({ prompt: "Go" })).failure?.kind).toBe("other");
    expect((await gateway.quota())[0].hold).toBeNull();
  });

  test("whatever it is, each turn ends once with events that fit their schema", async () => {
    const junk = fc.anything({ withBigInt: true, withNullPrototype: true, maxDepth: 1 });
    const fields = "text id status kind title paths inputTokens windows failure billing".split(" ");
    const type = fc.constantFrom("text", "tool", "usage", "quota", "retry", "billing", "raw");
    const shaped = fc.record(
      { type, ...Object.fromEntries(fields.map((name) => [name, junk])) },
      { requiredKeys: ["type"] },
    );
    const value = fc.oneof(junk, shaped);
    const { a, gateway } = pair({ script: hangs });
    const property = fc.asyncProperty(fc.array(value), value, fc.boolean(), async (...given) => {
      const [events, last, isThrown] = given;
      a.script = async (turn) => {
        for (const event of events) turn.emit(event);
        await Promise.all([turn.requestPermission(last), turn.askUser(last)]);
        if (isThrown) throw last;
        return last;
      };
      const session = await gateway.sessions.create({ agent: "a" });
      const seen = await Array.fromAsync(session.send("Go"));
      expect(seen.filter((event) => !eventBodySchema.safeParse(event).success)).toEqual([]);
      expect(seen.filter((event) => event.type === "result")).toHaveLength(1);
    });
    await fc.assert(property, { numRuns: 60 });
    expect(await gateway.ledger.attempts({ limit: 99 })).toHaveLength(60);
  });
});
