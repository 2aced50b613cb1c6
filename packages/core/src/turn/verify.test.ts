import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test, vi } from "vitest";

import { fails, testGateway } from "../../fixtures/gateway.ts";
import { fakeAdapter } from "../testing/fake-adapter.ts";

const CHECK = "test -f fixed || { seq 5000; echo 'cart is wrong' >&2; exit 3; }";

function setUp(options = {}) {
  const [one, two] = [
    fakeAdapter({ id: "one", script: "Done" }),
    fakeAdapter({ id: "two", script: "Done" }),
  ];
  const gateway = testGateway({ adapters: [one, two], ...options });
  const fix = () => (writeFileSync(join(gateway.cwd, "fixed"), ""), "Fixed");
  const run = (more) => gateway.run({ prompt: "Fix it", verify: CHECK, prefer: ["one"], ...more });
  return { one, two, gateway, fix, run };
}

test("the agent gets the end of a failing check's output, and tries again", async () => {
  const { one, fix, run } = setUp();
  one.script = ({ history }) => (history.length === 0 ? "Done" : fix());
  expect(await run()).toMatchObject({
    ok: true,
    verified: true,
    output: "Fixed",
    attempts: [{}, {}],
    fallbacks: [],
  });
  expect(one.turns[0].text).toContain(CHECK);
  expect(one.turns[1].text).toMatch(/exit code 3[^]*> 5000\n> cart is wrong$/);
  expect(one.turns[1].text.length).toBeLessThan(13_000);
});

test("under auto, the last try goes to another agent, with a handover", async () => {
  const { one, two, fix, run } = setUp();
  two.script = fix;
  expect(await run()).toMatchObject({
    verified: true,
    agent: "two",
    fallbacks: [{ agent: "one", reason: "verify_failed" }],
  });
  expect(one.turns).toHaveLength(2);
  expect(two.turns[0].text).toMatch(/<task>\nFix it[^]*cart is wrong/);
});

test("if that agent is spent, the last try comes back", async () => {
  const { one, two, run } = setUp();
  two.script = fails("quota");
  expect((await run()).failure.kind).toBe("verify_failed");
  expect(one.turns).toHaveLength(3);
});

test.each([
  [{ agent: "one" }, 3],
  [{ retries: 0 }, 1],
])("with %o, a check that never passes fails the run after %i tries", async (more, tries) => {
  const { one, two, run } = setUp();
  expect(await run(more)).toMatchObject({
    ok: false,
    verified: false,
    failure: { kind: "verify_failed", message: expect.stringMatching(/cart is wrong$/) },
  });
  expect([one.turns.length, two.turns.length]).toEqual([tries, 0]);
});

test("a turn that fails by itself is not checked, and one with no check says nothing", async () => {
  const { one, gateway, run } = setUp();
  expect(await run({ verify: undefined })).not.toHaveProperty("verified");
  one.script = fails("other");
  expect(await run({ verify: "touch ran" })).toMatchObject({
    verified: false,
    failure: { kind: "other" },
  });
  expect(existsSync(join(gateway.cwd, "ran"))).toBe(false);
});

test.each([
  ["is silent", { idleSeconds: 0.3 }, {}, "sleep 60 & echo $! > pid; wait", /no output/],
  ["never ends", {}, { timeoutSeconds: 0.5 }, "sleep 60 & echo $! > pid; yes", /the timeout/],
  ["is cancelled", {}, { stops: true }, "sleep 60 & echo $! > pid; wait", /cancelled/],
])(
  "a check that %s is ended, with all that it started",
  async (_, settings, { stops, ...more }, verify, reason) => {
    const { gateway, run } = setUp(settings);
    const stopper = new AbortController();
    const running = run({ verify, retries: 0, signal: stopper.signal, ...more });
    const pid = await vi.waitUntil(
      () =>
        existsSync(join(gateway.cwd, "pid")) &&
        readFileSync(join(gateway.cwd, "pid"), "utf8").trim(),
      { timeout: 10_000 },
    );
    if (stops) stopper.abort();
    expect((await running).failure.message).toMatch(reason);
    expect(existsSync(`/proc/${pid}`) ? readFileSync(`/proc/${pid}/cmdline`, "utf8") : "").toBe("");
  },
);

test.each([
  [{}, false],
  [{ permissionPolicy: { autoApprove: ["touch ran"] } }, true],
  [{ maxPermissions: "approve-all" }, true],
])("a caller that is an agent, under %o, may run a check: %s", async (settings, isAllowed) => {
  const { one, gateway, run } = setUp({ callerIsAgent: true, ...settings });
  const result = await run({ verify: "touch ran", allow: ["touch *"] });
  expect([result.ok, existsSync(join(gateway.cwd, "ran")), one.turns.length > 0]).toEqual(
    Array(3).fill(isAllowed),
  );
  expect(result.failure?.kind).toBe(isAllowed ? undefined : "permission");
});
