import { execSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";

import { createGateway } from "@stitchwork/core";
import { fakeAdapter } from "@stitchwork/core/testing";
import { expect, onTestFinished, test } from "vitest";

import { Workspace } from "../../cli/fixtures/workspace.ts";
import { configJsonSchema, gatewayOptions, grantTrust, loadConfig, readConfig } from "./index.ts";

const FILE = "stitchwork.config.json";

function setUp(user, project) {
  const space = new Workspace(user);
  const file = space.write(FILE, project);
  return { space, file, source: { cwd: space.cwd, env: space.env } };
}

function open(options) {
  const gateway = createGateway(options);
  onTestFinished(() => gateway.close());
  return gateway;
}

test("a trusted project's file is laid over the user's, with paths from each file's folder", () => {
  const { space, source } = setUp(
    { cooldownMinutes: 1, agents: { codex: { binary: "~/codex", limits: { tokens: 5 } } } },
    '\uFEFF// Ours\r\n{ "agents": { "codex": { "limits": { "requests": 2, } }, "x": { "command": "./x" } } }',
  );
  mkdirSync(join(space.cwd, ".git"));
  mkdirSync(join(space.cwd, "src"));
  const { values } = readConfig({ ...source, cwd: join(space.cwd, "src"), trustProject: true });
  expect(values).toEqual({
    cooldownMinutes: 1,
    ledgerPath: join(space.env.HOME, ".stitchwork/ledger.db"),
    agents: {
      codex: { binary: join(space.env.HOME, "codex"), limits: { tokens: 5, requests: 2 } },
      x: { command: join(space.cwd, "x"), args: [] },
    },
  });
});

test.each([
  [{ timeoutSecond: 1 }, 'Did you mean "timeoutSeconds"?'],
  [{ agents: { codex: { limits: { Token: 1 } } } }, 'Did you mean "tokens"?'],
  [{ mcpServers: [{ name: "a", command: "b", arg: [] }] }, 'Did you mean "args"?'],
  [{ agents: { cluade: { enabled: false } } }, 'Did you mean "claude"?'],
  [{ agents: { auto: { command: "x" } } }, 'not "auto"'],
  [{ defaultAgent: "gemni" }, 'Did you mean "gemini"?'],
  [{ windowMinutes: 1e300 }, "at most a year"],
  [{ maxFallbacks: "2" }, "maxFallbacks: expected number"],
  [{ ledgerPath: "a", ledgerUrl: "redis://b" }, "Remove one"],
  [{ auth: { key: "sk-secret" } }, "not the secret itself"],
  [{ ledgerUrl: "http://me:sk-secret@b" }, "redis://"],
  ['{\n  "a": 1\n  "b": 2 }', ":3:3: this is not JSON (comma expected)"],
  ["[]", "expected object"],
  ["[".repeat(500_000), "nested too deeply"],
  [Buffer.from("\uFEFF{}", "utf16le"), "not UTF-8"],
  [" ".repeat(2 ** 20 + 1), "over 1 MiB"],
])("bad config %# names its file and the next step", (content, message) => {
  const { source, file } = setUp({}, content);
  const read = () => readConfig({ ...source, configFile: FILE });
  expect(read).toThrow(expect.objectContaining({ code: "INVALID_CONFIG" }));
  expect(read).toThrow(file);
  expect(read).toThrow(message);
  expect(read).not.toThrow("sk-secret");
});

test("an untrusted project may tighten", () => {
  const project = {
    timeoutSeconds: 60,
    windowMinutes: 600,
    defaultPermissions: "deny-all",
    limits: { maxDepth: 1 },
    agents: { codex: { limits: { tokens: 5 } } },
  };
  const same = { cooldownMinutes: 15, skillsDir: "prompts" };
  const { space, source } = setUp({ agents: { codex: { limits: { tokens: 9 } } } }, {});
  space.write(FILE, { ...project, ...same });
  const config = readConfig(source);
  expect(config).toMatchObject({ values: project, notices: [], trusted: false });
  expect(config.skillFolders[0]).toBe(join(space.cwd, "prompts"));
});

test.each([
  ["timeoutSeconds", { timeoutSeconds: 3601 }],
  ["timeoutSeconds", { timeoutSeconds: null }],
  ["windowMinutes", { windowMinutes: 1 }],
  ["cooldownMinutes", { cooldownMinutes: 9999 }],
  ["defaultPermissions", { defaultPermissions: "approve-edits" }],
  ["maxPermissions", { maxPermissions: "approve-all" }],
  ["permissionPolicy.autoApprove", { permissionPolicy: { autoApprove: ["*"] } }],
  ["defaultAgent", { defaultAgent: "opencode" }],
  ["outsideUsage", { outsideUsage: false }],
  ["limits.maxDepth", { limits: { maxDepth: 9 } }],
  ["ledgerPath", { ledgerPath: "empty.db" }],
  ["demo", { demo: true }],
  ["skillsDir", { skillsDir: "../home" }],
  ["skillsDir", { skillsDir: "link" }],
  ["mcpServers", { mcpServers: [{ name: "a", command: "b" }] }],
  ["agents.new", { agents: { new: { adapter: "./run-me.js" } } }],
  ["agents.constructor", { agents: { constructor: { command: "x" } } }],
  ["agents.codex.binary", { agents: { codex: { binary: "./x" } } }],
  ["agents.codex.billing", { agents: { codex: { billing: "api" } } }],
  ["agents.codex.allowMetered", { agents: { codex: { allowMetered: true } } }],
  ["agents.codex.enabled", { agents: { codex: { enabled: false } } }],
  ["agents.codex.limits.tokens", { agents: { codex: { limits: { tokens: 10 } } } }],
  ["agents.cursor.enabled", { agents: { cursor: { enabled: true } } }],
])("an untrusted project cannot set %s, and the user is told", (key, project) => {
  const { space, source } = setUp({ agents: { codex: { limits: { tokens: 9 } } } }, project);
  symlinkSync(space.env.HOME, join(space.cwd, "link"));
  const { values, notices } = readConfig(source);
  expect(values).toEqual(readConfig({ ...source, configFile: false }).values);
  expect(notices).toEqual([expect.stringContaining(`skipped: ${key}. `)]);
});

test("a limit opts in to per-token bills only once its project is trusted", async () => {
  const { source } = setUp({}, { agents: { opencode: { limits: { requests: 5 } } } });
  const adapters = [fakeAdapter({ id: "codex" }), fakeAdapter({ id: "opencode", billing: "api" })];
  const gateway = () => open(gatewayOptions(readConfig(source), { adapters }));

  const isEligible = async () => (await gateway().explain()).verdicts[1].eligible;
  expect(await isEligible()).toBe(false);
  expect((await gateway().quota())[1].requestLimit).toBe(5);
  grantTrust(source);
  expect(await isEligible()).toBe(true);
});

test("trust covers one project, until its file changes", () => {
  const { space, source } = setUp({}, { timeoutSeconds: 9000 });
  for (const folder of [".git", "src", "clone/.git"]) space.write(`${folder}/keep`, "");
  grantTrust(source);
  const { timeoutSeconds, trustProject }: any = loadConfig(source);
  expect(timeoutSeconds).toBe(9000);
  const answers = [".", "src", "clone", ".."].map((path) => trustProject(join(space.cwd, path)));
  expect(answers).toEqual([true, true, false, false]);

  space.write(FILE, { timeoutSeconds: 9001 });
  expect(trustProject(space.cwd)).toBe(false);
  expect(readConfig(source).notices[0]).toContain("has changed since you trusted it");
});

test("a file that is named is trusted, but its project's hooks are not", () => {
  const { space, source, file } = setUp({}, { timeoutSeconds: 9000 });
  const options: any = loadConfig({ ...source, configFile: FILE });
  expect([options.timeoutSeconds, options.trustProject(space.cwd)]).toEqual([9000, false]);
  expect(options.protectedPaths).toEqual(
    expect.arrayContaining([file, join(space.env.HOME, ".stitchwork")]),
  );
});

test("a cs-agent-mcp file loads", () => {
  const { source } = setUp(
    {},
    {
      defaultAgent: "Reviewer",
      timeout: 1800,
      agents: { " Reviewer": { command: 'npx -y "my agent" acp' } },
      mcpServers: [{ name: "a", command: "b", env: [{ name: "K", value: "v" }] }],
    },
  );
  expect(readConfig({ ...source, configFile: FILE }).values).toMatchObject({
    defaultAgent: "reviewer",
    timeoutSeconds: 1800,
    agents: { reviewer: { command: "npx", args: ["-y", "my agent", "acp"] } },
    mcpServers: [{ env: { K: "v" } }],
  });
});

test("a command line may be longer than a file's name", () => {
  const word = "x".repeat(300);
  const { source } = setUp({}, { agents: { mine: { command: `agent ${word}` } } });
  expect(readConfig({ ...source, configFile: FILE }).values.agents.mine.args).toEqual([word]);
});

test("a user's config that is a broken link is an error", () => {
  const { space, source } = setUp({}, {});
  const file = join(space.env.HOME, ".stitchwork/config.json");
  rmSync(file);
  symlinkSync(join(space.root, "moved.json"), file);
  expect(() => readConfig(source)).toThrow("no such file");
});

test.each([
  ["../home/.cs-agent-mcp/config.json", "../home/.stitchwork/config.json", ""],
  [`../home/.stitchwork/${FILE}`, "../home/.stitchwork/config.json", ""],
  [".cs-agent-mcprc.json", FILE, ""],
  [".stitchwork/ledger.jsonl", FILE, { ledgerPath: ".stitchwork/ledger.jsonl" }],
])("%s is named as unread, until %s takes its place", (unread, successor, content) => {
  const space = new Workspace();
  rmSync(join(space.env.HOME, ".stitchwork/config.json"));
  const file = space.write(unread, { defaultPermissions: "approve-all" });
  const read = () => readConfig({ cwd: space.cwd, env: space.env, trustProject: true });
  expect(read().notices).toEqual([expect.stringContaining(`${file} is not `)]);
  expect(read().values.defaultPermissions).toBeUndefined();

  space.write(successor, content);
  expect(read().notices).toEqual([]);
});

test("a ledgerPath that ends in .jsonl reads an original ledger", async () => {
  const { space, source } = setUp({}, { ledgerPath: ".stitchwork/ledger.jsonl" });
  const line = JSON.stringify({ ts: Date.now(), agent: "codex", tokens: 7 });
  space.write(".stitchwork/ledger.jsonl", `${line}\n`);
  const [codex] = await open(loadConfig({ ...source, trustProject: true })).quota();
  expect(codex.usedTokens).toBe(7);
});

test.each([
  [undefined, "was not found"],
  ["export default 1", "default export"],
  ["throw new Error('broken')", "failed to load: broken"],
  ["export default { id: 'other', open() {} }", "Rename the entry"],
])("an adapter that cannot be used says why: %s", (code, message) => {
  const { space, source } = setUp({}, { agents: { mine: { adapter: "./mine.mjs" } } });
  if (code) space.write("mine.mjs", code);
  expect(() => loadConfig({ ...source, trustProject: true })).toThrow(message);
});

test("the published JSON Schema is in step; `npm run schema` writes it", () => {
  const published = readFileSync(join(import.meta.dirname, "../config.schema.json"), "utf8");
  expect(JSON.parse(published)).toEqual(configJsonSchema());
});

test("a worktree of a trusted repository is trusted, and a folder that only says so is not", () => {
  const { space, source } = setUp({}, { timeoutSeconds: 9000 });
  const git = "git -c user.name=Test -c user.email=test@example.com";
  execSync(
    `git init -q && git add ${FILE} && ${git} commit -qm Start && git worktree add -q tree && cp -r tree copy`,
    { cwd: space.cwd },
  );
  const isTrusted = (name) => readConfig({ ...source, cwd: join(space.cwd, name) }).trusted;
  expect(isTrusted("tree")).toBe(false);
  grantTrust(source);
  expect([isTrusted("tree"), isTrusted("copy")]).toEqual([true, false]);
  space.write(`tree/${FILE}`, { timeoutSeconds: 9001 });
  expect(isTrusted("tree")).toBe(false);
});

test.each([true, false])(
  "a project adds to the user's deny rules, with trust %s",
  (trustProject) => {
    const { source } = setUp(
      { permissionPolicy: { autoDeny: ["a"] } },
      { permissionPolicy: { autoDeny: ["b"] }, sandbox: { allowWrite: ["/"] } },
    );
    const { permissionPolicy, sandbox } = readConfig({ ...source, trustProject }).values;
    expect([permissionPolicy.autoDeny, sandbox !== undefined]).toEqual([["a", "b"], trustProject]);
  },
);

test.each([
  [{ agents: { work: { extends: "claud" } } }, /Did you mean "claude"/],
  [{ agents: { codex: { extends: "claude" } } }, /Give it a new id/],
  [{ agents: { claude: { env: { A: "b" } } } }, /needs "extends"/],
  [{ agents: { claude: { reserve: 20 } } }, /such as 0.2/],
  [{ exclude: ["codx"] }, /Did you mean "codex"/],
])("%j is refused with the next step", (values, message) => {
  expect(() => readConfig(setUp(values, {}).source)).toThrow(message);
});

test("no project defines an account, trusted or not", () => {
  const { source } = setUp({}, { agents: { work: { extends: "claude" } } });
  expect(readConfig(source).values.agents).toBeUndefined();
  expect(() => readConfig({ ...source, trustProject: true })).toThrow(/belongs in your own config/);
});
