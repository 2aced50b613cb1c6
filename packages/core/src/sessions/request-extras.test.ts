import { join } from "node:path";

import { expect, test } from "vitest";

import { tempFolder, testGateway } from "../../fixtures/gateway.ts";
import { memoryJournal, sqliteJournal } from "../index.ts";
import { sessionSettingsSchema } from "../model/schemas/index.ts";
import { fakeAdapter } from "../testing/index.ts";

test("env reaches one run's agent and its verify command", async () => {
  const agent = fakeAdapter();
  const gateway = testGateway({ adapters: [agent], env: { GONE: "1" } });
  const verify = `node -e "process.exit(process.env.TENANT === 'acme' ? 0 : 1)"`;
  const env = { ...gateway.environment(), TENANT: "acme", GONE: undefined };
  expect(await gateway.run({ prompt: "Go", env, verify })).toMatchObject({ verified: true });
  await gateway.run({
    prompt: "Go",
    env: { TENANT: "kept" },
    isolation: { inheritEnvironment: false },
  });
  await gateway.run({ prompt: "Go" });
  expect(agent.turns.map(({ env: { TENANT, GONE } }) => [TENANT, GONE])).toEqual([
    ["acme", undefined],
    ["kept", undefined],
    [undefined, "1"],
  ]);
});

test("who pays is judged under the request's env", async () => {
  const billed = {
    ...fakeAdapter({ id: "billed" }),
    account: async ({ env }) => ({ billing: env.METER ? "api" : "subscription" }),
  };
  const gateway = testGateway({ adapters: [billed, fakeAdapter()] });
  expect((await gateway.explain()).agent).toBe("billed");
  expect((await gateway.run({ prompt: "Go", env: { METER: "1" } })).agent).toBe("fake");
});

test.each([
  [{ env: { HOME: "/elsewhere" } }, "gateway.with"],
  [{ env: { STITCHWORK_CEILING: "approve-all" } }, "gateway.with"],
  [{ env: { FAKE_KEY: "other" } }, "gateway.with"],
  [{ env: { PORT: 80 } }, "env.PORT"],
  [{ env: "A=b" }, "env"],
  [{ env: { "A=b": "" } }, "env"],
  [{ metadata: ["a"] }, "metadata"],
  [{ metadata: { long: "x".repeat(5000) } }, "metadata"],
])("bad input %# is refused", async (request, words) => {
  const gateway = testGateway({ adapters: [fakeAdapter({ loginEnv: () => ["FAKE_KEY"] })] });
  await expect(gateway.run({ prompt: "Go", ...request })).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringContaining(words),
  });
});

test("neither an agent nor a door's schema takes env", async () => {
  const gateway = testGateway({ adapters: [fakeAdapter()] });
  const { id } = await gateway.sessions.create();
  const env = { TENANT: "acme" };
  for (const view of [gateway.within(id), gateway.with({ callerIsAgent: true })]) {
    await expect(view.run({ prompt: "Go", env })).rejects.toMatchObject({ code: "UNAUTHORIZED" });
  }
  expect(sessionSettingsSchema.safeParse({ env }).success).toBe(false);
});

test.each([
  ["memory", memoryJournal],
  ["SQLite", () => sqliteJournal(join(tempFolder(), "journal.db"))],
])("metadata is on every event and result, in %s", async (_, journal) => {
  const gateway = testGateway({ adapters: [fakeAdapter()], journal: journal() });
  const session = await gateway.sessions.create({ metadata: { user: 1, job: 0 } });
  const turns = [
    [await gateway.start({ prompt: "Go", metadata: { job: 1 } }), { job: 1 }],
    [session.send({ prompt: "Go", metadata: { job: 2 } }), { user: 1, job: 2 }],
    [session.send("Go"), { user: 1, job: 0 }],
    [await gateway.start({ prompt: "Go" }), undefined],
  ];
  for (const [turn, expected] of turns) {
    expect((await turn.result).metadata).toEqual(expected);
    const events = await Array.fromAsync(turn);
    expect(events.length).toBeGreaterThan(5);
    expect(events.map(({ metadata }) => metadata)).toEqual(events.map(() => expected));
  }
});
