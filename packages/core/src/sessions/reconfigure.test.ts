import { expect, test } from "vitest";

import { asks, testGateway } from "../../fixtures/gateway.ts";
import { fakeAdapter } from "../testing/index.ts";

const REMOVE = { kind: "execute", name: "shell", title: "rm a" } as const;

test("a new limit binds new runs, and sessions that are already open", async () => {
  const adapters = [fakeAdapter()];
  const gateway = testGateway({ adapters });
  const session = await gateway.sessions.create({ agent: "fake" });
  expect((await session.send("One").result).ok).toBe(true);

  gateway.reconfigure({ adapters, agents: { fake: { limits: { requests: 1 } } } });
  const results = [await session.send("Two").result, await gateway.run({ prompt: "Three" })];
  expect(results.map(({ ok }) => ok)).toEqual([false, false]);
  expect(adapters[0].turns).toHaveLength(1);
});

test("an open conversation is resumed under the new rules", async () => {
  const agent = fakeAdapter({ script: asks(REMOVE) });
  const gateway = testGateway({ adapters: [agent] });
  const session = await gateway.sessions.create({ agent: "fake", permissions: "approve-all" });
  expect((await session.send("One").result).denied).toEqual([]);

  gateway.reconfigure({ adapters: [agent], permissionPolicy: { autoDeny: ["Bash(rm:*)"] } });
  expect((await session.send("Two").result).denied).toMatchObject([{ title: "rm a" }]);
  expect(agent.turns.map(({ options }) => options.allowsAll)).toEqual([true, false]);
  expect([...agent.conversations.values()]).toEqual([["One", "Two"]]);
});

test("a conversation that cannot be resumed is kept", async () => {
  const agent = fakeAdapter({ resumable: false });
  const gateway = testGateway({ adapters: [agent] });
  const session = await gateway.sessions.create({ agent: "fake" });
  await session.send("One").result;
  gateway.reconfigure({ adapters: [agent] });
  await session.send("Two").result;
  expect([...agent.conversations.values()]).toEqual([["One", "Two"]]);
});

test("wrong options change nothing, and right ones leave the caller who it was", async () => {
  const adapters = [fakeAdapter()];
  const gateway = testGateway({ adapters, callerIsAgent: true, warnings: () => ["Mind."] });
  expect(() => gateway.reconfigure({ adapters, agents: { typo: {} } })).toThrow("typo");
  expect((await gateway.run({ prompt: "Go" })).warnings).toEqual(["Mind."]);

  gateway.reconfigure({ adapters, callerIsAgent: false, env: {} });
  expect(gateway.environment().HOME).toBe(gateway.cwd);
  expect((await gateway.with({}).validate()).byAgent).toBe(true);
});
