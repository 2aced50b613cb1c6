import { join } from "node:path";

import { describe, expect, test, vi } from "vitest";

import { fails, hangs, testGateway } from "../fixtures/gateway.ts";
import { createGateway, memoryStore } from "./index.ts";
import { eventBodySchema } from "./model/schemas/events.ts";
import { runResultSchema } from "./model/schemas/result.ts";
import { fakeAdapter } from "./testing/index.ts";

const tool = (id, status) =>
  ({ type: "tool", id, status, kind: "read", name: "Read", title: id }) as const;

describe("a run", () => {
  test("gives the final answer, without narration or abandoned text", async () => {
    const agent = fakeAdapter({
      script: (turn) => {
        turn.emit({ type: "text", text: "Let me look." });
        turn.emit(tool("1", "running"));
        turn.emit({ ...tool("1", "completed"), output: "429 rate limit exceeded" });
        turn.emit({ type: "text", text: "The ans" });
        turn.emit({ type: "text_reset" });
        turn.emit({ type: "text", text: "It says 429, " });
        turn.emit({ type: "text", text: "usage limit reached." });
        turn.emit({ type: "usage", inputTokens: 10, cachedTokens: 5, outputTokens: 20 });
      },
    });
    const result = await testGateway({ adapters: [agent] }).run({ prompt: "Go" });
    expect(runResultSchema.parse(result)).toMatchObject({
      agent: "fake",
      ok: true,
      output: "It says 429, usage limit reached.",
      usage: { inputTokens: 10, cachedTokens: 5, totalTokens: 30, estimated: false },
      exitCode: 0,
      routedBy: "auto",
      billing: "subscription",
    });
  });

  test("estimates tokens from characters when the agent reports none", async () => {
    const gateway = testGateway({ adapters: [fakeAdapter({ script: "123456789" })] });
    const { usage } = await gateway.run({ prompt: "12345" });
    expect(usage).toMatchObject({ inputTokens: 2, outputTokens: 3, estimated: true });
  });

  test("that ends with nothing at all is no success", async () => {
    const gateway = testGateway({ adapters: [fakeAdapter({ script: () => {} })] });
    expect((await gateway.run({ prompt: "Go" })).failure.kind).toBe("other");
  });

  test("keeps the end of an answer that is too long", async () => {
    const chunk = "x".repeat(2 ** 20);
    const script = (turn) => {
      for (let count = 0; count < 100; count++) turn.emit({ type: "text", text: chunk });
      return "the end";
    };
    const result = await testGateway({ adapters: [fakeAdapter({ script })] }).run({ prompt: "Go" });
    expect([result.output.length, result.output.slice(-7)]).toEqual([2 ** 26, "the end"]);
    expect(result.warnings).toHaveLength(1);
  });

  test("streams events that fit their schema, and is in no list", async () => {
    const gateway = testGateway({ adapters: [fakeAdapter()] });
    const events = await Array.fromAsync(gateway.stream({ prompt: "Go" }));
    const types = events.map((event) => eventBodySchema.parse(event).type);
    expect(types).toEqual([
      "queued",
      "started",
      "attempt",
      "text_start",
      "text",
      "text_end",
      "attempt_ended",
      "result",
    ]);
    expect(gateway.sessions.list()).toEqual([]);
    expect((await gateway.sessions.events()).events).toEqual([]);
  });

  test("is cancelled by leaving its stream", async () => {
    const agent = fakeAdapter({
      script: (turn) => {
        turn.emit({ type: "text", text: "Working" });
        return turn.stopped;
      },
    });
    for await (const event of testGateway({ adapters: [agent] }).stream({ prompt: "Go" })) {
      if (event.type === "text") break;
    }
    expect(agent.turns[0].signal.reason.kind).toBe("cancelled");
  });

  test("whose signal has already aborted starts no agent", async () => {
    const agent = fakeAdapter();
    const result = await testGateway({ adapters: [agent] }).run({
      prompt: "Go",
      signal: AbortSignal.abort(),
    });
    expect([result.failure.kind, result.refused, agent.turns]).toEqual([
      "cancelled",
      undefined,
      [],
    ]);
  });

  test("can be collected later when it was started", async () => {
    const gateway = testGateway({ adapters: [fakeAdapter()] });
    const { id, result } = await gateway.start({ prompt: "Go" });
    expect(await gateway.sessions.turn(id).result).toEqual(await result);
    await new Promise(setImmediate);
    expect((await Array.fromAsync(gateway.sessions.turn(id))).at(-1).type).toBe("result");
  });

  test("survives a listener that throws", async () => {
    const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    const gateway = testGateway({ adapters: [fakeAdapter()] });
    gateway.on("text", () => JSON.parse("{"));
    expect((await gateway.run({ prompt: "Go" })).ok).toBe(true);
    expect(warn).toHaveBeenCalledOnce();
    warn.mockRestore();
  });

  test("takes its prompt, agents and timeout from a skill", async () => {
    const agent = fakeAdapter();
    await testGateway({ adapters: [agent] }).run({ skill: "explain", input: "ledger.ts" });
    expect(agent.turns[0].text).toMatch(/explain.*ledger\.ts/is);
  });
});

describe("time limits", () => {
  test("the timeout stops the agent", async () => {
    const gateway = testGateway({
      adapters: [fakeAdapter({ script: hangs }), fakeAdapter({ id: "b" })],
    });
    const result = await gateway.run({ prompt: "Go", timeoutSeconds: 0.05 });
    expect(result).toMatchObject({ agent: "fake", failure: { kind: "timeout" }, fallbacks: [] });
  });

  test("waiting for a person counts towards neither limit", async () => {
    const script = async (turn) => {
      await turn.requestPermission({ kind: "execute", name: "sh", title: "make" });
      return "done";
    };
    const gateway = testGateway({ adapters: [fakeAdapter({ script })], idleSeconds: 0.3 });
    const onPermission = () => new Promise((resolve) => setTimeout(resolve, 700, true));
    expect((await gateway.run({ prompt: "Go", timeoutSeconds: 0.5, onPermission })).ok).toBe(true);
  });

  test("silence ends a turn, but not while a tool runs", async () => {
    let toolFinished = false;
    const script = async (turn) => {
      turn.emit(tool("1", "running"));
      await new Promise((resolve) => setTimeout(resolve, 300));
      toolFinished = !turn.signal.aborted;
      turn.emit(tool("1", "completed"));
      return turn.stopped;
    };
    const gateway = testGateway({ adapters: [fakeAdapter({ script })], idleSeconds: 0.1 });
    expect((await gateway.run({ prompt: "Go" })).failure.message).toContain("silent");
    expect(toolFinished).toBe(true);
  });
});

describe("settings that an agent cannot honour", () => {
  const basic = () =>
    fakeAdapter({ id: "basic", capabilities: { permissions: ["approve-reads"] } });

  test("become warnings", async () => {
    const agent = basic();
    const { warnings } = await testGateway({ adapters: [agent] }).run({
      agent: "basic",
      prompt: "Go",
      model: "large",
      systemPrompt: "Be brief",
      attachments: [{ mediaType: "image/png", data: "AAAA" }],
      mcpServers: [{ name: "docs", command: "docs" }],
    });
    expect(warnings).toHaveLength(4);
    expect(agent.turns[0]).toMatchObject({ text: "Be brief\n\nGo", attachments: [] });
  });

  test.each([{ permissions: "deny-all" }, { allowedTools: ["Read"] }, { maxTurns: 2 }])(
    "keep that agent out when they restrict: %o",
    async (restriction) => {
      const gateway = testGateway({ adapters: [basic(), fakeAdapter()] });
      expect((await gateway.run({ prompt: "Go", ...restriction })).agent).toBe("fake");
      const named = await gateway.run({ prompt: "Go", agent: "basic", ...restriction });
      expect(named.refused).toBe(true);
    },
  );
});

describe("a wrong call", () => {
  test.each([
    [{ prompt: " \n" }, "say what the agent should do"],
    [{}, "give a prompt"],
    [{ prompt: "x".repeat(10_000_001) }, "put the text in a file"],
    [{ prompt: "Go", cwd: join("/", "no", "such") }, "Create it"],
    [{ prompt: "Go", agent: "nobody" }, "Use one of: fake"],
    [{ prompt: "Go", prefer: ["nobody"] }, "Use one of: fake"],
    [{ prompt: "Go", model: "large" }, "say whose model it is"],
    [{ prompt: "Go", permission: "deny-all" }, "permission"],
    [{ prompt: "Go", skill: "explain" }, "either a prompt"],
  ])("rejects with the next step %#", async (request, step) => {
    await expect(testGateway({ adapters: [fakeAdapter()] }).run(request)).rejects.toThrow(step);
  });

  test("includes a misspelt option or agent, which would otherwise lose a limit", () => {
    const adapters = [fakeAdapter()];
    expect(() => createGateway({ adapters, windowMinute: 5 })).toThrow("windowMinute");
    expect(() => createGateway({ adapters, agents: { fak: {} } })).toThrow("Use one of: fake");
  });

  test("includes any run after close", async () => {
    const gateway = testGateway({ adapters: [fakeAdapter()] });
    await gateway.close();
    await expect(gateway.run({ prompt: "Go" })).rejects.toMatchObject({ code: "GATEWAY_CLOSED" });
  });
});

describe("limits", () => {
  test("parallel runs are admitted exactly up to the request limit", async () => {
    const agent = fakeAdapter();
    const gateway = testGateway({
      adapters: [agent],
      agents: { fake: { limits: { requests: 5 } } },
    });
    const results = await Promise.all(
      Array.from({ length: 12 }, () => gateway.run({ prompt: "Go" })),
    );
    expect(results.filter(({ ok }) => ok)).toHaveLength(5);
    expect(results.filter(({ refused }) => refused)).toHaveLength(7);
    expect(agent.turns).toHaveLength(5);
  });

  test("an unreachable ledger refuses the run", async () => {
    const down = () => Promise.reject(new Error("connection refused"));
    const agent = fakeAdapter();
    const ledger = { ...memoryStore(), read: down, append: down };
    const result = await testGateway({ adapters: [agent], ledger }).run({ prompt: "Go" });
    expect([result.refused, agent.turns]).toEqual([true, []]);
    expect(result.failure.message).toContain("connection refused");
  });

  test("a limited prompt waits for a store that went down, and can time out", async () => {
    const store = memoryStore();
    const append = (lines) =>
      lines.join().includes('"sent":true') && isDown
        ? Promise.reject(new Error("connection refused"))
        : store.append(lines);
    let isDown = true;
    const agent = fakeAdapter();
    const agents = { fake: { limits: { requests: 5 } } };
    const gateway = testGateway({ adapters: [agent], agents, ledger: { ...store, append } });
    const { failure } = await gateway.run({ prompt: "Go", timeoutSeconds: 0.3 });
    isDown = false;
    expect([failure.kind, agent.turns]).toEqual(["timeout", []]);
  });

  test("outside use counts towards a token limit, unless that is turned off", async () => {
    const readUsage = async function* () {
      const records = [{ id: "1", conversation: "theirs", at: Date.now() - 1000, tokens: 500 }];
      yield { source: "file", position: 1, records };
    };
    const options = {
      adapters: [fakeAdapter({ readUsage })],
      agents: { fake: { limits: { tokens: 500 } } },
    };
    expect((await testGateway(options).run({ prompt: "Go" })).refused).toBe(true);
    expect((await testGateway({ ...options, outsideUsage: false }).run({ prompt: "Go" })).ok).toBe(
      true,
    );
  });

  test("outside use that cannot be read is a warning", async () => {
    const readUsage = () => JSON.parse("{");
    const agents = { fake: { limits: { tokens: 500 } } };
    const { warnings } = await testGateway({ adapters: [fakeAdapter({ readUsage })], agents }).run({
      prompt: "Go",
    });
    expect(warnings).toEqual([expect.stringContaining("was not counted")]);
  });

  test("explain gives the choice and runs nothing", async () => {
    const [a, b] = [fakeAdapter({ id: "a", script: fails("quota") }), fakeAdapter({ id: "b" })];
    const gateway = testGateway({ adapters: [a, b] });
    await gateway.run({ prompt: "Go", agent: "a" });
    const { agent, verdicts } = await gateway.explain();
    expect([agent, verdicts.map(({ eligible }) => eligible), b.turns]).toEqual([
      "b",
      [true, false],
      [],
    ]);
  });
});
