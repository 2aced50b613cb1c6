// How long a turn waits: for work, for silence and for a vendor that is out of reach.
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";

import { fails, testGateway } from "../../fixtures/gateway.ts";
import { fakeAdapter } from "../testing/index.ts";

const MINUTE = 60_000;
const go = { prompt: "Go" };
const pause = (ms, { stopped }) =>
  Promise.race([stopped, new Promise((resolve) => setTimeout(resolve, ms))]);

async function after(ms, running) {
  await vi.advanceTimersByTimeAsync(ms);
  return running;
}

describe("with a fake clock", () => {
  beforeEach(
    () => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date", "performance"] }),
  );
  afterEach(() => void vi.useRealTimers());

  async function worksForTwoHours(turn) {
    for (let step = 0; step < 24; step++) {
      turn.emit({ type: "text", text: "." });
      await pause(5 * MINUTE, turn);
    }
  }

  test.each([
    ["subscription", undefined, undefined],
    ["api", undefined, "timeout"],
    ["unknown", undefined, "timeout"],
    ["api", null, undefined],
    ["subscription", 600, "timeout"],
  ])(
    "two hours of work billed as %s, with a timeout of %s, end in %s",
    async (billing, timeoutSeconds, kind) => {
      const gateway = testGateway({
        adapters: [fakeAdapter({ billing, script: worksForTwoHours })],
      });
      const { failure } = await after(121 * MINUTE, gateway.run({ ...go, timeoutSeconds }));
      expect(failure?.kind).toBe(kind);
    },
  );

  test.each([
    [59, undefined],
    [61, "timeout"],
  ])("a tool call of %i minutes ends in %s", async (minutes, kind) => {
    async function script(turn) {
      turn.emit({ type: "tool", id: "1", kind: "read", name: "r", title: "r", status: "running" });
      await pause(minutes * MINUTE, turn);
      return "done";
    }
    const { failure } = await after(
      62 * MINUTE,
      testGateway({ adapters: [fakeAdapter({ script })] }).run(go),
    );
    expect(failure?.kind).toBe(kind);
  });

  const retries = (before) => async (turn) => {
    while (!turn.signal.aborted) {
      before?.(turn);
      turn.emit({ type: "retry", failure: { kind: "other", message: "fetch failed" } });
      await pause(1000, turn);
    }
  };

  test.each([
    ["cannot be reached", undefined],
    ["keeps dropping its stream", (turn) => turn.emit({ type: "text", text: "part" })],
  ])("a vendor that %s is left within 15 s, and comes last next time", async (_what, before) => {
    const gateway = testGateway({
      adapters: [fakeAdapter({ id: "a", script: retries(before) }), fakeAdapter({ id: "b" })],
    });
    const result = await after(15_000, gateway.run(go));
    expect(result).toMatchObject({ agent: "b", fallbacks: [{ failure: { kind: "unreachable" } }] });
    expect((await gateway.explain({ prefer: ["a"] })).agent).toBe("b");
  });

  test("a lone agent that would retry for ever is given three minutes", async () => {
    const running = testGateway({ adapters: [fakeAdapter({ script: retries() })] }).run(go);
    expect(await after(4 * MINUTE, running)).toMatchObject({
      failure: { kind: "unreachable" },
      durationMs: 3 * MINUTE,
    });
  });
});

test("time in which the process stands still is not counted", async () => {
  async function script(turn) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200);
    await pause(50, turn);
    return "done";
  }
  const gateway = testGateway({ adapters: [fakeAdapter({ script })], idleSeconds: 1 });
  expect((await gateway.run({ ...go, timeoutSeconds: 1 })).failure).toBeUndefined();
});

test("with every vendor out of reach, waitForQuota goes on when one returns, and uses up no limit", async () => {
  const adapters = ["a", "b"].map((id) => fakeAdapter({ id, script: fails("unreachable") }));
  const gateway = testGateway({ adapters, agents: { a: { limits: { requests: 1 } } } });
  gateway.on("waiting", () => (adapters[0].script = "back"));
  expect(await gateway.run({ ...go, waitForQuota: true })).toMatchObject({
    agent: "a",
    output: "back",
  });
});

test.each([fails("context"), fails("other", { status: 400 })])(
  "%j moves on, and holds nobody",
  async (script) => {
    const gateway = testGateway({
      adapters: [fakeAdapter({ id: "a", script }), fakeAdapter({ id: "b" })],
    });
    expect((await gateway.run(go)).agent).toBe("b");
    expect((await gateway.explain({ prefer: ["a"] })).agent).toBe("a");
  },
);

test("a turn's signal stays as it was after a success", async () => {
  const fake = fakeAdapter();
  await testGateway({ adapters: [fake] }).run(go);
  expect(fake.turns[0].signal.aborted).toBe(false);
});
