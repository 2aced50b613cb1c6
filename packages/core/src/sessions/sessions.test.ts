import { symlinkSync } from "node:fs";
import { join } from "node:path";

import { describe, expect, test, vi } from "vitest";

import { asks, fails, hangs, tempFolder, testGateway } from "../../fixtures/gateway.ts";
import { sessionInfoSchema, turnInfoSchema } from "../model/schemas/records.ts";
import { fakeAdapter } from "../testing/index.ts";

function setUp(fake = {}, options = {}) {
  const agent = fakeAdapter(fake);
  const gateway = testGateway({ adapters: [agent], ...options });
  return { agent, gateway, sessions: gateway.sessions };
}

const code = (code) => expect.objectContaining({ code });
const started = (agent, count) =>
  vi.waitFor(() => expect(agent.turns).toHaveLength(count), { interval: 2 });

describe("a session", () => {
  test("takes turns in order on one conversation, and each passes the ledger", async () => {
    const { agent, gateway, sessions } = setUp();
    const session = await sessions.create();
    const turns = ["One", "Two", "Three"].map((prompt) => session.send(prompt));
    expect(turns.map(({ info }) => turnInfoSchema.parse(info).queuePosition)).toEqual([1, 2, 3]);
    await turns[2].result;
    expect(agent.turns[2].history).toEqual(["One", "Two"]);
    expect((await gateway.quota())[0].usedRequests).toBe(3);
    expect(sessionInfoSchema.parse(session.info)).toMatchObject({ state: "idle", queueDepth: 0 });
    expect(session.turns().map(({ state }) => state)).toEqual(Array(3).fill("completed"));
  });

  test("can be steered while it works, and interrupted", async () => {
    const { agent, sessions } = setUp({ script: hangs });
    const session = await sessions.create();
    expect(await session.steer("Too early")).toBe(false);
    const [first, second] = [session.send("One"), session.send("Two")];
    await started(agent, 1);
    expect(await session.steer("Use tabs")).toBe(true);
    expect(agent.turns[0].steering).toEqual(["Use tabs"]);
    agent.script = "Next";
    await session.interrupt();
    expect([first.info.state, (await second.result).output]).toEqual(["cancelled", "Next"]);
  });

  test("is steered by a delivery only when that overtakes nothing, and has no key", async () => {
    const { agent, sessions } = setUp({ script: hangs });
    const session = await sessions.create();
    const first = await session.deliver("One");
    await started(agent, 1);
    const steered = await session.deliver("Use tabs");
    const keyed = await session.deliver({ prompt: "Two", idempotencyKey: "k" });
    const behind = await session.deliver("Three");

    const deliveries = [first, steered, keyed, behind].map(({ delivery }) => delivery);
    expect(deliveries).toEqual(["started", "steered", "queued", "queued"]);
    expect(steered.turn.id).toBe(first.turn.id);
    expect(agent.turns[0].steering).toEqual(["Use tabs"]);
  });

  test("gives the same turn for the same key, and refuses the key for anything else", async () => {
    const { agent, gateway, sessions } = setUp();
    const [session, other] = [await sessions.create(), await sessions.create()];
    const request = { prompt: "Go", idempotencyKey: "k" };
    await session.send(request).result;
    expect((await session.send(request).result).output).toBe("Go");
    expect(() => other.send(request)).toThrow(code("IDEMPOTENCY_CONFLICT"));
    expect(() => session.send({ ...request, prompt: "Stop" })).toThrow(
      code("IDEMPOTENCY_CONFLICT"),
    );

    const run = () => gateway.run({ prompt: "Once", idempotencyKey: "r" });
    const results = [...(await Promise.all([run(), run()])), await run()];
    expect(results.map(({ output }) => output)).toEqual(["Once", "Once", "Once"]);
    expect(agent.turns).toHaveLength(2);
  });

  test("on auto stays with its agent, then hands the whole conversation over", async () => {
    const [a, b] = [
      fakeAdapter({ id: "a", script: "Noted" }),
      fakeAdapter({ id: "b", script: "Hi" }),
    ];
    const session = await testGateway({ adapters: [a, b] }).sessions.create();
    await session.send("The word is plum").result;
    await session.send("The number is 7").result;
    a.script = fails("quota");
    await session.send("Say both").result;
    await session.send("Thanks").result;
    expect(a.turns).toHaveLength(3);
    expect(b.turns[0].text).toMatch(/plum.*Noted.*number is 7.*Say both/s);
    expect(b.turns[1].text).toBe("Thanks");
  });

  test("goes dormant when idle, and resumes on demand", async () => {
    const { agent, sessions } = setUp({}, { warm: { idleSeconds: 0.01 } });
    const session = await sessions.create();
    await session.send("One").result;
    await vi.waitFor(() => expect(session.info.state).toBe("dormant"));
    await session.send("Two").result;
    expect(agent.turns[1]).toMatchObject({
      history: ["One"],
      options: { resume: session.info.conversation.id },
    });
  });

  test.each([
    ["persistent", { failure: { kind: "conversation_lost" } }],
    ["oneshot", { output: expect.stringMatching(/One.*Two/s) }],
  ])("that is %s never starts a lost conversation afresh in silence", async (mode, expected) => {
    const { agent, sessions } = setUp({}, { warm: { max: 0 } });
    const session = await sessions.create({ mode });
    await session.send("One").result;
    agent.conversations.clear();
    expect(await session.send("Two").result).toMatchObject(expected);
  });

  test("stays usable when its agent goes away before the first turn", async () => {
    const { sessions } = setUp({}, { warm: { max: 0 } });
    expect((await (await sessions.create({ agent: "fake" })).send("One").result).ok).toBe(true);
  });

  test("keeps an agent that could not resume", async () => {
    const { agent, sessions } = setUp({ resumable: false }, { warm: { max: 0 } });
    const session = await sessions.create();
    await session.send("One").result;
    await session.send("Two").result;
    expect(agent.turns[1].history).toEqual(["One"]);
  });

  test("can leave the environment and the configured MCP servers behind", async () => {
    const options = {
      env: { SECRET: "1", KEY: "2" },
      mcpServers: [{ name: "docs", command: "docs" }],
    };
    const { agent, gateway } = setUp({ credentialEnv: ["KEY"] }, options);
    await gateway.run({ prompt: "Go" });
    await gateway.run({
      prompt: "Go",
      isolation: { inheritEnvironment: false, inheritMcpServers: false },
    });
    const seen = agent.turns.map(({ env, options }) => [
      env.SECRET,
      env.KEY,
      options.mcpServers.length,
    ]);
    expect(seen).toEqual([
      ["1", "2", 1],
      [undefined, "2", 0],
    ]);
  });

  test("forgets what was said when it is discarded", async () => {
    const { sessions } = setUp();
    const session = await sessions.create();
    await session.send("A secret").result;
    await session.destroy({ discard: true });
    expect(JSON.stringify(await sessions.events())).not.toContain("secret");
    expect(session.info.state).toBe("destroyed");
    expect(() => session.send("More")).toThrow(code("SESSION_NOT_FOUND"));
  });
});

describe("waiting and events", () => {
  test("waits for any or all, and a timeout cancels nothing", async () => {
    const { sessions } = setUp({
      script: (turn) => (turn.text === "Slow" ? turn.stopped : "Done"),
    });
    const [slow, quick] = [
      (await sessions.create()).send("Slow"),
      (await sessions.create()).send("Quick"),
    ];
    const ids = [slow.id, quick.id, quick.id];
    const any = await sessions.wait(ids);
    expect(any).toMatchObject({
      ready: [{ turn: { id: quick.id } }],
      pending: [slow.id],
      timedOut: false,
    });
    expect((await sessions.wait(ids, { mode: "all", timeoutMs: 10 })).timedOut).toBe(true);

    const [all, changed] = [sessions.wait(ids, { mode: "all" }), slow.changed(slow.info.revision)];
    await slow.cancel();
    expect([(await all).ready.length, (await changed).state]).toEqual([2, "cancelled"]);
  });

  test("pages and a watcher see the same events, once each", async () => {
    const { gateway, sessions } = setUp();
    const watched = Array.fromAsync(sessions.watch());
    const session = await sessions.create();
    for (const prompt of ["One", "Two"]) await session.send(prompt).result;

    const paged = [];
    for (let page = { cursor: 0, hasMore: true }; page.hasMore; paged.push(...page.events)) {
      page = await sessions.events({ after: page.cursor, limit: 3 });
    }
    expect((await sessions.events({ last: 2 })).events).toEqual(paged.slice(-2));
    await gateway.close();
    expect((await watched).slice(0, paged.length)).toEqual(paged);
    expect(paged.map(({ cursor }) => cursor)).toEqual(paged.map((_, index) => index + 1));
  });
});

describe("delegation", () => {
  test("a subagent sees only its own subtree", async () => {
    const { gateway, sessions } = setUp();
    const [left, right] = [await sessions.create(), await sessions.create()];
    const turn = right.send("Private");
    const mine = gateway.within(left.id);
    const heard = vi.fn();
    mine.on("text", heard);
    const child = await mine.sessions.create();
    await turn.result;

    expect(mine.sessions.list().map(({ id }) => id)).toEqual([left.id, child.id]);
    await (await mine.sessions.create()).destroy();
    expect(mine.sessions.list({ destroyed: false })).toEqual([left.info, child.info]);
    expect(() => mine.sessions.get(right.id)).toThrow(code("UNAUTHORIZED"));
    expect(() => mine.sessions.turn(turn.id)).toThrow(code("UNAUTHORIZED"));
    expect(() => mine.within(right.id)).toThrow(code("UNAUTHORIZED"));
    expect(() => mine.sessions.get(left.id).send("Loop")).toThrow(code("UNAUTHORIZED"));
    expect(JSON.stringify(await mine.sessions.events())).not.toContain(right.id);
    expect(heard).not.toHaveBeenCalled();
  });

  test("cancelling a turn cancels the turns that it started, and destroying can cascade", async () => {
    const { agent, gateway, sessions } = setUp({ script: hangs });
    const parent = await sessions.create();
    const child = await gateway.within(parent.id).sessions.create();
    const turn = parent.send("Delegate");
    await started(agent, 1);
    const below = [child.send("Running"), child.send("Queued")];
    await turn.cancel();
    for (const { result } of below) expect((await result).failure.kind).toBe("cancelled");

    await expect(parent.destroy()).rejects.toEqual(code("SESSION_HAS_SUBAGENTS"));
    await parent.destroy({ cascade: true });
    expect(child.info.state).toBe("destroyed");
  });

  test("eight parents that wait for children do not deadlock", async () => {
    const { agent, gateway, sessions } = setUp();
    agent.script = async ({ text }) => {
      if (text === "Child") return "From below";
      await vi.waitFor(() => expect(agent.turns.length).toBeGreaterThanOrEqual(8));
      return (await gateway.within(text).run({ prompt: "Child" })).output;
    };
    const parents = await Promise.all(Array.from({ length: 10 }, () => sessions.create()));
    const results = await Promise.all(parents.map((parent) => parent.send(parent.id).result));
    expect(results.map(({ output }) => output)).toEqual(Array(10).fill("From below"));
  });

  test("has limits on depth, subagents and queued turns", async () => {
    const limits = { maxDepth: 2, maxSubagents: 2, maxQueuedTurns: 1 };
    const { gateway, sessions } = setUp({ script: hangs }, { limits });
    const parent = gateway.within((await sessions.create()).id);
    const created = await Promise.allSettled(
      [1, 2, 3].map(() => parent.sessions.create({ agent: "fake" })),
    );
    const [{ value: child }, , { reason }] = created;
    expect(reason).toEqual(code("SESSION_LIMIT_REACHED"));
    await expect(parent.within(child.id).sessions.create()).rejects.toEqual(
      code("DELEGATION_DEPTH_EXCEEDED"),
    );
    child.send("One");
    expect(() => [child.send("Two"), child.send("Three")]).toThrow(code("TURN_QUEUE_FULL"));
  });

  test("creations that fail use up no limit, and each gives its cause", async () => {
    const onOpen = vi.fn(() => Promise.reject(new Error("bad flag")));
    const { sessions } = setUp({ onOpen }, { callerIsAgent: true });
    for (let count = 0; count < 17; count++) {
      await expect(sessions.create({ agent: "fake" })).rejects.toThrow("bad flag");
    }
    expect(sessions.list()).toEqual([]);
    onOpen.mockResolvedValue(undefined);
    expect((await sessions.create({ agent: "fake" })).info.state).toBe("idle");
  });

  test("a budget binds the whole tree, and stops a turn before its next model request", async () => {
    const script = (turn) => {
      turn.emit({ type: "usage", inputTokens: 50, outputTokens: 10 });
      turn.emit({
        type: "tool",
        id: "1",
        status: "completed",
        kind: "read",
        name: "Read",
        title: "Read",
      });
      return "Done";
    };
    const { gateway, sessions } = setUp({ script });
    const parent = await sessions.create({ budget: 100 });
    expect((await parent.send("One").result).ok).toBe(true);
    expect((await gateway.within(parent.id).run({ prompt: "Two" })).failure.kind).toBe("budget");
    expect(await parent.send("Three").result).toMatchObject({
      refused: true,
      failure: { kind: "budget" },
    });
    expect(parent.info.usedTokens).toBe(120);
  });

  test("each agent gets its own connection, which needs no approval and dies with it", async () => {
    const revoke = vi.fn();
    const delegation = ({ id }) => ({
      mcpServer: { type: "http", name: "team", url: "http://127.0.0.1/mcp" },
      env: { TOKEN: id },
      revoke,
    });
    const { agent, sessions } = setUp(
      { script: asks({ kind: "other", mcpServer: "team" }) },
      { delegation },
    );
    const session = await sessions.create();
    expect((await session.send("Go").result).output).toBe("allowed");
    expect([agent.turns[0].env.TOKEN, revoke.mock.calls]).toEqual([session.id, []]);
    await session.destroy();
    await vi.waitFor(() => expect(revoke).toHaveBeenCalledOnce());
  });
});

describe("callers", () => {
  test("share one tree, but each one's agents get its own environment", async () => {
    const { agent, gateway } = setUp({}, { env: { PROJECT: "host" } });
    const [a, b] = ["a", "b"].map((PROJECT) =>
      gateway.connect({ adapters: [agent], env: { PROJECT } }),
    );
    const session = await a.sessions.create();
    await b.sessions.get(session.id).send("Go").result;
    await b.run({ prompt: "Go" });
    await a.within(session.id).run({ prompt: "Go" });
    expect(agent.turns.map(({ env }) => env.PROJECT)).toEqual(["a", "b", "a"]);
  });

  test("are bound by their roots, links resolved", async () => {
    const { agent, gateway } = setUp();
    const roots = [tempFolder(), tempFolder()];
    symlinkSync(gateway.cwd, join(roots[0], "link"));
    const [one, several] = [roots.slice(0, 1), roots].map((roots) =>
      gateway.connect({ adapters: [agent], env: {}, roots }),
    );
    expect((await one.sessions.create()).info.settings.cwd).toBe(roots[0]);
    await expect(one.sessions.create({ cwd: "link" })).rejects.toEqual(code("UNAUTHORIZED"));
    await expect(several.sessions.create()).rejects.toThrow("Give a cwd");
    expect((await several.sessions.create({ cwd: roots[1] })).info.settings.cwd).toBe(roots[1]);
  });
});
