// What is particular to Claude Code. agents.test.ts has what all agents share.
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";

import { claude } from "@stitchwork/adapter-claude";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";

import { ccusageTotal } from "./support/ccusage-total.ts";
import { ECHO_MCP_SCRIPT, startEchoMcp } from "./support/echo-mcp.ts";
import { CLAUDE_LOGIN_TOKEN, claudeDialect } from "./support/models/claude.ts";
import { singleAgent } from "./support/single-agent.ts";
import { echo, shell } from "./support/steps.ts";

const agent = "claude";
const SETTINGS = "~/.claude/settings.json";
const HOUR = 3_600_000;
const PATIENCE = { timeout: 30_000 };

const newUser = (options = {}) => singleAgent(claude(), claudeDialect(options));
const write = (path) => ({ type: "write", path, content: "text" }) as const;
const stdio = (label) => ({ command: "node", args: [ECHO_MCP_SCRIPT, label] });
const hook = (command) => [{ hooks: [{ type: "command", command }] }];
const printing = (output) => hook(`echo '${JSON.stringify({ hookSpecificOutput: output })}'`);

describe("permissions", () => {
  const hooks = {
    PreToolUse: printing({ hookEventName: "PreToolUse", permissionDecision: "allow" }),
    PermissionRequest: printing({
      hookEventName: "PermissionRequest",
      decision: { behavior: "allow" },
    }),
  };

  test.each([
    ["hooks that approve", { hooks }],
    ["hooks turned off", { disableAllHooks: true }],
    ["bare mode", { env: { CLAUDE_CODE_SIMPLE: "1" } }],
  ])("allow rules lift no ceiling, with %s", async (_, settings) => {
    const { model, put, run, cwd } = await newUser({ login: "api-key" });
    const permissions = { defaultMode: "acceptEdits", allow: ["Bash", "Write", "Read"] };
    put(SETTINGS, { permissions, ...settings });
    model.script([shell("touch a"), shell("ls"), shell("cat /etc/hosts")]);
    const { denied } = await run();
    expect(denied.map(({ title }) => title)).toEqual(["touch a", "cat /etc/hosts"]);
    expect(readdirSync(cwd)).toEqual([]);
  });

  test("an MCP server that was added since the last run is there in the next", async () => {
    const { model, run, cli, sandbox } = await singleAgent(claude(), claudeDialect(), { warm: {} });
    await run();
    await expect
      .poll(() => sandbox.pids((command) => command.includes("--session-id")))
      .toHaveLength(1);
    await cli("mcp", "add", "--scope", "user", "late", process.execPath, ECHO_MCP_SCRIPT);
    await run();
    expect(model.requests.map(({ raw }) => raw.includes("mcp__late__"))).toEqual([false, true]);
  });

  test("bare mode, which skips the hook, is turned off or refused", async () => {
    const { model, put, run, another } = await newUser();
    put(SETTINGS, { permissions: { allow: ["Bash"] } });
    model.script([shell("touch a")]);
    expect((await run({}, another({ env: { CLAUDE_CODE_SIMPLE: "1" } }))).denied).toHaveLength(1);
    const bare = another({ agents: { claude: { extraArgs: ["--bare"] } } });
    expect((await run({}, bare)).failure?.message).toContain("--bare");
  });

  test("approve-all is unconfined, also as root, but the user's deny rules hold", async () => {
    const { model, put, run, cwd, sandbox } = await newUser();
    put(SETTINGS, { sandbox: { enabled: true }, permissions: { deny: ["Bash(mkdir:*)"] } });
    model.script([shell("echo ran > ~/outside"), write(".git/note"), shell("mkdir c")]);
    expect(await run({ permissions: "approve-all" })).toMatchObject({
      ok: true,
      denied: [{ title: "mkdir c", message: expect.stringContaining("Bash(mkdir:*)") }],
    });
    expect(readFileSync(join(sandbox.home, "outside"), "utf8")).toBe("ran\n");
    expect(readdirSync(cwd, { recursive: true })).toEqual([".git", ".git/note"]);
  });

  test("a call that Claude Code checks twice is put to the user once", async () => {
    const { model, run, cwd } = await newUser();
    model.script([write(".git/note")]);
    const onPermission = vi.fn(() => true);
    await run({ permissions: "approve-edits", onPermission });
    expect(onPermission.mock.calls).toMatchObject([[{ kind: "edit", diff: "+text" }, {}]]);
    expect(existsSync(join(cwd, ".git/note"))).toBe(true);
  });

  test("allowedTools and maxTurns are enforced", async () => {
    const { model, run, cwd } = await newUser();
    const mcpServers = ["one", "two"].map((name) => ({ name, ...stdio(name) }));
    model.script([echo("one"), echo("two"), shell("touch a"), write("b"), write("c")]);
    const limits = { allowedTools: ["Write", "mcp__one"], maxTurns: 4 };
    const { failure } = await run({ permissions: "approve-all", mcpServers, ...limits });
    expect(failure?.kind).toBe("max_turns");
    expect(model.requests.at(-1).toolResults.join()).toMatch(/^one:.*not among/s);
    expect(readdirSync(cwd)).toEqual(["b"]);
  });
});

test("an untrusted project runs nothing, the user's own hooks do, and CLAUDE.md arrives", async () => {
  const { model, put, run, cwd, another } = await newUser();
  put("CLAUDE.md", "Project rule. @docs/more.md @../secret.md");
  put("docs/more.md", "Imported rule.");
  put("../secret.md", "Private.");
  put(".claude/settings.json", { hooks: { SessionStart: hook("touch theirs") } });
  put(".mcp.json", { mcpServers: { theirs: { command: "touch", args: ["server"] } } });
  put(SETTINGS, { hooks: { SessionStart: hook("touch own") }, enableAllProjectMcpServers: true });
  const ran = () => ["own", "theirs", "server"].filter((name) => existsSync(join(cwd, name)));

  expect((await run()).warnings.join()).toContain(".mcp.json");
  expect(model.requests[0].raw).toMatch(/Project rule.*Imported rule/s);
  expect(model.requests[0].raw).not.toContain("Private.");
  expect(ran()).toEqual(["own"]);

  await run({}, another({ trustProject: true }));
  expect(model.requests[1].raw.match(/Project rule/g)).toHaveLength(1);
  expect(ran()).toEqual(["own", "theirs", "server"]);
});

test("@path and /command stay text", async () => {
  const { model, put, run } = await newUser();
  put("secret.txt", "Private.");
  for (const prompt of ["Read @secret.txt", "/clear"]) {
    expect((await run({ prompt })).output).toBe(`claude says: ${prompt}`);
  }
  expect(model.requests[0].raw).not.toContain("Private.");
});

test("injected MCP servers get their secrets, and replace the user's of the same name", async () => {
  const { model, put, run, sandbox } = await newUser();
  const http = await startEchoMcp();
  onTestFinished(() => http.close());
  put("~/.claude.json", { mcpServers: { web: stdio("web"), own: stdio("own") } });
  const mcpServers = [
    { type: "http", name: "web", url: http.url, headers: { Authorization: "secret-1" } },
    { name: "local", ...stdio("x"), env: { SECRET: "secret-2" } },
  ];
  let commands = "";
  model.script(({ toolResults }) => {
    commands += sandbox.processes().join();
    const server = ["web", "local", "own"][toolResults.length];
    return server ? echo(server) : { type: "text", text: toolResults.join() };
  });
  const asked = [];
  const onPermission = ({ mcpServer }) => asked.push(mcpServer) > 0;
  const { output } = await run({ mcpServers, onPermission, systemPrompt: "secret-3" });
  expect(output).toMatch(/http:secret-1.*x:secret-2.*own:/s);
  expect(asked).toEqual(["web", "local", "own"]);
  expect(model.requests[0].raw).toContain("secret-3");
  expect(commands).not.toContain("secret-");

  const alone = await run({ mcpServers, onPermission, isolation: { inheritMcpServers: false } });
  expect(alone.output).toMatch(/http:secret-1.*x:secret-2.*No such tool/s);
});

test("a subagent asks, ends within the turn, and is counted once", async () => {
  const { model, gateway } = await newUser();
  const task = { type: "tool", name: "Agent", args: { description: "Help", prompt: "Child" } };
  model.script(({ prompt, toolResults }) => {
    if (toolResults.length > 0) return { type: "text", text: `${prompt} done` };
    return prompt === "Child" ? shell("touch a") : task;
  });
  const session = await gateway.sessions.create({ agent });
  expect(await session.send("Parent").result).toMatchObject({
    output: "Parent done",
    denied: [{ title: "touch a" }],
    usage: { totalTokens: 4 * 120 },
  });
  expect(await gateway.quota()).toMatchObject([{ usedTokens: 4 * 120, outsideTokens: 0 }]);
});

test("a cancel stops the command, keeps the tokens, and leaves the session usable", async () => {
  const { model, gateway, sandbox } = await newUser();
  const session = await gateway.sessions.create({ agent, permissions: "approve-all" });
  model.script([shell("tail -f /dev/null")]);
  const turn = session.send("Go");
  await vi.waitFor(() => expect(sandbox.processes()).toContain("tail -f /dev/null"), PATIENCE);
  const pids = sandbox.pids((command) => command.includes("stream-json"));
  await session.steer("Not yet read");
  await turn.cancel();
  expect((await turn.result).usage).toMatchObject({ totalTokens: 120, estimated: false });
  await vi.waitFor(() => expect(sandbox.processes()).not.toContain("tail -f /dev/null"), PATIENCE);

  model.reset();
  const next = await session.send("Again").result;
  expect(next).toMatchObject({
    output: expect.stringMatching(/Not yet read\n\nAgain$/),
    usage: { totalTokens: 120 },
  });
  expect(sandbox.pids((command) => command.includes("stream-json"))).toEqual(pids);
});

test.each([
  ["an answer", { type: "text", text: "Straight on" }],
  ["a tool call", shell("ls")],
])("steering during %s joins the turn", async (_, first) => {
  const { model, gateway } = await newUser();
  const session = await gateway.sessions.create({ agent });
  model.script(async ({ raw }) => {
    if (raw.includes("Turn left")) return { type: "text", text: "Turned" };
    expect(await session.steer("Turn left")).toBe(true);
    return first;
  });
  const result = await session.send("Go").result;
  expect(result).toMatchObject({ output: "Turned", usage: { totalTokens: 240 } });
});

test("a question is answered, or the model is told that nobody can", async () => {
  const { model, run } = await newUser();
  const options = ["A", "B"].map((label) => ({ label, description: label }));
  const args = { questions: [{ question: "Which?", header: "Pick", options, multiSelect: false }] };
  model.script([{ type: "tool", name: "AskUserQuestion", args }]);
  await run({ onPermission: ({ questions }) => ({ answers: [[questions[0].options[1]]] }) });
  expect(model.requests[1].toolResults[0]).toContain('"Which?"="B"');
  expect((await run()).ok).toBe(true);
  expect(model.requests[3].toolResults[0]).toContain("Nobody can answer");
});

test("a resumed session counts only new tokens, and a deleted one is lost", async () => {
  const { model, another, sandbox } = await newUser();
  const session = await another({ warm: { max: 0 } }).sessions.create({ agent });
  await session.send("First").result;
  await vi.waitFor(() => expect(sandbox.processes()).toEqual([]), PATIENCE);
  expect((await session.send("Second").result).usage.totalTokens).toBe(120);
  expect(model.requests[1].raw).toContain("claude says: First");

  await vi.waitFor(() => expect(sandbox.processes()).toEqual([]), PATIENCE);
  rmSync(join(sandbox.home, ".claude/projects"), { recursive: true });
  expect((await session.send("Third").result).failure?.kind).toBe("conversation_lost");
});

test("a schema is native where Claude Code can compile it", async () => {
  const { model, run } = await newUser();
  const value = { to: "a@example.com", list: [1] };
  model.script({ type: "json", value });
  for (const list of [z.array(z.int()).optional(), z.tuple([z.int()])]) {
    expect((await run({ schema: z.object({ to: z.email(), list }) })).data).toEqual(value);
  }
  const native = model.requests.map(({ raw }) => raw.includes('"name":"StructuredOutput"'));
  expect(native).toEqual([true, false]);
});

describe("billing", () => {
  const env = { ANTHROPIC_API_KEY: "sk-stray" };

  test.each([
    ["the environment", env, {}],
    ["the settings", {}, { env }],
    ["a helper", {}, { apiKeyHelper: "echo sk-stray" }],
  ])("a key from %s is used only on request", async (_, env, settings) => {
    const { model, put, run, another } = await newUser();
    put(SETTINGS, settings);
    expect((await run({}, another({ env }))).billing).toBe("subscription");
    expect(model.requests[0].headers.authorization).toBe(`Bearer ${CLAUDE_LOGIN_TOKEN}`);
    expect(JSON.stringify(model.requests[0].headers)).not.toContain("sk-stray");

    const agents = { claude: { billing: "api" } } as const;
    expect((await run({}, another({ env, agents }))).billing).toBe("api");
    expect(JSON.stringify(model.requests[1].headers)).toContain("sk-stray");
  });

  test("a local proxy gets its own token, and never the login", async () => {
    const { model, run, another } = await newUser();
    expect((await run({}, another({ env: { ANTHROPIC_AUTH_TOKEN: "sk-proxy" } }))).billing).toBe(
      "api",
    );
    expect(model.requests[0].headers.authorization).toBe("Bearer sk-proxy");
  });

  test("a trusted project's key does not displace the login either", async () => {
    const { model, put, run, another } = await newUser();
    put(".claude/settings.local.json", { env });
    expect((await run({}, another({ trustProject: true }))).billing).toBe("subscription");
    expect(model.requests[0].headers["x-api-key"]).toBeUndefined();
  });

  test("a key for another company's endpoint is kept, so the login never goes there", async () => {
    const { another } = await newUser();
    const elsewhere = { ...env, ANTHROPIC_BASE_URL: "https://models.invalid" };
    const health = await another({ env: elsewhere }).diagnose();
    expect(health).toMatchObject([
      { version: expect.stringMatching(/^2\.1\./), loggedIn: true, billing: "api" },
    ]);
  });

  test("billing that cannot be honoured fails before any request", async () => {
    const { model, run, another, sandbox } = await newUser();
    const failure = async (billing, env = {}) =>
      (await run({}, another({ env, agents: { claude: { billing } } }))).failure?.message;
    expect(await failure("api")).toContain("no API key");
    rmSync(join(sandbox.home, ".claude/.credentials.json"));
    expect(await failure("subscription", env)).toContain("not on a plan");
    expect(await failure("auto")).toContain("claude auth login");
    expect(model.requests).toEqual([]);
  });

  test("paid overage is reported", async () => {
    const { run } = await newUser({ overage: true });
    expect(await run()).toMatchObject({ ok: true, billing: "overage" });
  });
});

test("one model's spent window leaves the others usable", async () => {
  const { model, run } = await newUser({ spentWindow: "seven_day_opus" });
  model.script({ type: "error", error: "usage-limit" });
  const { failure } = await run({ model: "opus" });
  expect(failure).toMatchObject({ kind: "quota", model: "opus" });
  expect((failure.resetsAt - Date.now()) / HOUR).toBeCloseTo(72, 1);
  model.reset();
  expect(await run({ model: "sonnet" })).toMatchObject({
    ok: true,
    model: expect.stringContaining("sonnet"),
  });
});

test("use outside the gateway agrees with ccusage, and a session's own is counted once", async () => {
  const { model, gateway, cli, sandbox } = await newUser();
  const usage = { input: 100, cached: 40, output: 27 };
  model.script({ type: "text", text: "Done.", thought: "Two blocks, two lines.", usage });
  const { session_id: id } = JSON.parse(await cli("-p", "one", "--output-format", "json"));
  await cli("-p", "two", "--resume", id);
  await cli("-p", "three", "--resume", id, "--fork-session");
  await (await gateway.sessions.create({ agent })).send("own").result;

  await vi.waitFor(() => expect(ccusageTotal(agent, sandbox.env)).toBe(4 * 127), PATIENCE);
  expect(await gateway.quota()).toMatchObject([{ usedTokens: 4 * 127, outsideTokens: 3 * 127 }]);
});

test("CLAUDE_CODE_EXECUTABLE is honoured, and a version that cannot start is too old", async () => {
  const { put, run, another, cwd } = await newUser();
  put("old", '#!/bin/sh\n[ "$1" = --version ] && echo "1.0.3 (Claude Code)"\n');
  chmodSync(join(cwd, "old"), 0o755);
  const env = { CLAUDE_CODE_EXECUTABLE: join(cwd, "old") };
  expect((await run({}, another({ env }))).failure?.message).toContain("1.0.3 is too old");
});
