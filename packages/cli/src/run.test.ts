import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test, vi } from "vitest";

import { MAIN, ECHO_AGENT, Workspace } from "../fixtures/workspace.ts";
import { duration } from "./arguments.ts";

const SOON = { timeout: 20_000 };

test("the answer goes to stdout, and one summary line to stderr", async () => {
  const { code, stdout, stderr } = await new Workspace().run(["run", "say", "hello"]);
  expect({ code, stdout }).toEqual({ code: 0, stdout: "say hello\n" });
  expect(stderr).toMatch(/^✓ echo \(auto\) · 18 tokens · [\d.]+s\n$/);
});

test("the prompt comes from stdin, alone or after the arguments", async () => {
  const space = new Workspace();
  expect((await space.run(["run"], "\uFEFF-piped")).stdout).toBe("-piped\n");
  expect((await space.run(["run", "Review:"], "a\r\nb\n")).stdout).toBe("Review:\n\na\r\nb\n");
});

test("an open, silent stdin does not hang a run that has a prompt", async () => {
  const { code, stdout, stderr } = await new Workspace().start(["run", "hello"]).ended;
  expect({ code, stdout }).toEqual({ code: 0, stdout: "hello\n" });
  expect(stderr).toContain("stdin is open but silent");
});

test("a slow pipe is waited for, and the wait is announced", async () => {
  const script = '(/bin/sleep 5; echo late) | "$0" "$@"';
  const { ended } = new Workspace().spawn("/bin/sh", [
    "-c",
    script,
    process.execPath,
    ...MAIN,
    "run",
    "Review:",
  ]);
  expect(await ended).toMatchObject({
    code: 0,
    stdout: "Review:\n\nlate\n",
    stderr: expect.stringContaining("Waiting up to a minute"),
  });
});

test("an answer that cannot be written gets no tick", async () => {
  const script = '"$0" "$@" >/dev/full </dev/null';
  const { ended } = new Workspace().spawn("/bin/sh", [
    "-c",
    script,
    process.execPath,
    ...MAIN,
    "run",
    "hi",
  ]);
  const { code, stderr } = await ended;
  expect(code).toBe(1);
  expect(stderr).toMatch(/^! .*\nerror: The output could not be written \(ENOSPC/);
});

test("a schema file that is not UTF-8 is refused", async () => {
  const space = new Workspace();
  const file = space.write("schema.json", Buffer.from('{"const":"caf\xe9"}', "latin1"));
  expect(await space.run(["run", "--schema", file, "hi"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("UTF-8"),
  });
});

test.each([
  ["90", 90],
  ["10m", 600],
  ["2H", 7200],
  ["1h30m", 5400],
  ["0.5", 0.5],
  ["none", false],
])("--timeout %s is %s", (text, seconds) => {
  expect(duration(text)).toBe(seconds);
});

test("control codes are stripped from the answer, and escaped in JSON", async () => {
  const space = new Workspace();
  const text = "a\x1b[2Jb\x1b]0;title\x07c\x9bd\re";
  expect((await space.run(["run"], text)).stdout).toBe("abcd\ne\n");
  const { stdout } = await space.run(["run", "--json"], text);
  expect(stdout).not.toContain("\x9b");
  expect(JSON.parse(stdout)).toMatchObject({ ok: true, agent: "echo", output: text });
});

test.each([
  [["run"], "", "The prompt is empty"],
  [["run"], Buffer.from("hello", "utf16le"), "UTF-8"],
  [["run"], "x".repeat(31_000_000), "over 10,000,000 characters"],
  [["run", "--cwd", "missing", "hi"], "", "missing"],
  [["run", "--agent", "nobody", "hi"], "", 'no agent "nobody"'],
  [["run", "--timeout", "soon", "hi"], "", "such as 10m"],
  [["run", "--skill", "nope"], "", "code-review"],
  [["run", "--schema", "none.json", "hi"], "", "none.json"],
  [["run", "--config", "none.json", "hi"], "", "no such file"],
  [["rnu"], "", "Did you mean run"],
])("wrong usage exits with 2: %j", async (args, input, message) => {
  const { code, stdout, stderr } = await new Workspace().run(args, input);
  expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
  expect(stderr).toContain(message);
  expect(stderr).not.toContain("    at ");
});

test("with no agent installed, one line says how to get one", async () => {
  const { code, stderr } = await new Workspace({}).run(["run", "hi"]);
  expect(code).toBe(1);
  expect(stderr).toMatch(/^Refused: No agent is installed\..*npm i.*\n$/);
});

test("a denial with nobody to ask exits with 3, and names the mode that allows it", async () => {
  const space = new Workspace();
  const denied = await space.run(["run", "@perm"]);
  expect(denied).toMatchObject({ code: 3, stderr: expect.stringContaining("approve-edits") });
  const allowed = await space.run(["run", "--permissions", "approve-edits", "@perm"]);
  expect(allowed).toMatchObject({ code: 0, stdout: "permission: allow_once\n" });
});

test("a run starts one agent process, and no spare", async () => {
  const space = new Workspace();
  space.env.ECHO_DIR = `${space.root}/agent`;
  await space.run(["run", "hi"]);
  const calls = readFileSync(`${space.env.ECHO_DIR}/calls.log`, "utf8");
  expect(new Set(calls.match(/^\d+/gm)).size).toBe(1);
});

test("a timeout exits with 1", async () => {
  const ending = await new Workspace().run(["run", "--timeout", "0.2", "@sleep:60000"]);
  expect(ending).toMatchObject({ code: 1, stderr: expect.stringContaining("Failed (timeout)") });
});

test("--skill renders a project's skill, and --schema prints validated JSON", async () => {
  const space = new Workspace();
  space.write("skills/shout.md", "---\ndescription: Loud\n---\nShout {{input}}!");
  expect((await space.run(["run", "--skill", "shout", "this"])).stdout).toBe("Shout this!\n");

  space.write("schema.json", '\uFEFF{"type":"object","required":["n"]}');
  const { stdout } = await space.run(["run", "--schema", "schema.json", '@json<{"n":1}>']);
  expect(JSON.parse(stdout)).toEqual({ n: 1 });
});

test("--explain gives each agent's reason and runs nothing", async () => {
  const space = new Workspace({ agents: { one: ECHO_AGENT, two: ECHO_AGENT } });
  const { stdout } = await space.run(["run", "--explain", "--prefer", "two", "hi"]);
  expect(stdout).toMatch(/→ +two +is preferred/);
  expect(stdout).toMatch(/codex +is not installed/);
  expect(await space.json("runs")).toEqual({ runs: [] });
});

test("--wait goes on by itself once a limit has lifted", async () => {
  const agents = { echo: { ...ECHO_AGENT, limits: { requests: 1 } } };
  const space = new Workspace({ windowMinutes: 0.05, agents });
  const endings = await Promise.all(["a", "b"].map((word) => space.run(["run", "--wait", word])));
  expect(endings.map(({ stdout }) => stdout)).toEqual(["a\n", "b\n"]);
  const { runs }: any = await space.json("runs");
  expect(runs[0].ts - runs[1].ts).toBeGreaterThan(2500);
});

test.each([
  ["SIGINT", 130],
  ["SIGTERM", 143],
] as const)("%s stops the agent, records the attempt and exits with %i", async (signal, code) => {
  const space = new Workspace();
  space.env.ECHO_DIR = join(space.root, "echo");
  const log = join(space.env.ECHO_DIR, "calls.log");
  space.env.PATH = "/bin:/usr/bin";
  const { child, ended } = space.start(["run", "--agent", "echo"]);
  child.stdin.end("@child @sleep:60000");
  await vi.waitUntil(() => existsSync(log) && readFileSync(log, "utf8").includes("grandch"), SOON);

  child.kill(signal);
  expect(await ended).toMatchObject({ code, stderr: expect.stringContaining("Cancelled") });
  expect(() => process.kill(parseInt(readFileSync(log, "utf8")), 0)).toThrow("ESRCH");
  expect(await space.json("runs")).toMatchObject({ runs: [{ failure: "cancelled" }] });
});

test("a large answer arrives whole, and a reader that leaves causes no error", async () => {
  const space = new Workspace();
  expect((await space.run(["run", "@big:4"])).stdout).toHaveLength(4 * 2 ** 20 + 1);

  const { child, ended } = space.start(["run", "@big:4"]);
  child.stdin.end();
  child.stdout.destroy();
  expect(await ended).toMatchObject({ code: 0, stderr: expect.stringMatching(/^✓ [^\n]*\n$/) });
});
