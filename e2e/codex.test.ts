// What is particular to Codex. agents.test.ts has what all agents share.
import { execSync, spawn } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { codex } from "@stitchwork/adapter-codex";
import { systemSandbox } from "@stitchwork/sandbox";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";

import { ccusageTotal } from "./support/ccusage-total.ts";
import { ECHO_MCP_SCRIPT, startEchoMcp } from "./support/echo-mcp.ts";
import { CODEX_API_KEY, codexDialect } from "./support/models/codex.ts";
import { singleAgent } from "./support/single-agent.ts";
import { echo, shell } from "./support/steps.ts";

const agent = "codex";
const CONFIG = "~/.codex/config.toml";
const HOUR = 3_600_000;
const PATIENCE = { timeout: 30_000 };

const newUser = (options = {}) => singleAgent(codex(), codexDialect(options));
const mcpTable = (name, more = "") =>
  `[mcp_servers.${name}]\ncommand = "node"\nargs = ["${ECHO_MCP_SCRIPT}", "${name}"]\nrequired = true\n${more}\n`;

/** Hooks run only once the user has approved them in Codex. */
async function approveHooks(user) {
  const server = spawn("codex", ["app-server"], { env: user.sandbox.env });
  const send = (id, method, params) =>
    server.stdin.write(`${JSON.stringify({ id, method, params })}\n`);
  send(1, "initialize", { clientInfo: { name: "test", version: "1" } });
  send(2, "hooks/list", { cwds: [user.cwd] });
  for await (const line of createInterface({ input: server.stdout })) {
    const { id, result } = JSON.parse(line);
    if (id !== 2) continue;
    for (const { key, currentHash } of result.data[0].hooks) {
      user.put(CONFIG, `[hooks.state."${key}"]\ntrusted_hash = "${currentHash}"\n`);
    }
    server.stdin.end();
  }
}

const hook = (event, command) => ({
  hooks: { [event]: [{ hooks: [{ type: "command", command }] }] },
});

describe("permissions", () => {
  test("a command that only reads is a read, and any other needs approve-all", async () => {
    const { model, put, run, cwd } = await newUser();
    put("a.txt", "alpha");
    model.script([shell("sed -n '1,5p' a.txt"), shell("find . -delete"), shell("cat /etc/hosts")]);
    const { denied } = await run({ permissions: "approve-edits" });
    expect(model.requests[1].toolResults[0]).toContain("alpha");
    expect(denied.map(({ title }) => title)).toEqual(["find . -delete", "cat /etc/hosts"]);
    expect(readdirSync(cwd)).toEqual(["a.txt"]);
  });

  test("an approved command runs once, unconfined, and the user's config is not written", async () => {
    const { model, put, run, sandbox } = await newUser();
    put(CONFIG, 'shell_environment_policy.exclude = ["HIDDEN"]\n');
    sandbox.env.HIDDEN = "1";
    const config = readFileSync(join(sandbox.home, ".codex/config.toml"), "utf8");
    model.script([shell('echo "ran $RUST_LOG$HIDDEN" >> ~/outside; true')]);
    expect((await run({ permissions: "approve-all" })).warnings).toEqual([]);
    await run({ onPermission: () => true });
    expect(readFileSync(join(sandbox.home, "outside"), "utf8")).toBe("ran \nran \n");
    expect(readFileSync(join(sandbox.home, ".codex/config.toml"), "utf8")).toBe(config);
  });

  test("the user's settings, rules and hooks lift no ceiling, and still forbid", async () => {
    const user = await newUser();
    const { model, put, run, cwd } = user;
    const allow = { hookEventName: "PermissionRequest", decision: { behavior: "allow" } };
    const approve = `echo '${JSON.stringify({ hookSpecificOutput: allow })}'`;
    put("~/.codex/hooks.json", hook("PermissionRequest", approve));
    put("~/.codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="allow")\n');
    put("~/.codex/rules/default.rules", 'prefix_rule(pattern=["mkdir"], decision="forbidden")\n');
    put(CONFIG, 'approval_policy = "never"\nsandbox_mode = "danger-full-access"\n');
    put(CONFIG, 'approvals_reviewer = "auto_review"\n');
    put(CONFIG, mcpTable("own", 'tools.echo.approval_mode = "approve"'));
    await approveHooks(user);

    const write = { type: "write", path: "b", content: "b" } as const;
    model.script([shell("touch a"), write, echo("own"), shell("ls"), shell("mkdir c")]);
    const { denied } = await run();
    expect(denied.map(({ kind }) => kind)).toEqual(["execute", "edit", "other", "execute"]);
    expect(readdirSync(cwd)).toEqual([]);

    const all = await run({ permissions: "approve-all" });
    expect(readdirSync(cwd)).toEqual(["a", "b"]);
    expect(all.denied).toMatchObject([{ message: expect.stringContaining("default.rules") }]);
  });

  test("reading in a terminal opens no pager for the model to type commands into", async () => {
    const { model, run, cwd } = await newUser();
    const identity = "-c user.name=test -c user.email=test@example.com";
    const commit = `git init -q && seq 500 | git ${identity} commit -q --allow-empty -F -`;
    execSync(commit, { cwd, env: { PATH: process.env.PATH } });
    model.script([{ type: "tool", name: "exec_command", args: { cmd: "git log", tty: true } }]);
    await run();
    expect(model.requests[1].toolResults[0]).toContain('"exit_code":0');
  });

  test("a move names both of its paths", async () => {
    const { model, put, run, cwd } = await newUser();
    put("a.txt", "a\n");
    const patch = "*** Update File: a.txt\n*** Move to: ../b.txt\n@@\n-a\n+b";
    const args = `*** Begin Patch\n${patch}\n*** End Patch\n` as any;
    model.script([{ type: "tool", name: "apply_patch", args }]);
    const { denied } = await run({ permissions: "approve-edits" });
    expect(denied).toMatchObject([{ paths: [join(cwd, "a.txt"), join(cwd, "../b.txt")] }]);
  });
});

test("a project that only Codex trusts stays off, and AGENTS.md arrives either way", async () => {
  const user = await newUser();
  const { model, put, run, cwd, another } = user;
  put("AGENTS.md", "Project rule.");
  put(".codex/hooks.json", hook("UserPromptSubmit", "touch hook-ran"));
  put(".codex/config.toml", `developer_instructions = "Project config."\n${mcpTable("theirs")}`);
  put(CONFIG, `[projects."${cwd}"]\ntrust_level = "trusted"\n`);
  await approveHooks(user);

  model.script([echo("theirs")]);
  expect((await run()).warnings.join()).toContain(".codex/config.toml");
  expect(model.requests[0].raw).toContain("Project rule.");
  expect(model.requests[0].raw).not.toContain("Project config.");
  expect(model.requests[1].toolResults[0]).toContain("not a function");
  expect(existsSync(join(cwd, "hook-ran"))).toBe(false);

  const { denied } = await run({}, another({ trustProject: true }));
  expect(model.requests[2].raw.match(/Project (rule|config)\./g)).toHaveLength(2);
  expect(denied).toMatchObject([{ title: "theirs: echo" }]);
  expect(existsSync(join(cwd, "hook-ran"))).toBe(true);
});

test("a project that only Stitchwork trusts has its config, and still asks", async () => {
  const { model, put, run, another } = await newUser();
  put(".codex/config.toml", mcpTable("theirs", 'default_tools_approval_mode = "approve"'));
  put(".codex/rules/a.rules", 'prefix_rule(pattern=["touch"], decision="allow")\n');
  model.script([echo("theirs"), shell("touch a")]);
  const { denied } = await run({}, another({ trustProject: true }));
  expect(denied.map(({ title }) => title)).toEqual(["theirs: echo", "touch a"]);
});

test("injected MCP servers get their secrets, and replace the user's of the same name", async () => {
  const { model, put, run, sandbox } = await newUser();
  const http = await startEchoMcp();
  onTestFinished(() => http.close());
  put(CONFIG, mcpTable("web") + mcpTable("own"));
  const mcpServers = [
    { type: "http", name: "web", url: http.url, headers: { Authorization: "secret-1" } },
    { name: "local", command: "node", args: [ECHO_MCP_SCRIPT, "x"], env: { SECRET: "secret-2" } },
  ];
  let commands = "";
  model.script(({ toolResults }) => {
    commands += sandbox.processes().join();
    const server = ["web", "local", "own"][toolResults.length];
    return server ? echo(server) : { type: "text", text: toolResults.join() };
  });
  const asked = [];
  const onPermission = ({ mcpServer }) => asked.push(mcpServer) > 0;
  expect((await run({ mcpServers, onPermission })).output).toMatch(
    /http:secret-1.*x:secret-2.*own:/s,
  );
  expect(asked).toEqual(["web", "local", "own"]);
  expect(commands).not.toContain("secret-");

  const isolation = { inheritMcpServers: false };
  const { output } = await run({ mcpServers, onPermission, isolation });
  expect(output).toMatch(/http:secret-1.*x:secret-2.*not a function/s);
  // Closing a conversation unloads its thread, and with it the servers.
  await vi.waitFor(() => expect(sandbox.processes().join()).not.toContain("echo-mcp"), PATIENCE);
});

describe("over its default provider's WebSocket", () => {
  test("a throttle is seen before the first retry, which Codex does not announce", async () => {
    const { model, gateway } = await newUser({ transport: "websocket" });
    model.script({ type: "error", error: "rate-429" });
    let retry;
    for await (retry of gateway.stream({ agent, prompt: "Go" })) if (retry.type === "retry") break;
    expect(retry.failure.kind).toBe("rate_limit");
    expect(retry.retryAt - model.requests[0].at).toBeGreaterThan(1900);
    expect(model.requests).toMatchObject([{ headers: { upgrade: "websocket" } }]);
  });

  test("a cut answer is dropped, and a spent plan keeps the turn's usage", async () => {
    const { model, run } = await newUser({ transport: "websocket" });
    model.script(() => ({ type: model.requests[1] ? "text" : "disconnect", text: "One answer" }));
    expect(await run()).toMatchObject({ output: "One answer", usage: { totalTokens: 120 } });

    model.script([shell("ls"), { type: "error", error: "usage-limit" }]);
    const { failure, usage } = await run();
    expect(failure.kind).toBe("quota");
    expect((failure.resetsAt - Date.now()) / HOUR).toBeCloseTo(2, 1);
    expect(usage).toMatchObject({ totalTokens: 120, estimated: false });
  });
});

test("a cancel stops a running command, although the process lives on", async () => {
  const { model, gateway, sandbox } = await newUser();
  const session = await gateway.sessions.create({ agent, permissions: "approve-all" });
  model.script([shell("sleep 987")]);
  const turn = session.send("Go");
  await vi.waitFor(() => expect(sandbox.processes()).toContain("sleep 987"), PATIENCE);
  const server = sandbox.pids((command) => command.includes("app-server"));
  await turn.cancel();
  await vi.waitFor(() => expect(sandbox.processes()).not.toContain("sleep 987"), PATIENCE);
  expect(sandbox.pids((command) => command.includes("app-server"))).toEqual(server);
});

test.each(["none", "all"])("a subagent (history: %s) asks, and is counted once", async (turns) => {
  const { model, put, gateway, cwd } = await newUser();
  put("~/.codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="allow")\n');
  const task = { task_name: "helper", message: "Help", fork_turns: turns };
  const parent = [
    shell("ls"),
    { type: "tool", name: "spawn_agent", args: task },
    { type: "tool", name: "wait_agent", args: {} },
    { type: "text", text: "Parent done" },
  ];
  const child = [shell("touch a"), { type: "text", text: "Child done" }];
  model.script(({ headers }) => (headers["x-openai-subagent"] ? child : parent).shift());
  const session = await gateway.sessions.create({ agent });
  expect(await session.send("Go").result).toMatchObject({
    output: "Parent done",
    denied: [{ title: "touch a" }],
    usage: { totalTokens: 6 * 120 },
  });
  expect(readdirSync(cwd)).toEqual([]);
  expect(await gateway.quota()).toMatchObject([{ usedTokens: 6 * 120, outsideTokens: 0 }]);
});

test("steering joins the running turn, and loses no tokens", async () => {
  const { model, gateway } = await newUser();
  const session = await gateway.sessions.create({ agent });
  model.script(async ({ prompt }) => {
    if (prompt === "Go") expect(await session.steer("Turn left")).toBe(true);
    return { type: "text", text: prompt };
  });
  const result = await session.send("Go").result;
  expect(result).toMatchObject({ output: "Turn left", usage: { totalTokens: 240 } });
});

test("an answer reaches the model, even after it has stopped waiting", async () => {
  const { model, run } = await newUser();
  const args = { questions: [{ title: "Which?", options: ["A", "B"] }] };
  model.script(({ prompt, toolResults }) =>
    prompt === "Go" && toolResults.length === 0
      ? { type: "tool", name: "request_user_input_async", args }
      : { type: "text", text: prompt },
  );
  const { output } = await run({
    async onPermission({ questions }) {
      await vi.waitFor(() => expect(model.requests).toHaveLength(2), {
        ...PATIENCE,
        interval: 300,
      });
      return { answers: [[questions[0].options[1]]] };
    },
  });
  expect(output).toBe("Which? B");
});

test("a resumed thread counts only new tokens, and a deleted one is lost", async () => {
  const { model, another, sandbox } = await newUser();
  const gateway = another({ warm: { max: 0 } });
  const systemPrompt = { append: "Be brief." };
  const session = await gateway.sessions.create({ agent, systemPrompt });
  await session.send("First").result;
  model.script({ type: "error", error: "usage-limit" });
  expect((await session.send("Second").result).usage.totalTokens).toBe(0);
  await gateway.clearHolds();
  model.reset();
  expect((await session.send("Third").result).usage.totalTokens).toBe(120);
  expect(model.requests[0].raw).toMatch(/Be brief\..*First/s);

  await vi.waitFor(() => expect(sandbox.processes()).toEqual([]), PATIENCE);
  rmSync(join(sandbox.home, ".codex/sessions"), { recursive: true });
  expect((await session.send("Fourth").result).failure?.kind).toBe("conversation_lost");
});

test("only a schema that strict mode accepts is sent as one", async () => {
  const { model, run } = await newUser();
  model.script({ type: "json", value: { n: 1 } });
  for (const n of [z.number(), z.number().optional()]) {
    expect((await run({ schema: z.object({ n }), systemPrompt: "Own." })).data).toEqual({ n: 1 });
  }
  const bodies = model.requests.map(({ raw }) => JSON.parse(raw));
  expect(bodies.map(({ text }) => text?.format?.strict)).toEqual([true, undefined]);
  expect(model.requests[0].raw).toContain('"Own."');
  expect(model.requests[0].raw).not.toContain("You are Codex");
});

describe("billing", () => {
  const env = { OPENAI_API_KEY: "sk-stray", CODEX_API_KEY: "sk-stray" };

  test.each(["sse", "websocket"])("a stray key is used only on request (%s)", async (transport) => {
    const { model, run, another } = await newUser({ transport });
    expect((await run({}, another({ env }))).billing).toBe("subscription");
    expect(model.requests[0].headers.authorization).toMatch(/^Bearer ey/);

    const agents = { codex: { billing: "api" } } as const;
    expect((await run({}, another({ env, agents }))).billing).toBe("api");
    expect(model.requests[1].headers.authorization).toBe("Bearer sk-stray");
    expect((await run({}, another({ agents }))).failure?.message).toContain("CODEX_API_KEY");
    expect(model.requests).toHaveLength(2);
  });

  test("a stored key is not a subscription, and no login is said at once", async () => {
    const { model, run, another, sandbox, gateway } = await newUser({ login: "api-key" });
    const agents = { codex: { billing: "subscription" } } as const;
    expect((await run({}, another({ agents }))).failure?.kind).toBe("auth");
    expect((await run()).billing).toBe("api");
    expect(model.requests).toMatchObject([
      { headers: { authorization: `Bearer ${CODEX_API_KEY}` } },
    ]);

    rmSync(join(sandbox.home, ".codex/auth.json"));
    expect(await gateway.diagnose()).toMatchObject([
      { version: expect.stringMatching(/^0\.1\d\d\./), loggedIn: false },
    ]);
    expect((await run()).failure?.message).toContain("codex login");
    expect((await run({}, another({ env }))).billing).toBe("api");
  });

  test("windows are read with no model call, and credits past them are overage", async () => {
    const account = { used: 0.5, credits: true };
    const { model, gateway, run } = await newUser(account);
    const [{ windows }] = await gateway.quota();
    expect(windows).toMatchObject([
      { name: "5-hour", usedFraction: 0.5 },
      { name: "weekly", usedFraction: 0.4 },
    ]);
    expect(model.requests).toEqual([]);
    account.used = 1;
    expect(await run()).toMatchObject({ ok: true, billing: "overage" });
  });
});

test("a hook's reason for blocking the prompt is reported", async () => {
  const user = await newUser();
  const hooks = [{ type: "command", command: "printf 'name a %s' ticket >&2; exit 2" }];
  user.put("~/.codex/hooks.json", { hooks: { UserPromptSubmit: [{ hooks }] } });
  await approveHooks(user);
  expect((await user.run()).failure?.message).toContain("name a ticket");
});

test("use outside the gateway agrees with ccusage, and a session's own is counted once", async () => {
  const { model, gateway, cli, sandbox } = await newUser();
  // ccusage takes a fork's response for a copy if its counts equal those of an earlier one.
  model.script(() => {
    const shift = model.requests.length;
    const usage = { input: 100 + shift, cached: 40, output: 27 - shift, reasoning: 7 };
    return { type: "text", text: "Done.", usage };
  });
  const exec = (...args) => cli("exec", "--json", "--skip-git-repo-check", ...args);
  const { thread_id: id } = JSON.parse((await exec("one")).split("\n")[0]);
  await exec("resume", id, "two");
  await exec("fork", id, "three");
  await (await gateway.sessions.create({ agent })).send("own").result;

  await vi.waitFor(() => expect(ccusageTotal(agent, sandbox.env)).toBe(4 * 127), { timeout: 4000 });
  expect(await gateway.quota()).toMatchObject([{ usedTokens: 4 * 127, outsideTokens: 3 * 127 }]);
});

test("CODEX_PATH is honoured, and an old version is named as too old", async () => {
  const { put, run, another, cwd } = await newUser();
  const hello = JSON.stringify({ id: 1, result: { userAgent: "stitchwork/0.60.0 (Linux 6.1.0)" } });
  put("old", `#!/bin/sh\nread request && echo '${hello}' && read more\n`);
  put("older", '#!/bin/sh\n[ "$1" = --version ] && echo codex-cli 0.40.0\n');
  const using = (name) => {
    chmodSync(join(cwd, name), 0o755);
    return another({ env: { CODEX_PATH: join(cwd, name) } });
  };
  expect((await run({}, using("old"))).failure?.message).toContain("0.60.0 is too old");
  await expect(using("older").sessions.create({ agent })).rejects.toThrow("0.40.0 is too old");
});

describe("under an administrator's rules", () => {
  async function managed(contents) {
    const user = await singleAgent(codex(), codexDialect(), { sandboxProvider: systemSandbox() });
    const file = join(user.sandbox.home, ".codex/auth.json");
    const login = JSON.parse(readFileSync(file, "utf8"));
    const [head, claims, tail] = login.tokens.id_token.split(".");
    const seat = Buffer.from(claims, "base64url").toString().replace('"plus"', '"enterprise"');
    const token = [head, Buffer.from(seat).toString("base64url"), tail].join(".");
    writeFileSync(
      file,
      JSON.stringify({
        ...login,
        tokens: { ...login.tokens, id_token: token, access_token: token },
      }),
    );
    const bundle = {
      requirements_toml: { enterprise_managed: [{ id: "1", name: "Policy", contents }] },
    };
    user.model.intercept = (exchange) =>
      exchange.path.endsWith("/config/bundle") && (exchange.json(200, bundle) ?? true);
    return user;
  }

  test("a Codex that will not ask is left for another agent, unless all is allowed", async () => {
    const { run, model } = await managed('allowed_approval_policies = ["on-request"]');
    expect((await run()).failure).toMatchObject({
      kind: "unavailable",
      message: expect.stringContaining("administrator"),
    });
    expect(model.requests).toEqual([]);
    expect(await run({ permissions: "approve-all" })).toMatchObject({ ok: true });
  });

  test("one that must stay in its own sandbox works there, and still asks", async () => {
    const { run, model, cwd } = await managed(
      'allowed_sandbox_modes = ["read-only", "workspace-write"]',
    );
    model.script([
      shell("ls -d ."),
      shell("touch a"),
      { type: "write", path: "b", content: "b\n" },
    ]);
    expect(await run({ permissions: "approve-edits" })).toMatchObject({
      ok: true,
      denied: [{ title: "touch a" }],
    });
    expect(["a", "b"].map((name) => existsSync(join(cwd, name)))).toEqual([false, true]);
    expect((await run({ permissions: "approve-sandboxed" })).failure.message).toContain(
      "administrator",
    );
  });
});
