import { fakeAdapter } from "@stitchwork/core/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";

import { setUp } from "../fixtures/setup.ts";

const names = async (client) => (await client.listTools()).tools.map(({ name }) => name);
const run = (args) => ({ name: "agent_run", arguments: args });

function useFakeClock() {
  vi.useFakeTimers({
    toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "Date"],
  });
  onTestFinished(() => void vi.useRealTimers());
}

describe("the tool list", () => {
  test("has 20 tools in 16 KB, and the five have output schemas", async () => {
    const { tools } = await (await setUp()).client.listTools();
    const shown = tools.map(({ name, description, inputSchema }) => ({
      name,
      description,
      inputSchema,
    }));
    expect(tools).toHaveLength(20);
    expect(Buffer.byteLength(JSON.stringify(shown))).toBeLessThan(16_000);
    expect(tools.filter((tool) => tool.outputSchema).map(({ name }) => name)).toEqual([
      "agents_list",
      "agent_run",
      "skills_list",
      "skill_run",
      "quota_status",
    ]);
  });

  test("can be one family, under the original names", async () => {
    const runs = await setUp({ mcp: { tools: "run" } });
    expect((await names(runs.client)).slice(5)).toEqual([
      "subagent_wait_message",
      "subagent_respond_permission",
      "subagent_cancel",
    ]);
    expect(runs.client.getInstructions()).not.toContain("create");

    const { client } = await setUp({ mcp: { tools: "delegate", toolPrefix: "cs_agent_" } });
    const original =
      "cancel capabilities create destroy events get_message get_turn list respond_permission run_structured send status wait_many wait_message wait_turn";
    expect((await names(client)).sort()).toEqual(
      original.split(" ").map((name) => `cs_agent_${name}`),
    );
    expect(client.getInstructions()).toMatch(/Do not delegate.*cs_agent_create/);
  });
});

describe.each([
  ["2025-11-25", false],
  ["2026-07-28", true],
])("in revision %s", (_revision, modern) => {
  test("a run gives its whole result, after a failover", async () => {
    const spent = fakeAdapter({
      id: "spent",
      script: { failure: { kind: "quota", message: "Spent." } },
    });
    const { client } = await setUp({ modern, gateway: { adapters: [spent, fakeAdapter()] } });
    await client.listTools();
    const { structuredContent, content, isError } = await client.callTool(run({ prompt: "hello" }));
    expect(isError).toBeFalsy();
    expect(structuredContent).toMatchObject({
      status: "completed",
      agent: "fake",
      ok: true,
      output: "hello",
      routedBy: "auto",
      exitCode: 0,
      usage: { estimated: true },
      fallbacks: [{ agent: "spent", reason: "rate-limited" }],
    });
    expect(content[0].text).toMatch(
      /^hello\n\n\[fake \(auto\), ~\d+ tokens, .* s, after spent \(out of quota\)\]$/,
    );

    const refused = await client.callTool(run({ prompt: "hello", agent: "spent" }));
    expect(refused).toMatchObject({
      isError: true,
      structuredContent: { refused: true, rateLimited: true },
    });
    expect(refused.content[0].text).toMatch(/^Refused: /);
    expect((await client.call("agents_list")).agents).toMatchObject([
      { id: "spent", coolingUntil: expect.any(Number) },
      { id: "fake", enabled: true, available: true, headroom: null },
    ]);
    expect(await client.call("quota_status")).toMatchObject({
      windowMinutes: 300,
      agents: [{ hold: { kind: "quota" } }, { usedRequests: 1 }],
    });
  });

  test("skills are tools and prompts", async () => {
    const { client } = await setUp({ modern });
    await client.listTools();
    const { skills } = await client.call("skills_list");
    expect(skills.map(({ name }) => name)).toContain("explain");
    expect((await client.listPrompts()).prompts).toHaveLength(skills.length);
    const { messages } = await client.getPrompt({ name: "explain", arguments: { input: "a.ts" } });
    const { output } = await client.call("skill_run", { skill: "explain", input: "a.ts" });
    expect(output).toContain("a.ts");
    expect(messages[0].content.text).toBe(output);
    expect(await client.code("skill_run", { skill: "nope", input: "" })).toBe("SKILL_NOT_FOUND");
    await expect(client.getPrompt({ name: "nope" })).rejects.toThrow("no prompt");
  });

  test("cancelling the call stops the agent", async () => {
    const { client, agent } = await setUp({ modern });
    const cancel = new AbortController();
    const call = client.callTool(run({ prompt: "hang" }), { signal: cancel.signal });
    await expect.poll(() => agent.turns).toHaveLength(1);
    cancel.abort();
    await expect(call).rejects.toThrow();
    await agent.turns[0].stopped;
  });

  test.each([
    [{ action: "accept", content: { decision: "allow_once" } }, "allowed"],
    [{ action: "accept", content: { decision: "reject_once" } }, "denied"],
    [{ action: "decline" }, "denied"],
    [{ action: "cancel" }, "denied"],
  ])("the person's %j is %s", async (reply, output) => {
    const elicit = vi.fn(() => reply);
    const { client, agent } = await setUp({ modern, elicit });
    expect(await client.call("agent_run", { prompt: "edit" })).toMatchObject({ output });
    expect(elicit.mock.calls[0][0].message).toContain("Write a.txt");
    expect(agent.turns).toHaveLength(1);
  });

  test("a form says how much of a long diff it leaves out", async () => {
    const elicit = vi.fn(() => ({ action: "decline" }));
    const edit = { kind: "edit", name: "write", title: "Write", diff: "+".repeat(2500) };
    const script = async ({ requestPermission }) => String((await requestPermission(edit)).allowed);
    const { client } = await setUp({ modern, elicit, script });
    await client.call("agent_run", { prompt: "edit" });
    expect(elicit.mock.calls[0][0].message).toContain("500 more characters are not shown");
  });

  test("an agent's question goes to the person", async () => {
    const { client } = await setUp({
      modern,
      script: async ({ askUser }) =>
        String(await askUser([{ question: "Tea?", options: ["yes", "no"] }])),
      elicit: () => ({ action: "accept", content: { answer1: "no" } }),
    });
    expect((await client.call("agent_run", { prompt: "ask" })).output).toBe("no");
  });
});

test("without elicitation, a request comes back as action_required", async () => {
  const { client } = await setUp({ mcp: { tools: "run" } });
  await client.listTools();
  const { status, turnId, permission } = await client.call("agent_run", { prompt: "edit" });
  expect(status).toBe("action_required");
  await client.call("subagent_respond_permission", { ...permission, outcome: "allow_once" });
  expect(await client.wait(turnId)).toMatchObject({
    message: { content: "allowed" },
    run: { ok: true },
  });
});

test("a slow person's form outlasts the call, and the model is not asked in their place", async () => {
  const reply = Promise.withResolvers();
  const elicit = vi.fn(() => reply.promise);
  const { client } = await setUp({ elicit });
  const { status, turnId } = await client.call("agent_run", { prompt: "edit", waitMs: 0 });
  expect(status).toBe("running");
  const look = async () =>
    (await client.call("subagent_wait_message", { turnId, waitMs: 20 })).result;
  await expect.poll(async () => (await look()).turn.state).toBe("waiting_permission");
  expect((await look()).status).toBe("timed_out");
  reply.resolve({ action: "accept", content: { decision: "allow_once" } });
  expect((await client.wait(turnId)).message.content).toBe("allowed");
  expect(elicit).toHaveBeenCalledOnce();
});

test("a form closes when someone else answers, and a broken one gives action_required", async () => {
  const closed = Promise.withResolvers();
  const { client, gateway } = await setUp({
    elicit({ message }, signal) {
      if (message.includes("make")) throw new Error("No screen.");
      signal.addEventListener("abort", closed.resolve);
      gateway.sessions.respond(gateway.sessions.permissions()[0].id, true);
      return closed.promise;
    },
  });
  expect((await client.call("agent_run", { prompt: "edit" })).output).toBe("allowed");
  await closed.promise;
  expect((await client.call("agent_run", { prompt: "run" })).status).toBe("action_required");
});

test("with no progress token, a run gives a turn id after 50 s and loses no work", async () => {
  const finish = Promise.withResolvers();
  const started = Promise.withResolvers();
  const { client } = await setUp({ script: () => (started.resolve(), finish.promise) });
  useFakeClock();
  const answered = vi.fn();
  const call = client.call("agent_run", { prompt: "slow" }).finally(answered);
  await started.promise;
  await vi.advanceTimersByTimeAsync(49_000);
  expect(answered).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1000);
  const { status, turnId } = await call;
  expect(status).toBe("running");
  finish.resolve("done at last");
  expect((await client.wait(turnId)).message.content).toBe("done at last");
});

test("with a progress token, it waits, and progress flows while the agent is silent", async () => {
  const finish = Promise.withResolvers();
  const started = Promise.withResolvers();
  const { client } = await setUp({
    script({ emit }) {
      emit({ type: "text", text: "x".repeat(1000) });
      started.resolve();
      return finish.promise;
    },
  });
  useFakeClock();
  const seen = [];
  const options = { onprogress: (progress) => seen.push(progress), resetTimeoutOnProgress: true };
  const call = client.callTool(run({ prompt: "slow" }), options);
  await started.promise;
  await vi.advanceTimersByTimeAsync(120_000);
  finish.resolve();
  expect((await call).structuredContent.status).toBe("completed");
  expect(seen.map(({ progress }) => progress)).toEqual(seen.map((_each, index) => index + 1));
  expect(seen[1].message).toBe("x".repeat(200));
  expect(seen.filter(({ message }) => message.startsWith("Still working")).length).toBeGreaterThan(
    20,
  );
});

test.each([
  [true, "done"],
  [false, undefined],
])(
  "with outliveClient %s, the run of a client that leaves answers %s",
  async (outliveClient, answer) => {
    const finish = Promise.withResolvers();
    const { client, gateway, agent } = await setUp({
      mcp: { outliveClient },
      script: ({ stopped }) => Promise.race([finish.promise, stopped]),
    });
    const ended = new Promise((resolve) => gateway.on("result", resolve));
    const call = client.callTool(run({ prompt: "slow" }));
    await expect.poll(() => agent.turns).toHaveLength(1);
    await client.close();
    await expect(call).rejects.toThrow();
    setImmediate(() => finish.resolve("done"));
    const { result } = await ended;
    expect(result.ok ? result.output : undefined).toBe(answer);
  },
);

test("a client cannot ask for more than maxPermissions, or leave the roots", async () => {
  const { client, agent } = await setUp();
  await client.listTools();
  expect(await client.code("agent_run", { prompt: "x", permissions: "approve-all" })).toBe(
    "UNAUTHORIZED",
  );
  expect(await client.code("agent_run", { prompt: "x", cwd: ".." })).toBe("UNAUTHORIZED");
  expect(agent.turns).toEqual([]);
});

test("agent_run gives the id with which to follow up, and takes a check", async () => {
  const { client } = await setUp({ gateway: { maxPermissions: "approve-all" } });
  const { content, structuredContent } = await client.callTool(run({ prompt: "Add a cart" }));
  const resume = structuredContent.sessionId;
  expect(content[1].text).toContain(resume);
  const next = await client.callTool(run({ prompt: "Go on", resume, verify: "true" }));
  expect(next.structuredContent).toMatchObject({
    verified: true,
    output: expect.stringContaining("Add a cart"),
  });
});
