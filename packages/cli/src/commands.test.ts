import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "vitest";

import manifest from "../../../package.json" with { type: "json" };
import { ECHO_AGENT, Workspace } from "../fixtures/workspace.ts";

const DEMO_CONFIG = join(import.meta.dirname, "../../../examples/demo.config.json");

test("--version and --help succeed, and no command is wrong usage", async () => {
  const space = new Workspace();
  expect(await space.run(["--version"])).toMatchObject({
    code: 0,
    stdout: `${manifest.version}\n`,
  });
  expect((await space.run(["run", "--help"])).code).toBe(0);
  expect((await space.run([])).code).toBe(2);
});

test("--help lists the daily commands first, and each command on one line of 80 columns", async () => {
  const { stdout } = await new Workspace().run(["--help"]);
  const [, firstGroup] = stdout.split("Options:")[1].split("\n\n");
  expect(firstGroup).toMatch(/^Daily work:\n {2}run .*\n {2}continue .*\n {2}chat /);
  expect(stdout).not.toContain("Commands:");
  expect(stdout).not.toMatch(/^ {3}|^.{81}/m);
});

test("the manual lists every command", async () => {
  const { stdout } = await new Workspace().run(["--help"]);
  const commands = stdout.match(/(?<=^ {2})(?!help)\w+/gm);
  const page = readFileSync(join(import.meta.dirname, "../../../docs/cli.md"), "utf8");
  expect(commands.filter((name) => !new RegExp(`^\\| \`${name}\\b`, "m").test(page))).toEqual([]);
});

test.each([
  [["fix the test"], "stitchwork run"],
  [["--cwd", "."], "stitchwork serve"],
  [["serve", "--port", "8787"], "stitchwork http"],
  [["run", "--model", "opus", "hi"], "--model AGENT=opus"],
])("%j is told what was probably meant", async (args, hint) => {
  expect(await new Workspace().run(args)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(hint),
  });
});

test("quota, agents and runs show what another process has used", async () => {
  const limited = { ...ECHO_AGENT, limits: { requests: 4 } };
  const space = new Workspace({ agents: { limited, free: ECHO_AGENT } });
  await space.run(["run", "--agent", "limited", "hello"]);

  const { stdout } = await space.run(["quota"]);
  expect(stdout).toMatch(/limited +requests +█{8}░{2} +75% left +config, 1\/4 +1 more in/);
  expect(stdout).toMatch(/free +unknown/);
  expect((await space.run(["agents"])).stdout).toMatch(/limited .*75% left/);
  expect((await space.run(["runs"])).stdout).toMatch(/limited +10 .* ok/);
  expect((await space.run(["doctor"])).stdout).toMatch(/^limits +limited 4 requests, in any 5h$/m);
});

test("a damaged line of the ledger is not skipped in silence", async () => {
  const space = new Workspace({ agents: { echo: ECHO_AGENT }, ledgerPath: "~/ledger.jsonl" });
  space.write("../home/ledger.jsonl", `{"ts":${Date.now()},"agent":"echo","tokens":1,000}\n`);
  for (const args of [["quota"], ["doctor"], ["run", "hi"]]) {
    expect((await space.run(args)).stderr).toMatch(/damaged line.*1,000/);
  }
});

test("a hold shows in quota until it is cleared", async () => {
  const space = new Workspace();
  expect((await space.run(["run", "--agent", "echo", "@429"])).code).toBe(1);
  expect((await space.run(["quota"])).stdout).toContain("on hold (rate limit), back in");
  expect((await space.run(["quota", "clear", "echo"])).code).toBe(0);
  const { agents }: any = await space.json("quota");
  expect(agents.find(({ agent }) => agent === "echo")).toMatchObject({ hold: null });
});

test("skills lists the project's, the user's and the built-in ones, and what it skipped", async () => {
  const space = new Workspace();
  space.write(".agents/skills/ours/SKILL.md", "---\ndescription: Ours\nagents: cluade\n---\nText");
  space.write("../home/.agents/skills/mine/SKILL.md", "---\ndescription: Mine\n---\nText");
  space.write("skills/broken.md", "Text");
  const { stdout, stderr } = await space.run(["skills"]);
  expect(stdout.match(/^\S+/gm)).toEqual(["ours", "mine", "code-review", "explain"]);
  expect(stderr).toMatch(/skipped .*broken\.md: it has no front matter/);
  expect(stderr).toContain("ours names an unknown agent: cluade.");
});

test("doctor gives the fix for what is missing, and only --live uses quota", async () => {
  const space = new Workspace();
  const { code, stdout } = await space.run(["doctor"]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/codex +not installed\n +fix: npm i/);
  expect(await space.json("runs")).toEqual({ runs: [] });

  const { agents }: any = await space.json("doctor", "--live");
  expect(agents.filter(({ live }) => live)).toMatchObject([{ id: "echo", live: { ok: true } }]);
});

test("a project's agent runs only once the project is trusted", async () => {
  const space = new Workspace({});
  space.write("stitchwork.config.json", { agents: { echo: ECHO_AGENT } });
  const before = await space.run(["run", "hi"]);
  expect(before).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("skipped: agents.echo"),
  });

  await space.run(["trust"]);
  expect(await space.run(["run", "hi"])).toMatchObject({ code: 0, stdout: "hi\n" });
  await space.run(["trust", "--revoke"]);
  expect((await space.run(["run", "hi"])).code).toBe(1);
});

test("demo plays its story with no agent, reading no config and writing nothing", async () => {
  const space = new Workspace({ broken: true });
  const { code, stdout } = await space.run(["demo"]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/claude is out until .* in codex \(69% left\)[^]*leave the test alone/);
  expect(stdout).toContain("Refused: claude has used its limit");
  expect(stdout).toContain("opencode (auto) · after gemini (rate-limited)");
  expect(readdirSync(join(space.env.HOME, ".stitchwork"))).toEqual(["config.json"]);
  expect(readdirSync(space.cwd)).toEqual([]);
});

test("the demo config keeps its runs out of the user's ledger", async () => {
  const space = new Workspace({ ledgerPath: "mine.jsonl" });
  expect(await space.json("run", "--config", DEMO_CONFIG, "Explain")).toMatchObject({ ok: true });
  expect(await space.json("--config", DEMO_CONFIG, "runs")).toMatchObject({ runs: [{ ok: true }] });
  expect(await space.json("runs")).toEqual({ runs: [] });
});

test("statusline follows the ledger at once, and chat needs a terminal", async () => {
  const space = new Workspace({ agents: { echo: { ...ECHO_AGENT, limits: { requests: 2 } } } });
  const line = async () => (await space.run(["statusline"])).stdout;
  expect([await line(), await line()]).toEqual(["echo 100%\n", "echo 100%\n"]);
  await space.run(["run", "Hi"]);
  expect(await line()).toBe("echo 50%\n");
  await space.run(["run", "Hi"]);
  expect(await line()).toMatch(/^echo out until .*\d:\d\d\n$/);
  expect(await space.run(["chat"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("needs a terminal"),
  });
});

test("usage draws a bar for each row, and quota says when a rolling limit has one more", async () => {
  const space = new Workspace({
    agents: { echo: { ...ECHO_AGENT, billing: "subscription", limits: { requests: 2 } } },
  });
  await space.run(["run", "Hi"]);
  expect((await space.run(["usage", "--by", "agent", "--since", "24h"])).stdout).toMatch(
    /^echo +4 +0 +0 {2}█{20}$[^]*A failover saved 0 runs/m,
  );
  expect((await space.run(["quota"])).stdout).toMatch(/1\/2 +1 more in (5h|4h 59m)/);
});
