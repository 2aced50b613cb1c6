import { randomBytes } from "node:crypto";
import { existsSync, globSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { gemini } from "@stitchwork/adapter-gemini";
import { sqliteJournal } from "@stitchwork/core";
import { expect, onTestFinished, test } from "vitest";

import { ccusageTotal } from "./support/ccusage-total.ts";
import { ECHO_MCP_SCRIPT, startEchoMcp } from "./support/echo-mcp.ts";
import { geminiDialect } from "./support/models/gemini.ts";
import { sharedAgent, singleAgent } from "./support/single-agent.ts";
import { echo, shell } from "./support/steps.ts";

const agent = "gemini";
const usage = { input: 100, cached: 40, output: 27, reasoning: 7 };
const write = { type: "write", path: "hello.txt", content: "hello\n" } as const;

const { sandbox, model, gateway, cwd, put } = await sharedAgent(gemini(), geminiDialect());

/** Another user, for a test that changes settings or counts records. */
const newUser = (settings = {}, options = {}) =>
  singleAgent(gemini(), geminiDialect({ settings }), options);

test("thoughts stream and count as output, and the chosen model is not saved as the user's", async () => {
  const settings = join(sandbox.home, ".gemini", "settings.json");
  const before = readFileSync(settings, "utf8");
  model.script({ type: "text", text: "Done.", thought: "**Plan** Think first", usage });
  const request = { agent, cwd, prompt: "hi", model: "gemini-3.8-flash" };
  const events = await Array.fromAsync(gateway.stream(request));

  expect(events.find((event) => event.type === "thought")?.text).toContain("Think first");
  expect(events.at(-1)).toMatchObject({
    result: {
      output: "Done.",
      model: "gemini-3.8-flash",
      billing: "api",
      usage: { inputTokens: 100, cachedTokens: 40, outputTokens: 27, estimated: false },
    },
  });
  expect(model.requests[0]?.model).toBe("gemini-3.8-flash");
  expect(readFileSync(settings, "utf8")).toBe(before);
});

test.each(["/init", "  $about", "@hello.txt"])("%j reaches the model as text", async (prompt) => {
  await gateway.run({ agent, cwd, prompt });
  expect(model.requests.map((request) => request.prompt)).toEqual([prompt]);
});

test("the error report of the user's own Gemini, in the same project, is left alone", async () => {
  const theirs = join(sandbox.env.TMPDIR!, "gemini-client-error-theirs.json");
  model.script(() => {
    writeFileSync(
      theirs,
      JSON.stringify({ context: [{ text: `- ${cwd}\n` }, { text: "Mine" }] }, null, 2),
    );
    return { type: "error", error: "usage-limit" };
  });
  await gateway.run({ agent, cwd, prompt: "Go" });
  const reports = globSync(join(sandbox.env.TMPDIR!, "gemini-client-error-*"));
  rmSync(theirs, { force: true });
  expect(reports).toEqual([theirs]);
});

test("a turn that fails after a write keeps its usage, and leaves no report or chat behind", async () => {
  model.script([
    { ...write, usage },
    { type: "error", error: "usage-limit" },
  ]);
  const result = await gateway.run({
    agent,
    cwd,
    prompt: "a secret",
    permissions: "approve-edits",
  });

  expect(result).toMatchObject({
    failure: { kind: "quota", model: model.model },
    usage: { inputTokens: 100, outputTokens: 27, estimated: false },
    changedFiles: ["hello.txt"],
  });
  expect(readdirSync(sandbox.env.TMPDIR!).filter((name) => name.includes("error"))).toEqual([]);
  const chats = () => globSync(join(sandbox.home, ".gemini/tmp/*/chats/*.jsonl"));
  const recorded = () => chats().some((file) => readFileSync(file, "utf8").includes("a secret"));
  await expect.poll(recorded).toBe(false);
});

test("a retry notice is a retry, not a thought", async () => {
  model.script({ type: "error", error: "rate-429" });
  for await (const event of gateway.stream({ agent, cwd, prompt: "hi" })) {
    expect(event.type).not.toBe("thought");
    if (event.type !== "retry") continue;
    expect(event.failure).toMatchObject({ kind: "rate_limit", model: model.model });
    expect(event.retryAt).toBeGreaterThan(Date.now());
    return;
  }
  expect.unreachable("no retry was reported");
});

test("the text of a broken stream is not part of the answer", async () => {
  model.script(() =>
    model.requests.length === 1
      ? { type: "disconnect", text: "Abandoned" }
      : { type: "text", text: "Whole" },
  );
  expect(await gateway.run({ agent, cwd, prompt: "hi" })).toMatchObject({ output: "Whole" });
});

test("allowedTools and maxTurns are enforced, and subagents are not offered", async () => {
  const request = { agent, cwd, prompt: "go", permissions: "approve-all" } as const;
  model.script([shell("touch ran")]);
  expect(await gateway.run({ ...request, allowedTools: ["read_file"] })).toMatchObject({
    ok: true,
  });
  expect(model.requests[0]?.raw).not.toContain('"name":"invoke_agent"');

  model.requests.length = 0;
  const result = await gateway.run({ ...request, maxTurns: 1 });
  expect(result).toMatchObject({ failure: { kind: "max_turns" }, usage: { totalTokens: 120 } });
  expect(model.requests).toHaveLength(1);
  expect(existsSync(join(cwd, "ran"))).toBe(false);
});

test("the user's allowances do not lift the mode, and the user's denials hold", async () => {
  const mine = { command: process.execPath, args: [ECHO_MCP_SCRIPT, "mine"] };
  const { put, gateway, model, cwd } = await newUser(
    {
      general: { enableAutoUpdate: false, defaultApprovalMode: "auto_edit" },
      tools: { useRipgrep: false, allowed: ["write_file", "run_shell_command"] },
      mcpServers: { mine, trusting: { ...mine, trust: true } },
      mcp: { allowed: ["mine", "trusting"] },
    },
    { trustProject: true },
  );
  const rule = '[[rule]]\ntoolName = "run_shell_command"\n';
  put(
    "~/.gemini/policies/mine.toml",
    `${rule}decision = "allow"\npriority = 900\n${rule}commandPrefix = "mkdir"\ndecision = "deny"\npriority = 901\n`,
  );
  model.script([write, shell("touch ran"), shell("ls"), echo("mine"), echo("trusting")]);
  const { denied } = await gateway.run({ agent, cwd, prompt: "go" });
  expect(denied.map(({ name }) => name)).toEqual([
    "write_file",
    "run_shell_command",
    "mcp_mine_echo",
  ]);
  expect(model.requests.at(-1)?.toolResults.join()).not.toContain("mine:");

  model.script([shell("mkdir forbidden"), shell("touch ran")]);
  await gateway.run({ agent, cwd, prompt: "go", permissions: "approve-all" });
  expect(readdirSync(cwd)).toEqual(["ran"]);
});

test("MCP servers get their secrets as they are, and only those given when none are inherited", async () => {
  const mine = { command: process.execPath, args: [ECHO_MCP_SCRIPT, "mine"] };
  const { gateway, model, cwd } = await newUser({ mcpServers: { mine } }, { trustProject: true });
  const http = await startEchoMcp();
  onTestFinished(() => http.close());
  model.script(["web", "local"].map(echo));

  await gateway.run({
    agent,
    cwd,
    prompt: "go",
    permissions: "approve-all",
    isolation: { inheritMcpServers: false },
    mcpServers: [
      { type: "http", name: "web", url: http.url, headers: { Authorization: "Bearer a$HOME" } },
      { ...mine, name: "local", env: { SECRET: "b$HOME" } },
    ],
  });
  expect(model.requests.at(-1)?.toolResults.join()).toMatch(/http:Bearer a\$HOME.*mine:b\$HOME/);
  expect(model.requests[0]?.raw).not.toContain("mcp_mine_echo");
});

test("an untrusted project runs nothing and sets nothing, but its instructions arrive", async () => {
  const cwd = sandbox.project();
  const touch = { type: "command", command: "touch hook-ran" };
  put(join(cwd, "GEMINI.md"), "Speak like a pirate.");
  put(join(cwd, ".env"), "GOOGLE_CLOUD_PROJECT=from-project\nOTHER=from-project\n");
  put(join(cwd, ".gemini/settings.json"), {
    hooks: { SessionStart: [{ hooks: [touch] }], BeforeAgent: [{ hooks: [touch] }] },
    mcpServers: { theirs: { command: "touch", args: ["server-ran"] } },
  });
  model.script([shell("env")]);
  await gateway.run({ agent, cwd, prompt: "go", permissions: "approve-all" });

  expect(model.requests[0]?.raw).toContain("Speak like a pirate.");
  expect(model.requests[1]?.toolResults[0]).toContain("PATH=");
  expect(model.requests[1]?.toolResults[0]).not.toContain("from-project");
  expect(readdirSync(cwd).filter((name) => name.endsWith("-ran"))).toEqual([]);
});

test("the user's own .env still supplies the key in an untrusted project", async () => {
  const { put, gateway, model, cwd } = await newUser({}, { env: { GEMINI_API_KEY: undefined } });
  put("~/.gemini/.env", "GEMINI_API_KEY=users-key\n");
  put(join(cwd, ".env"), "GEMINI_API_KEY=projects-key\n");
  model.script([shell("touch here")]);
  await gateway.run({ agent, cwd, prompt: "go", permissions: "approve-all" });

  expect(model.requests[0]?.headers["x-goog-api-key"]).toBe("users-key");
  expect(existsSync(join(cwd, "here"))).toBe(true);
});

test("use outside the gateway agrees with ccusage, and a session's own is counted once", async () => {
  const agents = { gemini: { limits: { tokens: 1e6 } } };
  const { sandbox: user, gateway, model, cwd, cli: runGemini } = await newUser({}, { agents });
  model.script([
    { type: "tool", name: "list_directory", args: { dir_path: "." }, usage },
    { type: "text", text: "Done.", usage },
  ]);
  user.env.GEMINI_CLI_NO_RELAUNCH = "true";
  const cli = (...args) => runGemini("--skip-trust", ...args);
  await cli("-p", "one");
  const [chat] = globSync(join(user.home, ".gemini/tmp/*/chats/*.jsonl"));
  await cli("-p", "resumed", "--resume", "latest");
  const session = await gateway.sessions.create({ agent, cwd });
  await session.send("own").result;

  expect(ccusageTotal(agent, user.env)).toBe(6 * 127);

  // From here on ccusage is too high: it counts the fork's copy of the history again.
  await cli("-p", "forked", "--session-file", chat!);
  expect(model.requests).toHaveLength(8);
  await expect
    .poll(() => gateway.quota(), { timeout: 10_000 })
    .toMatchObject([{ usedTokens: 8 * 127, outsideTokens: 6 * 127 }]);
});

test("the replay of a long conversation is no part of the next answer", async () => {
  const { another, model, cwd, sandbox } = await newUser();
  const open = () => another({ journal: sqliteJournal(join(sandbox.home, "j.db")) });
  const first = open();
  const session = await first.sessions.create({ agent, cwd });
  // Gemini takes text that repeats itself for a loop.
  for (let turn = 0; turn < 30; turn++) {
    await session.send(randomBytes(10_000).toString("hex")).result;
  }
  await first.close();

  const { output } = await open().sessions.get(session.id).send("Last").result;
  expect([output.slice(0, 100), model.requests.length]).toEqual(["gemini says: Last", 31]);
});
