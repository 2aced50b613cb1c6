import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { createGateway, type GatewayOptions } from "@stitchwork/core";
import { describe, expect, onTestFinished, test } from "vitest";

import { acp, type AcpOptions } from "./acp.ts";
import { CURSOR } from "./cursor.ts";
import { acpPresets } from "./presets.ts";

const ECHO = join(import.meta.dirname, "..", "fixtures", "echo-agent.mjs");
const agent = "echo";

function setUp(described: Partial<AcpOptions> = {}, options: Partial<GatewayOptions> = {}) {
  const home = realpathSync(mkdtempSync(join(tmpdir(), "acp-")));
  const [cwd, state] = [join(home, "project"), join(home, "state")];
  mkdirSync(cwd);
  const adapter = acp({ ...described, id: agent, command: process.execPath, args: [ECHO, state] });
  const env = { HOME: home, PATH: "/usr/bin:/bin", ...options.env };
  const gateway = createGateway({ adapters: [adapter], cwd, ...options, env });
  onTestFinished(async () => {
    await gateway.close();
    rmSync(home, { recursive: true });
  });
  const run = (prompt: string, more = {}) => gateway.run({ agent, prompt, ...more });
  const setup = async (more = {}) => JSON.parse((await run("@setup", more)).output);
  const calls = () => readFileSync(join(state, "calls.log"), "utf8");
  return { gateway, run, setup, calls, cwd, state };
}

/** A zombie has ended, whether or not anyone has collected it. */
function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    return (
      process.platform !== "linux" || !readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z")
    );
  } catch {
    return false;
  }
}

test.each([
  ["Read(./salaries.csv)", true, { failure: { message: expect.stringContaining("it reads") } }],
  ["read", true, { ok: false }],
  ["Edit(src/**)", true, { ok: true, warnings: [] }],
  ["Read(./salaries.csv)", false, { ok: true, warnings: [] }],
  ["Read(./salaries.csv)", undefined, { warnings: [expect.stringContaining("deny reading")] }],
])("a denial of %s, where readsUnasked is %s", async (rule, readsUnasked, expected) => {
  expect(await setUp({ readsUnasked }).run("hi", { deny: [rule] })).toMatchObject(expected);
});

describe("a turn", () => {
  test("gives the answer and the agent's usage, even when it mentions a limit", async () => {
    expect(await setUp().run("429 rate limit")).toMatchObject({
      ok: true,
      output: "429 rate limit",
      usage: { inputTokens: 14, outputTokens: 14, estimated: false },
    });
  });

  test("delivers a long prompt whole, and never lets one start with a command", async () => {
    const { run } = setUp();
    const long = `-x\n${"é".repeat(300_000)}`;
    expect((await run(long)).output).toBe(long);
    expect((await run("/init")).output).toMatch(/^[^/].*\/init$/s);
  });

  test("fails with the kind and the reset that the error states", async () => {
    const { failure } = await setUp().run("@429");
    expect(failure).toMatchObject({ kind: "rate_limit", resetsAt: expect.any(Number) });
  });

  test("that ends with nothing at all is no success", async () => {
    expect(await setUp().run("@empty")).toMatchObject({ ok: false, failure: { kind: "other" } });
  });

  test("skips garbage, and keeps it as a diagnostic", async () => {
    const events = await Array.fromAsync(setUp().gateway.stream({ agent, prompt: "@garbage" }));
    expect(events.find((event) => event.type === "diagnostic")?.text).toContain("not json");
    expect(events.at(-1)).toMatchObject({ result: { ok: true, output: "@garbage" } });
  });

  test.each(["@big:50", "@flood:50"])("survives %s", async (prompt) => {
    const { ok, output } = await setUp().run(prompt);
    expect(ok).toBe(true);
    expect(output.length).toBeGreaterThanOrEqual(2 ** 20);
    expect(output.endsWith("xxxx")).toBe(true);
  });

  test("is not kept waiting by another agent's flood", async () => {
    const { gateway } = setUp();
    const [loud, quiet] = await Promise.all([1, 2].map(() => gateway.sessions.create({ agent })));
    const flood = loud.send("@flood:50");
    for await (const { type } of flood) if (type === "text") break;
    expect((await quiet.send("Hello").result).output).toBe("Hello");
    expect(flood.info.state).toBe("running");
  });

  test("fails with the exit code when the agent dies", async () => {
    expect(await setUp().run("@die")).toMatchObject({ ok: false, exitCode: 3 });
  });

  test.each(["@sleep:60000", "@deaf"])("is cancelled during %s", async (directive) => {
    const { gateway, calls } = setUp();
    const turn = await gateway.start({ agent, prompt: `@child ${directive}` });
    for await (const event of turn) if (event.type === "text") void turn.cancel();
    expect(await turn.result).toMatchObject({ failure: { kind: "cancelled" } });
    expect(calls()).toContain("session/cancel");
    const grandchild = Number(/(\d+) grandchild/.exec(calls())?.[1]);
    await expect.poll(() => isRunning(grandchild), { timeout: 10_000 }).toBe(false);
  });

  test("grants once, or rejects once, as the mode says", async () => {
    const { run } = setUp();
    const granted = await run("@perm", { permissions: "approve-edits" });
    expect(granted.output).toBe("permission: allow_once");
    expect(await run("@perm")).toMatchObject({
      output: "permission: reject_once",
      denied: [{ kind: "edit", paths: ["notes.txt"] }],
    });
  });

  test("refuses a request that it does not know", async () => {
    const { output } = await setUp().run('@call<{"method":"fs/write_text_file"}>');
    expect(JSON.parse(output)).toMatchObject({ code: -32601 });
  });
});

describe("a conversation", () => {
  test("is started with the user's extraArgs", async () => {
    const { cwd } = setUp();
    const state = join(cwd, "state");
    const adapters = [acp({ id: agent, command: process.execPath, args: [ECHO] })];
    const { run } = setUp({}, { adapters, agents: { echo: { extraArgs: [state] } } });
    await run("Hello");
    expect(readFileSync(join(state, "calls.log"), "utf8")).not.toBe("");
  });

  test("shares its process with no other", async () => {
    const { run } = setUp();
    expect((await run("@pid")).output).not.toBe((await run("@pid")).output);
  });

  test("is loaded again after the agent dies, or is reported as lost", async () => {
    const { gateway, state } = setUp();
    const session = await gateway.sessions.create({ agent });
    await session.send("@die").result;
    expect(await session.send("@count").result).toMatchObject({ output: "2" });

    await session.send("@die").result;
    rmSync(state, { recursive: true });
    const { failure } = await session.send("@count").result;
    expect(failure?.kind).toBe("conversation_lost");
  });

  test("stays usable when the agent dies before the first turn and forgets it", async () => {
    const { gateway, calls, state } = setUp();
    const session = await gateway.sessions.create({ agent });
    const pid = Number.parseInt(calls());
    rmSync(state, { recursive: true });
    process.kill(pid, "SIGKILL");
    await expect
      .poll(() => session.send("hi").result, { timeout: 10_000 })
      .toMatchObject({ ok: true });
  });

  test("leaves a mode in which the agent would not ask", async () => {
    expect(await setUp({ env: { ECHO_MODE: "yolo" } }).setup()).toMatchObject({ mode: "default" });
  });

  test("gets the MCP servers that the agent can take, and a warning for the rest", async () => {
    const url = "http://127.0.0.1:9/";
    const { output, warnings } = await setUp().run("@setup", {
      model: "large",
      mcpServers: [
        { name: "local", command: "server", env: { A: "1" } },
        { name: "web", type: "http", url, headers: { B: "2" } },
        { name: "old", type: "sse", url },
      ],
    });
    expect(JSON.parse(output).mcpServers).toEqual([
      { name: "local", command: "server", args: [], env: [{ name: "A", value: "1" }] },
      { name: "web", type: "http", url, headers: [{ name: "B", value: "2" }] },
    ]);
    expect(warnings.join()).toMatch(/"old" was left out.*"large" was not selected/);
  });

  test.each([
    ["1", "text,image,audio", []],
    ["", "text,image", ["The agent takes no audio, so none was sent."]],
  ])("sends audio as audio, if the agent takes it (%j)", async (ECHO_AUDIO, output, warnings) => {
    const attachments = ["image/png", "audio/wav"].map((mediaType) => ({
      mediaType,
      data: "AAAA",
    }));
    expect(await setUp({ env: { ECHO_AUDIO } }).run("@blocks", { attachments })).toMatchObject({
      output,
      warnings,
    });
  });

  test("does not start where an untrusted project's config would be loaded", async () => {
    for (const trustProject of [false, true]) {
      const { run, cwd } = setUp({ projectConfig: ["hooks.json"] }, { trustProject });
      writeFileSync(join(cwd, "hooks.json"), "{}");
      expect((await run("hi")).ok).toBe(trustProject);
    }
  });
});

describe("logging in", () => {
  const described = { env: { ECHO_AUTH: "key" }, auth: { key: "ECHO_KEY" } };

  test("uses the method whose variable is set", async () => {
    const { setup } = setUp(described, { env: { ECHO_KEY: "secret" } });
    expect(await setup()).toMatchObject({ auth: "key" });
  });

  test("keeps that variable when no environment is inherited", async () => {
    const { setup } = setUp(described, { env: { ECHO_KEY: "secret" } });
    const isolation = { inheritEnvironment: false };
    expect(await setup({ isolation })).toMatchObject({ auth: "key" });
  });

  test("without it, is left to the agent or fails at once, as authPolicy says", async () => {
    expect((await setUp(described).run("hi")).failure).toMatchObject({ kind: "auth" });
    const strict = setUp({ ...described, authPolicy: "fail" });
    await expect(strict.gateway.probe(agent)).rejects.toThrow("Set ECHO_KEY");
    expect(strict.calls()).not.toContain("session/new");
  });
});

describe("presets", () => {
  const cursor = { ...CURSOR, env: { ECHO_MODE: "agent" } };
  const call = (method: string, params = {}) => `@call<${JSON.stringify({ method, params })}>`;

  test("join auto only when enabled, and leave the built-in names alone", () => {
    const presets = acpPresets();
    expect(new Set(presets.map(({ id }) => id)).size).toBe(18);
    expect(presets.every(({ optIn }) => optIn)).toBe(true);
    expect(presets.filter(({ id }) => /^(codex|claude|gemini|opencode)$/.test(id))).toEqual([]);
  });

  test("one that has never been run claims only approve-all, unless the user vouches for it", () => {
    const modesOf = (options) =>
      acpPresets(options).find(({ id }) => id === "antigravity").capabilities.permissions;
    expect(modesOf()).toEqual(["approve-all"]);
    expect(modesOf({ vouchedFor: ["antigravity"] })).toContain("deny-all");
    const asking = acpPresets().filter(({ capabilities }) =>
      capabilities.permissions.includes("deny-all"),
    );
    expect(asking.map(({ id }) => id)).toEqual(["cursor", "qwen", "copilot", "kilocode"]);
  });

  test("Cursor reads in its ask mode, and is refused a mode that it cannot keep", async () => {
    const { setup, run } = setUp(cursor);
    expect(await setup()).toMatchObject({ mode: "ask" });
    expect(await run("hi", { permissions: "approve-edits" })).toMatchObject({ refused: true });
  });

  test("Cursor's blocking requests are all answered", async () => {
    const { run } = setUp(cursor);
    const outcome = async (prompt: string, more = {}) =>
      JSON.parse((await run(prompt, more)).output).outcome;
    const options = [{ id: "b", label: "Blue" }];
    const ask = call("cursor/ask_question", {
      questions: [{ id: "q", prompt: "Which?", options }],
    });
    const plan = call("cursor/create_plan", { plan: "Do it" });

    expect(await outcome(ask, { onPermission: () => ({ answers: [["Blue"]] }) })).toEqual({
      outcome: "answered",
      answers: [{ questionId: "q", selectedOptionIds: ["b"] }],
    });
    expect(await outcome(ask)).toEqual({ outcome: "skipped" });
    expect(await outcome(plan)).toMatchObject({ outcome: "rejected" });
    expect(await outcome(plan, { permissions: "approve-all" })).toEqual({ outcome: "accepted" });
    expect(await outcome(call("cursor/update_todos"))).toEqual({ outcome: "accepted" });
  });
});

test("an effort becomes the nearest level of thought that the agent offers, or a warning", async () => {
  const { setup } = setUp({ env: { ECHO_LEVELS: "low,high,xhigh" } });
  expect((await setup({ effort: "medium" })).level).toBe("low");
  expect((await setup({ effort: "max" })).level).toBe("xhigh");
  expect((await setUp().run("Hi", { effort: "low" })).warnings).toEqual([
    expect.stringContaining("effort"),
  ]);
});
