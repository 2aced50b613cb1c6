import { describe, expect, test, vi } from "vitest";

import { fails, testGateway } from "../../fixtures/gateway.ts";
import { Ledger } from "../index.ts";
import { fakeAdapter } from "../testing/index.ts";

const env = { HOME: "/one-user" };
const soon = () => Date.now() + 3_600_000;
const reading = (usedFraction, more = {}) => ({
  windows: [{ name: "5-hour", usedFraction, resetsAt: soon(), ...more }],
  overage: true,
});
const go = { prompt: "Go" };

describe("beside a spent plan, auto", () => {
  const beside = (other, settings = {}) => {
    const adapters = [
      fakeAdapter({ id: "plan", script: fails("quota") }),
      fakeAdapter({ id: "other", ...other }),
    ];
    return testGateway({ adapters, agents: { other: settings } });
  };

  test.each([
    [{ billing: "unknown" }, {}, false],
    [{ billing: "unknown" }, { enabled: true }, true],
    [{ billing: "unknown", autoDetected: false }, {}, true],
    [{ billing: "unknown" }, { allowMetered: true }, true],
    [{ billing: "api" }, { enabled: true }, false],
    [{ billing: "api" }, { limits: { requests: 5 } }, true],
    [{ billing: "api" }, { limits: { requests: 5 }, allowMetered: false }, false],
    [{ billing: "overage" }, { limits: { requests: 5 } }, false],
  ])("takes %j with %j: %s", async (other, settings, isUsed) => {
    expect((await beside(other, settings).run({ ...go, prefer: ["plan"] })).ok).toBe(isUsed);
  });

  test("says which setting lets an agent in, and so does the doctor", async () => {
    const gateway = beside({ billing: "unknown" });
    const step = expect.stringContaining("agents.other.allowMetered");
    expect((await gateway.explain()).verdicts[1]).toEqual({
      agent: "other",
      eligible: false,
      reason: step,
    });
    expect(await gateway.diagnose()).toMatchObject([{ leftOut: undefined }, { leftOut: step }]);
  });
});

test("a key serves a user who never had a plan, but not one whose plan has lapsed", async () => {
  const ledger = new Ledger();
  const user = (plan) =>
    testGateway({
      env,
      ledger,
      adapters: [fakeAdapter({ id: "plan", ...plan }), fakeAdapter({ id: "key", billing: "api" })],
    });
  const loggedOut = { billing: "unknown", loggedIn: false };
  expect((await user(loggedOut).run(go)).agent).toBe("key");
  await user({}).explain();
  expect((await user(loggedOut).run(go)).refused).toBe(true);
  expect((await user({ billing: "api" }).run(go)).refused).toBe(true);
});

test("a seat that its vendor bills by use is found out before any request", async () => {
  const seat = fakeAdapter({
    id: "seat",
    readQuota: async () => ({ windows: [], billing: "api" }),
  });
  const gateway = testGateway({ adapters: [seat, fakeAdapter({ id: "plan" })] });
  expect((await gateway.run(go)).agent).toBe("plan");
  expect((await gateway.run({ ...go, agent: "seat" })).billing).toBe("api");
});

test("an agent that turns out to be billed as it starts is left before its request", async () => {
  const script = (turn) => {
    turn.emit({ type: "billing", billing: "api" });
    return turn.signal.aborted ? undefined : "paid";
  };
  const gateway = testGateway({
    adapters: [fakeAdapter({ id: "a", script }), fakeAdapter({ id: "b" })],
  });
  expect(await gateway.run(go)).toMatchObject({ agent: "b", fallbacks: [{ agent: "a" }] });
});

test.each([undefined, "big"])(
  "overage that no window explains is paid once, on model %s",
  async (model) => {
    const script = (turn) => {
      turn.emit({ type: "billing", billing: "overage" });
      return "paid";
    };
    const gateway = testGateway({
      adapters: [fakeAdapter({ script })],
      agents: { fake: { model } },
    });
    expect([(await gateway.run(go)).billing, (await gateway.run(go)).refused]).toEqual([
      "overage",
      true,
    ]);
  },
);

test("a model's spent window keeps auto from the default model, unless that is another", async () => {
  const script = (turn) => {
    turn.emit({ type: "model", model: "small-1" });
    return "done";
  };
  const gateway = testGateway({
    adapters: [fakeAdapter({ script, readQuota: async () => reading(1, { model: "big" }) })],
  });
  expect((await gateway.run(go)).refused).toBe(true);
  await gateway.run({ ...go, agent: "fake" });
  expect((await gateway.run(go)).ok).toBe(true);
});

describe("of eight runs at once on a plan with overage", () => {
  async function runEight(used, usedAfter) {
    const seen = { running: 0, most: 0 };
    const fake = fakeAdapter({
      readQuota: async () => reading(used),
      async script(turn) {
        seen.most = Math.max(seen.most, ++seen.running);
        await new Promise((resolve) => setTimeout(resolve, 20));
        seen.running--;
        turn.emit({ type: "quota", ...reading(usedAfter) });
        return "done";
      },
    });
    const ledger = new Ledger();
    const gateways = [1, 2].map(() => testGateway({ adapters: [fake], ledger, env }));
    const results = await Promise.all(
      gateways.flatMap((each) => [1, 2, 3, 4].map(() => each.run(go))),
    );
    return { most: seen.most, done: results.filter(({ ok }) => ok).length };
  }

  test("one finds the end", async () =>
    expect(await runEight(0.98, 1)).toEqual({ most: 1, done: 1 }));
  test("near it, all take their turn", async () =>
    expect(await runEight(0.98, 0.99)).toEqual({ most: 1, done: 8 }));
  test("far from it, none waits", async () =>
    expect(await runEight(0.2, 0.3)).toEqual({ most: 8, done: 8 }));
});

describe("holds", () => {
  test("follow the login, there and back", async () => {
    const loginId = vi.fn(() => "work");
    const fake = fakeAdapter({ loginId, script: fails("quota") });
    const gateway = testGateway({ adapters: [fake] });
    await gateway.run(go);
    fake.script = "done";
    loginId.mockReturnValue("home");
    expect((await gateway.run(go)).ok).toBe(true);
    loginId.mockReturnValue("work");
    expect((await gateway.run(go)).refused).toBe(true);
  });

  test("that name no login pass to the first that comes, and to no other", async () => {
    const ledger = new Ledger();
    await ledger.hold({ agent: "a" }, { kind: "quota", until: soon() });
    await ledger.notePlan({ agent: "a", login: "first" });
    const snapshots = await ledger.snapshots(
      ["first", "second", undefined].map((login) => ({ agent: "a", login })),
    );
    expect(snapshots.map(({ hold }) => hold?.kind)).toEqual(["quota", undefined, "quota"]);
  });
});

test("an isolated agent is checked under the variables that it starts with", async () => {
  const account = vi.fn(async () => ({ billing: "subscription" }));
  const fake = { ...fakeAdapter({ loginEnv: () => ["FAKE_HOME"] }), account };
  const gateway = testGateway({
    adapters: [fake],
    env: { FAKE_HOME: "/work", USER: "me", SECRET: "x" },
  });
  await gateway.run({ ...go, isolation: { inheritEnvironment: false } });
  for (const { env: seen } of [account.mock.calls[0][0], fake.turns[0]]) {
    expect([seen.FAKE_HOME, seen.USER, seen.SECRET]).toEqual(["/work", "me", undefined]);
  }
});

test("a ledger's own window is the one that is reported, and another is refused", () => {
  const options = { adapters: [], ledger: new Ledger({ windowMinutes: 60 }) };
  expect(testGateway(options).settings.windowMinutes).toBe(60);
  expect(() => testGateway({ ...options, windowMinutes: 5 })).toThrow("Give it to the Ledger");
});
