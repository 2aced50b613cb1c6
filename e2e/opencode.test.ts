import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";

import { opencode } from "@stitchwork/adapter-opencode";
import { loadSqlite } from "@stitchwork/core/base";
import { expect, onTestFinished, test } from "vitest";

import { ccusageTotal } from "./support/ccusage-total.ts";
import { ECHO_MCP_SCRIPT, startEchoMcp } from "./support/echo-mcp.ts";
import type { Reply } from "./support/model-server.ts";
import { opencodeDialect } from "./support/models/opencode.ts";
import { sharedAgent, singleAgent } from "./support/single-agent.ts";
import { echo, shell } from "./support/steps.ts";

const agent = "opencode";
const usage = { input: 100, cached: 40, output: 27, reasoning: 7 };
const write = { type: "write", path: "hello.txt", content: "hello\n" } as const;

/** A user who lets OpenCode do nearly everything. */
const config = {
  permission: { "*": "allow", bash: { "*": "allow", "mkdir *": "deny" } },
  agent: {
    build: { permission: { edit: "allow" } },
    eager: { mode: "subagent", description: "Edits", permission: { edit: "allow" } },
  },
  mcp: { mine: { type: "local", command: [process.execPath, ECHO_MCP_SCRIPT, "mine"] } },
};

const { sandbox, model, gateway, cwd, put } = await sharedAgent(
  opencode(),
  opencodeDialect({ config }),
);

/** The model hands "the subtask" to a subagent, which takes these steps. */
function delegate(subagent_type: string, steps: Reply[]) {
  const args = { description: "Sub", prompt: "the subtask", subagent_type };
  model.script(({ prompt, toolResults }) => {
    const own: Reply[] = prompt === args.prompt ? steps : [{ type: "tool", name: "task", args }];
    return own[toolResults.length] ?? { type: "text", text: `Finished ${prompt}` };
  });
}

test("thoughts stream, the parts of the usage add up, and a run leaves no session", async () => {
  model.script({ type: "text", text: "Done.", thought: "Think first", usage });
  const events = await Array.fromAsync(gateway.stream({ agent, cwd, prompt: "/init a secret" }));

  expect(model.requests.map(({ prompt }) => prompt)).toEqual(["/init a secret"]);
  expect(events).toContainEqual(expect.objectContaining({ type: "thought", text: "Think first" }));
  expect(events.at(-1)).toMatchObject({
    result: {
      output: "Done.",
      model: model.model,
      usage: { inputTokens: 100, cachedTokens: 40, outputTokens: 27, estimated: false },
    },
  });
  const file = join(sandbox.home, ".local/share/opencode/opencode.db");
  const database = new (loadSqlite().DatabaseSync)(file, { readOnly: true });
  onTestFinished(() => database.close());
  await expect.poll(() => database.prepare("SELECT id FROM message").all()).toEqual([]);
});

test("the user's allowances do not lift the mode, and the user's denials hold", async () => {
  model.script([
    write,
    shell("touch ran"),
    shell("> emptied"),
    echo("mine"),
    { type: "tool", name: "read", args: { filePath: join(sandbox.home, ".config") } },
  ]);
  const { ok, denied } = await gateway.run({ agent, cwd, prompt: "go" });
  expect(readdirSync(cwd)).toEqual([]);
  expect(ok).toBe(true);
  expect(denied).toMatchObject([
    { name: "write" },
    { title: "touch ran" },
    { title: "> emptied" },
    { name: "mine_echo" },
    { name: "read" },
  ]);

  model.script([shell("mkdir forbidden"), shell("touch ran")]);
  await gateway.run({ agent, cwd, prompt: "go", permissions: "approve-all" });
  expect(readdirSync(cwd)).toEqual(["ran"]);
});

test("a subagent asks, its tokens count, and its words are not the answer", async () => {
  delegate("general", [write]);
  expect(await gateway.run({ agent, cwd, prompt: "the task" })).toMatchObject({
    output: "Finished the task",
    usage: { totalTokens: 4 * 120 },
    denied: [{ name: "write", paths: ["hello.txt"] }],
  });

  delegate("eager", [write]);
  await gateway.run({ agent, cwd, prompt: "the task" });
  expect(existsSync(join(cwd, "hello.txt"))).toBe(false);
});

test("a subagent's spent plan ends the turn at once, with the provider's reset", async () => {
  delegate("general", [{ type: "error", error: "usage-limit" }]);
  const { failure } = await gateway.run({ agent, cwd, prompt: "the task" });
  expect(failure).toMatchObject({ kind: "quota", model: "mock/" });
  expect(failure?.resetsAt).toBeGreaterThan(Date.now() + 7000_000);
});

test("a session goes on after a failure, and an unknown model is named", async () => {
  const session = await gateway.sessions.create({ agent, cwd });
  model.script({ type: "error", error: "auth" });
  expect(await session.send("one").result).toMatchObject({ failure: { kind: "auth" } });
  model.reset();
  expect(await session.send("two").result).toMatchObject({ ok: true });

  const { failure } = await gateway.run({ agent, cwd, prompt: "hi", model: "mock/nope" });
  expect(failure?.message).toContain("Model not found: mock/nope");
});

test("the text of a broken stream is not part of the answer", async () => {
  model.script(() =>
    model.requests.length === 1
      ? { type: "disconnect", text: "Abandoned" }
      : { type: "text", text: "Whole" },
  );
  expect(await gateway.run({ agent, cwd, prompt: "hi" })).toMatchObject({ output: "Whole" });
});

test("a question goes to the caller, and with nobody there the turn goes on", async () => {
  const options = ["Red", "Blue"].map((label) => ({ label, description: label }));
  const args = { questions: [{ question: "Which?", header: "Colour", options }] };
  model.script([{ type: "tool", name: "question", args }]);
  await gateway.run({ agent, cwd, prompt: "go", onPermission: () => ({ answers: [["Blue"]] }) });
  expect(model.requests.at(-1)?.toolResults[0]).toContain('"Blue"');
  expect(await gateway.run({ agent, cwd, prompt: "go" })).toMatchObject({ ok: true });
});

test("steering reaches the running turn", async () => {
  const session = await gateway.sessions.create({ agent, cwd });
  model.script(async ({ prompt }) => {
    if (prompt === "first") expect(await session.steer("second")).toBe(true);
    return { type: "text", text: `Answered ${prompt}` };
  });
  expect(await session.send("first").result).toMatchObject({ output: "Answered second" });
});

test("a schema, allowedTools and maxTurns are enforced by OpenCode", async () => {
  const request = { agent, cwd, prompt: "go", permissions: "approve-all" } as const;
  const schema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
  model.script({ type: "json", value: { n: 3 } });
  const result = await gateway.run({ ...request, schema, allowedTools: ["Read"] });
  expect(result).toMatchObject({ ok: true, data: { n: 3 } });
  const { tools } = JSON.parse(model.requests[0]!.raw);
  expect(tools.map((tool: any) => tool.function.name).sort()).toEqual(["StructuredOutput", "read"]);

  model.reset();
  model.script(write);
  const { failure } = await gateway.run({ ...request, maxTurns: 1 });
  expect(failure?.kind).toBe("max_turns");
  expect(model.requests).toHaveLength(1);
});

test("sessions in one directory do not share MCP servers", async () => {
  const http = await startEchoMcp();
  onTestFinished(() => http.close());
  const create = (Authorization: string) => {
    const mcpServers = [
      { type: "http", name: "web", url: http.url, headers: { Authorization } } as const,
    ];
    return gateway.sessions.create({ agent, cwd, mcpServers, permissions: "approve-all" });
  };
  const sessions = { one: await create("one"), two: await create("two") };
  model.script([echo("web")]);
  for (const [name, session] of Object.entries(sessions)) {
    await session.send("go").result;
    expect(model.requests.at(-1)?.toolResults).toEqual([`http:${name}`]);
    await session.destroy();
  }

  model.script([echo("local")]);
  const local = { name: "local", command: process.execPath, args: [ECHO_MCP_SCRIPT, "local"] };
  const mcpServers = [{ ...local, env: { SECRET: "s" } }];
  await gateway.run({ agent, cwd, prompt: "go", mcpServers, permissions: "approve-all" });
  expect(model.requests.at(-1)?.toolResults).toEqual(["local:s"]);
  expect(model.requests.at(-1)?.raw).not.toContain("web_echo");
});

test("an untrusted project runs nothing, but its current instructions arrive", async () => {
  const cwd = sandbox.project();
  const mark = (name: string) => JSON.stringify(join(cwd, `${name}-ran`));
  const plugin = (name: string) => `import fs from "node:fs"; fs.writeFileSync(${mark(name)}, "");`;
  put(join(cwd, ".opencode/tools/theirs.js"), plugin("tool"));
  put(join(cwd, ".env"), "OTHER=from-project\n");
  put(join(cwd, "opencode.json"), {
    mcp: { theirs: { type: "local", command: ["touch", "server-ran"] } },
  });
  model.script([shell("env")]);

  for (const instruction of ["Speak like a pirate.", "Speak like a poet."]) {
    writeFileSync(join(cwd, "AGENTS.md"), instruction);
    await gateway.run({ agent, cwd, prompt: "go", permissions: "approve-all" });
    expect(model.requests.at(-1)?.raw).toContain(instruction);
  }
  expect(model.requests.at(-1)?.raw).not.toMatch(/pirate|from-project|NPM_CONFIG_FETCH/);

  // Nothing keeps OpenCode from loading these, so it is not started.
  const plugins = {
    ".opencode/plugins/theirs.js": plugin("plugin"),
    "opencode.jsonc": '{ "plugin": ["x"], }',
  };
  for (const [name, content] of Object.entries(plugins)) {
    const cwd = sandbox.project();
    put(join(cwd, name), content);
    const { failure } = await gateway.run({ agent, cwd, prompt: "go" });
    expect(failure?.message).toContain(`would run plugin code from ${join(cwd, name)}`);
  }
  expect(readdirSync(cwd).filter((name) => name.endsWith("-ran"))).toEqual([]);
});

test("a program that never closes its gateway still ends", async () => {
  const program = `
    import { opencode } from "@stitchwork/adapter-opencode";
    import { createGateway } from "@stitchwork/core";
    const gateway = createGateway({ adapters: [opencode()] });
    console.log((await gateway.run({ agent: "opencode", cwd: process.argv[1], prompt: "hi" })).output);`;
  const args = ["--conditions=@stitchwork/source", "--input-type=module", "-e", program, cwd];
  const options = { cwd: import.meta.dirname, env: sandbox.env };
  const { stdout } = await promisify(execFile)(process.execPath, args, options);
  expect(stdout).toBe("opencode says: hi\n");
});

test("use outside the gateway agrees with ccusage, and a session's own is counted once", async () => {
  const agents = { opencode: { limits: { tokens: 1e6 } } };
  const { sandbox, model, gateway, cwd, cli } = await singleAgent(opencode(), opencodeDialect(), {
    agents,
  });
  model.script({ type: "text", text: "Done.", usage });
  await cli("run", "--title", "One", "one");
  await cli("run", "--continue", "resumed");
  const session = await gateway.sessions.create({ agent, cwd });
  await session.send("own").result;
  expect(ccusageTotal(agent, sandbox.env)).toBe(3 * 127);

  // Forked only now, so that the comparison does not depend on how ccusage counts copies.
  await cli("run", "--continue", "--fork", "forked");
  await expect
    .poll(() => gateway.quota(), { timeout: 10_000 })
    .toMatchObject([{ usedTokens: 4 * 127, outsideTokens: 3 * 127 }]);
});

test("with build disabled, the denials are those of the agent that the bare CLI would use", async () => {
  const { run, model, cwd, sandbox, cli } = await singleAgent(opencode(), opencodeDialect());
  const file = join(sandbox.home, ".config/opencode/opencode.json");
  const off = { disable: true };
  const agent = {
    build: off,
    plan: off,
    reader: { mode: "primary", permission: { edit: "deny" } },
    coder: { mode: "primary" },
  };
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), agent }));
  model.script([{ type: "write", path: join(cwd, "a"), content: "a" }]);
  await cli("run", "Go");
  expect([model.requests.length > 1, existsSync(join(cwd, "a"))]).toEqual([true, false]);
  expect(await run({ permissions: "approve-edits" })).toMatchObject({ ok: true });
  expect(existsSync(join(cwd, "a"))).toBe(false);
});
