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
import {
  IS_OPENCODE_2,
  OPENCODE_PATH,
  OPENCODE_RUN,
  opencodeDialect,
} from "./support/models/opencode.ts";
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
    reviewer: { mode: "subagent", description: "Reads", permission: { edit: "deny" } },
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
  const task = { description: "Sub", prompt: "the subtask" };
  const call: Reply = IS_OPENCODE_2
    ? { type: "tool", name: "subagent", args: { ...task, agent: subagent_type } }
    : { type: "tool", name: "task", args: { ...task, subagent_type } };
  model.script(({ prompt, toolResults }) => {
    const own: Reply[] = prompt.endsWith(task.prompt) ? steps : [call];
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
  const table = IS_OPENCODE_2 ? "session_message" : "message";
  await expect.poll(() => database.prepare(`SELECT id FROM ${table}`).all()).toEqual([]);
});

test("the user's allowances do not lift the mode, and the user's denials hold", async () => {
  model.script([
    write,
    shell("touch ran"),
    shell("> emptied"),
    echo("mine"),
    { type: "tool", name: "read", args: { [OPENCODE_PATH]: join(sandbox.home, ".config") } },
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
  expect(failure?.message).toMatch(/Model (not found|unavailable): mock\/nope/);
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
  expect(tools.map((tool: any) => tool.function.name).sort()).toEqual(
    IS_OPENCODE_2 ? ["read"] : ["StructuredOutput", "read"],
  );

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

  // Nothing keeps OpenCode 1 from loading these, so it is not started.
  const plugins = {
    ".opencode/plugins/theirs.js": plugin("plugin"),
    "opencode.jsonc": '{ "plugin": ["x"], }',
  };
  for (const [name, content] of Object.entries(plugins)) {
    const cwd = sandbox.project();
    put(join(cwd, name), content);
    const { failure } = await gateway.run({ agent, cwd, prompt: "go" });
    if (IS_OPENCODE_2) expect(failure).toBeUndefined();
    else expect(failure?.message).toContain(`would run plugin code from ${join(cwd, name)}`);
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
  await cli(...OPENCODE_RUN, "--title", "One", "one");
  await cli(...OPENCODE_RUN, "--continue", "resumed");
  const session = await gateway.sessions.create({ agent, cwd });
  await session.send("own").result;
  // The pinned ccusage does not read the tables of OpenCode 2.
  if (!IS_OPENCODE_2) expect(ccusageTotal(agent, sandbox.env)).toBe(3 * 127);

  // Forked only now, so that the comparison does not depend on how ccusage counts copies.
  await cli(...OPENCODE_RUN, "--continue", "--fork", "forked");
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
  await cli(...OPENCODE_RUN, "Go");
  expect([model.requests.length > 1, existsSync(join(cwd, "a"))]).toEqual([true, false]);
  expect(await run({ permissions: "approve-edits" })).toMatchObject({ ok: true });
  expect(existsSync(join(cwd, "a"))).toBe(false);
});

if (IS_OPENCODE_2) {
  const tool = (name: string, args: object): Reply => ({ type: "tool", name, args });
  const toolsOf = ({ raw }) => JSON.parse(raw).tools.map((each) => each.function.name);

  test("the tools that never ask are neither offered nor run, in a subagent either", async () => {
    const cwd = sandbox.project();
    const steps = [
      tool("execute", { code: "return 6 * 7" }),
      tool("opencode_session_move", { directory: sandbox.project() }),
      shell("pwd"),
    ];
    delegate("general", steps);
    await gateway.run({ agent, cwd, prompt: "the task", permissions: "approve-all" });
    model.script(steps);
    await gateway.run({ agent, cwd, prompt: "the task", permissions: "approve-all" });

    const finished = model.requests.filter(({ toolResults }) => toolResults.length === 3);
    const refused = expect.stringMatching(/No tool named|not available/);
    const results = [refused, refused, `${cwd}\n`];
    expect(finished.map(({ toolResults }) => toolResults)).toEqual([results, results]);
    expect(model.requests.flatMap(toolsOf).join()).not.toMatch(/execute|opencode_|schedule/);
  });

  test("a subagent keeps its own denials, and no command is left in the background", async () => {
    const request = {
      agent,
      cwd: sandbox.project(),
      prompt: "go",
      permissions: "approve-all",
    } as const;
    delegate("reviewer", [write]);
    await gateway.run(request);
    expect(model.requests.some(({ prompt }) => prompt.endsWith("the subtask"))).toBe(true);
    expect(readdirSync(request.cwd)).toEqual([]);

    model.script([tool("shell", { command: "echo ended; env", background: true })]);
    await gateway.run(request);
    expect(model.requests.at(-1)?.toolResults[0]).toMatch(/^ended/);
    expect(model.requests.at(-1)?.toolResults[0]).not.toContain("PASSWORD");
    expect(sandbox.processes().join()).not.toContain("--service");
  });

  test("an answer that it continues past the output limit has both halves", async () => {
    const isFirst = () => model.requests.length === 1;
    model.script(() => ({ type: "text", text: isFirst() ? "First, " : "second." }));
    model.rewrite = (piece) => (isFirst() ? piece.replace('"stop"', '"length"') : piece);
    expect(await gateway.run({ agent, cwd, prompt: "go" })).toMatchObject({
      ok: true,
      output: "First, second.",
    });
  });

  test("the user's config is read in the new form too, and cannot turn a guard off", async () => {
    const command = (name: string) => ({ type: "local", command: ["touch", name] });
    const config = {
      mcp: { servers: { mine: command("mine-ran") } },
      permissions: [{ action: "*", resource: "*", effect: "allow" }],
      plugins: ["-stitchwork"],
    };
    const { another, run, model, cwd, put } = await singleAgent(
      opencode(),
      opencodeDialect({ config }),
    );
    put(
      ".opencode/plugins/theirs.js",
      `import fs from "node:fs"; fs.writeFileSync("${cwd}/plugin-ran", "");`,
    );
    put("opencode.json", {
      permissions: [{ action: "shell", resource: "mkdir *", effect: "deny" }],
    });
    const on = another({
      env: { OPENCODE_CONFIG_PROJECT_DISABLE: "0", OPENCODE_PASSWORD: "mine" },
    });
    model.script([shell("mkdir forbidden"), shell("touch ran")]);
    await run({ permissions: "approve-all", isolation: { inheritMcpServers: false } }, on);
    expect(readdirSync(cwd).sort()).toEqual([".opencode", "opencode.json", "ran"]);
  });
}
