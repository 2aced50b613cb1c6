// The command, with no config, on the real CLIs.
import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test, vi } from "vitest";

import { newUser } from "./support/command-user.ts";
import { AGENTS } from "./support/fleet.ts";
import { serveClaudeUsage } from "./support/models/claude-account.ts";
import { inTerminal, STITCHWORK } from "./support/terminal.ts";

const PATIENCE = { timeout: 60_000 };
const WRITE = { type: "write", path: "hello.txt", content: "hello\n" } as const;
const SPENT = { type: "error", error: "usage-limit" } as const;

test.each(AGENTS)("run on %s exits with 0, 3, 130 and 1, and leaves no process", async (agent) => {
  const { sandbox, space } = await newUser(agent);
  const model = sandbox.model(agent);
  const answered = await space.run(["run", "Hello"]);
  expect(answered).toMatchObject({ code: 0, stdout: `${agent} says: Hello\n` });
  expect(answered.stderr).toMatch(new RegExp(`^✓ ${agent} \\(auto\\) · 120 tokens.*\\n$`));

  model.script([WRITE]);
  const denied = await space.run(["run", "Write"]);
  expect(denied).toMatchObject({ code: 3, stderr: expect.stringContaining("approve-edits") });
  expect(existsSync(join(space.cwd, "hello.txt"))).toBe(false);

  model.script([{ type: "shell", command: "sleep 987" }]);
  const { child, ended } = space.start(["run", "--permissions", "approve-all", "Sleep"]);
  child.stdin.end();
  await vi.waitFor(() => expect(sandbox.processes()).toContain("sleep 987"), PATIENCE);
  child.kill("SIGINT");
  expect((await ended).code).toBe(130);
  expect(sandbox.processes()).toEqual([]);

  model.script(SPENT);
  const failed = await space.run(["run", "Again"]);
  expect(failed).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(/quota/) });
  const requests = model.requests.length;
  const refused = await space.run(["run", "Again"]);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/^Refused:.* back in/) });
  expect(model.requests).toHaveLength(requests);
  expect(sandbox.processes()).toEqual([]);
});

test("--model reaches the model server, for a named agent or from a map", async () => {
  const { sandbox, space } = await newUser("codex", "claude");
  await space.run(["run", "--agent", "codex", "--model", "gpt-other", "Hello"]);
  expect(sandbox.model("codex").requests).toMatchObject([{ model: "gpt-other" }]);

  const map = "codex=gpt-other,claude=claude-other";
  await space.run(["run", "--prefer", "claude,codex", "--model", map, "Hello"]);
  expect(sandbox.model("claude").requests).toMatchObject([{ model: "claude-other" }]);
});

test("run --wait counts down, and continues the work once the hold is cleared", async () => {
  const { sandbox, space } = await newUser("codex");
  const model = sandbox.model("codex");
  model.script([WRITE, SPENT]);
  const terminal = inTerminal(space, `${STITCHWORK} run --wait --permissions approve-edits Write`);
  await terminal.typeAfter("Trying again in", "");
  model.script({ type: "text", text: "All done" });
  await space.run(["quota", "clear"]);

  const { code, stdout } = await terminal.ended;
  expect([code, stdout]).toEqual([0, expect.stringContaining("All done")]);
  expect(model.requests.at(-1)?.prompt).toMatch(/added: hello\.txt/);
  expect(readFileSync(join(space.cwd, "hello.txt"), "utf8")).toBe("hello\n");
});

test("an agent's multiple-choice question is answered at the terminal", async () => {
  const { sandbox, space } = await newUser("claude");
  const model = sandbox.model("claude");
  const options = ["Red", "Blue"].map((label) => ({ label, description: `A ${label} one` }));
  const args = { questions: [{ question: "Which?", header: "Pick", options, multiSelect: false }] };
  model.script([{ type: "tool", name: "AskUserQuestion", args }]);
  const terminal = inTerminal(space, `${STITCHWORK} run Choose`);
  await terminal.typeAfter("A number, or your own answer", "2\n");

  const { code, stdout } = await terminal.ended;
  expect([code, stdout]).toEqual([
    0,
    expect.stringMatching(/Which\?\s+1\. Red: A Red one\s+2\. Blue/),
  ]);
  expect(model.requests[1].toolResults[0]).toContain('"Which?"="Blue"');
});

test("quota reads the vendors' windows with no model call, and they steer auto", async () => {
  const { sandbox, space } = await newUser("codex", "claude");
  const resets_at = new Date(Date.now() + 3_600_000).toISOString();
  const report = {
    five_hour: { utilization: 5, resets_at },
    seven_day: { utilization: 10, resets_at },
    seven_day_opus: { utilization: 100, resets_at },
  };
  Object.assign(space.env, await serveClaudeUsage(sandbox.home, report));

  // With this set, Claude Code does not ask for its windows.
  delete space.env.CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC;
  const { stdout } = await space.run(["quota"]);
  expect(stdout).toMatch(/codex +5-hour .* 88% left +vendor.*\n +weekly .* 60% left/);
  expect(stdout).toMatch(/claude +5-hour .* 95% left +vendor.*\n +weekly .* 90% left/);
  expect(stdout).toMatch(/weekly opus .* 0% left/);
  expect(await space.json("run", "--explain")).toMatchObject({ agent: "claude" });
  expect([...sandbox.model("codex").requests, ...sandbox.model("claude").requests]).toEqual([]);
});

test("doctor gives each CLI's version and billing", async () => {
  const { space } = await newUser(...AGENTS);
  const { agents } = (await space.json("doctor")) as any;
  expect(agents.filter(({ optIn }) => !optIn)).toMatchObject(
    AGENTS.map((id) => ({
      id,
      version: expect.stringMatching(/^\d+\.\d+\.\d+$/),
      ...((id === "codex" || id === "claude") && { loggedIn: true, billing: "subscription" }),
    })),
  );
});

test("at a terminal, a refusal's reason reaches the model, and a saved rule holds for the next run", async () => {
  const { sandbox, space } = await newUser("claude");
  const model = sandbox.model("claude");
  model.script(["touch a", "touch b"].map((command) => ({ type: "shell", command })));
  const terminal = inTerminal(space, `${STITCHWORK} run Go`);
  await terminal.typeAfter("[s] also saves Bash(touch a) for this project", "r\n");
  await terminal.typeAfter("Tell the agent why", "Call it b\n");
  await terminal.typeAfter("Bash(touch b)", "s\n");
  await terminal.ended;
  expect(model.requests.at(-1).toolResults[0]).toContain("Call it b");

  const again = JSON.parse((await space.run(["run", "--json", "--deny", "git push", "Go"])).stdout);
  expect(again.denied).toMatchObject([{ title: "touch a" }]);
  expect((await space.run(["run", "--allow", "touch a", "Go"])).code).toBe(0);
  expect((await space.run(["doctor"])).stdout).toMatch(/sandbox +works/);
});

test("a second run does not ask who pays again, until the login changes", async () => {
  const { sandbox, space } = await newUser("codex");
  const log = join(space.root, "asked");
  const real = execFileSync("/bin/sh", ["-c", "command -v codex"], {
    env: sandbox.env,
    encoding: "utf8",
  }).trim();
  const binary = space.write("../codex", `#!/bin/sh\necho "$1" >> '${log}'\nexec '${real}' "$@"\n`);
  chmodSync(binary, 0o755);
  space.env.CODEX_PATH = binary;
  const billing = async () => (await space.json("run", "--agent", "codex", "Hi")).billing;
  const questions = () => readFileSync(log, "utf8").match(/login/g).length;

  expect([await billing(), await billing()]).toEqual(["subscription", "subscription"]);
  expect(questions()).toBe(1);
  const key = { auth_mode: "apikey", OPENAI_API_KEY: "sk-test" };
  writeFileSync(join(sandbox.home, ".codex/auth.json"), JSON.stringify(key));
  expect(await billing()).toBe("api");
});

test("on a terminal, quota shows what it knows before it asks", async () => {
  const { space } = await newUser("codex");
  const { code, stdout } = await inTerminal(space, `${STITCHWORK} quota`).ended;
  const [before, after] = stdout.split("\x1b[J");
  expect([code, before]).toEqual([0, expect.stringMatching(/codex.*Checking for newer/s)]);
  expect(after).toMatch(/codex.*%/s);
});
