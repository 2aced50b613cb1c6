import { expect, test, vi } from "vitest";

import { fails, testGateway } from "../../fixtures/gateway.ts";
import { fakeAdapter } from "../testing/index.ts";

test("plugins nest round a turn and each attempt, and the work runs once", async () => {
  const log = [];
  const plugin = (name) => ({
    name,
    async aroundTurn({ input }, next) {
      log.push(`${name} ${input.prompt}`);
      await next();
      log.push(`${name} ${(await next()).agent}`);
    },
    async aroundAttempt({ number, agent }, next) {
      const { failure } = await next();
      log.push(`${name} ${number} ${agent} ${failure?.kind}`);
    },
  });
  const adapters = [fakeAdapter({ id: "a", script: fails("quota") }), fakeAdapter({ id: "b" })];
  await testGateway({ adapters, plugins: [plugin("out"), plugin("in")] }).run({ prompt: "Go" });
  expect(log.join(", ")).toBe(
    "out Go, in Go, in 1 a quota, out 1 a quota, in 2 b undefined, out 2 b undefined, in b, out b",
  );
});

const fault = () => Promise.reject(new Error("No tenant"));

for (const member of ["aroundTurn", "aroundAttempt"]) {
  function gatewayWith(around) {
    const agent = fakeAdapter();
    return {
      agent,
      gateway: testGateway({ adapters: [agent], plugins: [{ name: "audit", [member]: around }] }),
    };
  }

  test.each([
    [fault, "No tenant"],
    [async () => {}, "it did not call next()."],
  ])(`${member} can refuse, and nothing is spent: %#`, async (around, words) => {
    const { agent, gateway } = gatewayWith(around);
    expect((await gateway.run({ prompt: "Go" })).failure.message).toBe(
      `The plugin audit stopped the turn: ${words}`,
    );
    expect([agent.turns, (await gateway.quota())[0].usedRequests]).toEqual([[], 0]);
  });

  test(`a fault in ${member} after next() loses no work`, async () => {
    const { gateway } = gatewayWith((_, next) => next().then(fault));
    expect(await gateway.run({ prompt: "Go" })).toMatchObject({
      ok: true,
      output: "Go",
      warnings: ["The plugin audit failed: No tenant"],
    });
  });

  test(`a cancel does not wait for ${member}, whose late next() starts nothing`, async () => {
    const around = vi.fn(() => new Promise(() => {}));
    const { agent, gateway } = gatewayWith(around);
    const turn = await gateway.start({ prompt: "Go" });
    await vi.waitUntil(() => around.mock.calls.length > 0, 20_000);
    await turn.cancel();
    expect((await turn.result).failure.kind).toBe("cancelled");
    await expect(around.mock.calls[0][1]()).rejects.toThrow("stopped the turn");
    expect(agent.turns).toEqual([]);
  });
}

test("a factory that was not called is refused", () => {
  expect(() => testGateway({ adapters: [], plugins: [fault] })).toThrow("call it");
});
