import { globSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { describe, expect, test, vi } from "vitest";

import { fails, hangs, tempFolder, testGateway } from "../../fixtures/gateway.ts";
import { sqliteJournal } from "../journal/sqlite-journal.ts";
import { fakeAdapter } from "../testing/fake-adapter.ts";

const PNG = Buffer.from("89504e470d0a1a0a00", "hex");

/** Two agents, and gateways that share one journal as processes would. */
function workspace() {
  const [cwd, state] = [tempFolder(), tempFolder()];
  const [one, two] = [fakeAdapter({ id: "one" }), fakeAdapter({ id: "two" })];
  const open = (more = {}, journalOptions = { shared: true }) =>
    testGateway({
      adapters: [one, two],
      cwd,
      journal: sqliteJournal(join(state, "journal.db"), journalOptions),
      ...more,
    });
  return { cwd, state, one, two, open };
}

describe("a follow-up", () => {
  test("resumes the vendor's conversation, from another gateway and by a prefix", async () => {
    const { one, open } = workspace();
    const first = open();
    const { sessionId } = await first.run({
      prompt: "Add a cart",
      agent: "one",
      model: "big",
      effort: "high",
    });
    await first.close();

    const second = open();
    const result = await second.run({
      prompt: "Now empty ones",
      resume: sessionId.slice(0, 6).toUpperCase(),
    });
    expect(result).toMatchObject({ ok: true, sessionId, agent: "one" });
    expect(one.turns[1]).toMatchObject({
      text: "Now empty ones",
      history: ["Add a cart"],
      options: { model: "big", effort: "high" },
    });
    expect(second.history.list()).toMatchObject([
      { id: sessionId, firstLine: "Add a cart", agents: ["one"], outcome: "ok" },
    ]);
  });

  test.each([
    ["another agent is named", { agent: "two" }, () => {}],
    ["another is preferred", { prefer: ["two"] }, () => {}],
    ["the vendor has lost it", {}, (one) => one.conversations.clear()],
    ["the folder differs", { cwd: "/" }, () => {}],
  ])("hands over when %s", async (_, more, act) => {
    const { one, open } = workspace();
    const gateway = open();
    const { sessionId } = await gateway.run({ prompt: "Add a cart", agent: "one" });
    act(one);
    const { output, agent } = await gateway.run({ prompt: "Go on", resume: sessionId, ...more });
    expect(output).toMatch(/<user>\nAdd a cart\n[^]*<task>\nGo on/);
    expect(agent).toBe(more.agent ?? more.prefer?.[0] ?? "one");
  });

  test("with no journal, the vendor records nothing and gets a handover", async () => {
    const agent = fakeAdapter();
    const gateway = testGateway({ adapters: [agent] });
    const { id } = await gateway.run({ prompt: "Add a cart" });
    expect((await gateway.run({ prompt: "Go on", resume: id })).output).toContain("Add a cart");
    expect(agent.turns.map(({ options }) => options.persist)).toEqual([false, false]);
  });

  test("keeps the denials, and none of the permissions", async () => {
    const { open } = workspace();
    const gateway = open();
    const { sessionId } = await gateway.run({
      prompt: "Go",
      permissions: "approve-all",
      allow: ["ls"],
      deny: ["git push"],
      verify: "true",
    });
    await gateway.run({ prompt: "On", resume: sessionId });
    const { permissions, allow, deny, verify } = gateway.sessions.get(sessionId).info.settings;
    expect({ permissions, allow, deny, verify }).toEqual({
      permissions: "approve-reads",
      deny: ["git push"],
    });
  });

  test("repeats a prompt that the agent never took", async () => {
    const { one, open } = workspace();
    const gateway = open();
    const { sessionId: resume } = await gateway.run({ prompt: "First", agent: "one" });
    one.script = fails("other");
    await gateway.run({ prompt: "Second", resume });
    one.script = "Done";
    await gateway.run({ prompt: "Try again", resume });
    await gateway.run({ prompt: "Thanks", resume });
    expect(one.turns.slice(-2).map(({ text }) => text)).toEqual([
      expect.stringMatching(/Second\n\nTry again$/),
      "Thanks",
    ]);
  });

  test("of a session leaves that session as it is", async () => {
    const gateway = workspace().open();
    const session = await gateway.sessions.create();
    await session.send("Add a cart").result;
    const result = await gateway.run({ prompt: "Go on", resume: session.id });
    expect(result.output).toContain("Add a cart");
    expect(result.sessionId).not.toBe(session.id);
    expect(session.turns()).toHaveLength(1);
  });

  test("by an agent needs the whole id, and an agent can neither undo nor delete", async () => {
    const gateway = workspace().open();
    const { sessionId } = await gateway.run({ prompt: "Secret" });
    const agent = gateway.connect({ adapters: [fakeAdapter()], callerIsAgent: true });
    await expect(agent.run({ prompt: "Go", resume: sessionId.slice(0, 8) })).rejects.toMatchObject({
      code: "SESSION_NOT_FOUND",
    });
    await expect(agent.history.delete(sessionId)).rejects.toMatchObject({ code: "UNAUTHORIZED" });
    await expect(agent.history.undo()).rejects.toMatchObject({ code: "UNAUTHORIZED" });
    await agent.run({ prompt: "Mine" });
    expect(gateway.history.list({ byAgent: false })).toMatchObject([{ id: sessionId }]);
  });
});

describe("gateways that share a journal", () => {
  test("write beside its keeper, and no two events get one cursor", async () => {
    const { open } = workspace();
    const gateways = [open({}, {}), open(), open()];
    const results = await Promise.all(
      gateways.flatMap((gateway, index) =>
        [1, 2, 3].map((run) => gateway.run({ prompt: `${index}.${run}` })),
      ),
    );
    const pages = await Promise.all(
      results.map(({ sessionId }) => gateways[0].sessions.events({ sessionId })),
    );
    const cursors = pages.flatMap(({ events }) => events.map(({ cursor }) => cursor));
    expect(new Set(cursors).size).toBe(cursors.length);
    expect(pages.map(({ events }) => events.at(-1).result.output)).toEqual(
      results.map(({ output }) => output),
    );
    expect(gateways[1].history.list()).toHaveLength(9);
  });

  test("leave each other's runs alone, and can wait for them", async () => {
    const { one, open } = workspace();
    one.script = hangs;
    const turn = await open().start({ prompt: "Work", agent: "one" });
    await vi.waitFor(() => expect(one.turns).toHaveLength(1));
    const { sessionId } = turn.info;

    for (const other of [open(), open({}, {})]) {
      expect(other.history.list({ running: true })).toMatchObject([
        { id: sessionId, outcome: "running" },
      ]);
      await expect(other.run({ prompt: "Also", resume: sessionId })).rejects.toMatchObject({
        code: "SESSION_BUSY",
      });
      await expect(other.history.delete(sessionId)).rejects.toMatchObject({ code: "SESSION_BUSY" });
    }
    const seen = open().sessions.turn(turn.id).result;
    await turn.cancel();
    expect((await seen).failure.kind).toBe("cancelled");
  });

  test("leave a stopped keeper's sessions to the next keeper", async () => {
    const { open } = workspace();
    const keeper = open({}, {});
    const { id } = await keeper.sessions.create();
    await keeper.close();
    open().history.list();
    expect((await open({}, {}).sessions.get(id).send("Back").result).ok).toBe(true);
  });
});

test("a deleted conversation leaves no text on disk, and no record with the vendor", async () => {
  const { state, one, two, open } = workspace();
  const gateway = open();
  await gateway.run({ prompt: "Keep this", agent: "two" });
  const { sessionId } = await gateway.run({
    prompt: `aardvark ${"x".repeat(50_000)}`,
    name: "aardvark",
    agent: "one",
  });
  await gateway.run({ prompt: "More aardvark", resume: sessionId, agent: "two" });
  const holders = () =>
    globSync("**", { cwd: state }).filter(
      (name) =>
        statSync(join(state, name)).isFile() &&
        !name.endsWith(".lock") &&
        readFileSync(join(state, name)).includes("aardvark"),
    );
  expect(holders()).not.toEqual([]);

  expect(await gateway.history.delete(sessionId.slice(0, 8))).toEqual({
    id: sessionId,
    warnings: [],
  });
  expect(holders()).toEqual([]);
  expect([one.conversations.size, two.conversations.size]).toEqual([0, 1]);
  expect(gateway.history.list()).toMatchObject([{ firstLine: "Keep this" }]);
});

test("an image is a path or bytes, and its type is read from its content", async () => {
  const agent = fakeAdapter();
  const gateway = testGateway({ adapters: [agent] });
  writeFileSync(join(gateway.cwd, "shot.JPG"), PNG);
  await gateway.run({
    prompt: "Look",
    attachments: ["shot.JPG", { path: "shot.JPG" }, PNG, { data: PNG }],
  });
  expect(agent.turns[0].attachments).toMatchObject(
    Array(4).fill({ mediaType: "image/png", data: PNG.toString("base64") }),
  );
  await expect(gateway.run({ prompt: "Look", attachments: ["gone.png"] })).rejects.toThrow(
    /gone.png cannot be attached: there is no such file/,
  );
  await expect(gateway.run({ prompt: "Look", attachments: [Buffer.from("text")] })).rejects.toThrow(
    /not a PNG/,
  );
  const asAgent = gateway.connect({ adapters: [agent], cwd: gateway.cwd, callerIsAgent: true });
  await expect(asAgent.run({ prompt: "Look", attachments: ["shot.JPG"] })).rejects.toMatchObject({
    code: "UNAUTHORIZED",
  });
});

test("one model's name is for the preferred agent alone", async () => {
  const { one, two, open } = workspace();
  two.script = fails("quota");
  await open().run({ prompt: "Go", model: "big", prefer: ["two"] });
  expect([two.turns[0].options.model, one.turns[0].options.model]).toEqual(["big", undefined]);
});
