import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "vitest";

import { ECHO_AGENT, Workspace } from "../fixtures/workspace.ts";

test("history lists a run, and show prints it as text that a terminal cannot obey", async () => {
  const space = new Workspace();
  const { sessionId } = await space.json("run", "\nAdd a \x1b[31mcart\nand more");
  const row = new RegExp(`^${sessionId.slice(0, 8)} +\\d\\d:\\d\\d +Add a cart +echo +ok$`, "m");
  expect((await space.run(["history"])).stdout).toMatch(row);
  const { stdout } = await space.run(["show"]);
  expect(stdout).toMatch(/^You .*\n\n {2}Add a cart\n {2}and more\n[^]*^echo\n[^]*^✓ echo/m);
  expect(stdout).not.toContain("\x1b");
});

test("-c stays in its folder, and --resume finds a conversation of another project", async () => {
  const space = new Workspace();
  const other = join(space.root, "other");
  mkdirSync(other);
  const { sessionId } = await space.json("run", "-C", other, "There");
  expect(await space.json("run", "-c", "On")).toMatchObject({
    error: { message: expect.stringContaining("no conversation yet") },
  });
  expect(await space.json("run", "--resume", sessionId.slice(0, 8), "On")).toMatchObject({
    ok: true,
    sessionId,
  });
  expect(await space.json("show", sessionId)).toMatchObject({ cwd: other });
});

test("runs that start together all reach one new history", async () => {
  const space = new Workspace();
  const endings = await Promise.all(
    [1, 2, 3, 4, 5, 6].map((each) => space.run(["run", `Task ${each}`])),
  );
  expect(endings.map(({ stderr }) => stderr)).toEqual(
    Array(6).fill(expect.stringMatching(/^✓ [^\n]*\n$/)),
  );
  expect((await space.json("history")).sessions).toMatchObject(Array(6).fill({ outcome: "ok" }));
});

test("an untrusted project may turn the history off", async () => {
  const space = new Workspace({ agents: { echo: ECHO_AGENT } });
  space.write("stitchwork.config.json", { history: false });
  expect((await space.run(["run", "Hello"])).code).toBe(0);
  expect(existsSync(join(space.env.HOME, ".stitchwork/workspaces"))).toBe(false);
});

test("--events prints a line of JSON for each event, and ends with the result", async () => {
  const { stdout } = await new Workspace().run(["run", "--events", "Hello"]);
  const events = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(events.map(({ type }) => type)).toEqual(
    expect.arrayContaining(["queued", "attempt", "text"]),
  );
  expect(events.at(-1)).toMatchObject({ type: "result", result: { output: "Hello" } });
});

test.each([
  ["--nonsense"],
  ["--effort", "huge"],
  ["--retries", "1"],
  ["--image", "gone.png"],
  ["--agent", "nobody"],
])("with --json, the usage error of %s is JSON", async (...flags) => {
  const { code, stdout } = await new Workspace().run(["run", ...flags, "--json", "Hello"]);
  expect([code, JSON.parse(stdout)]).toMatchObject([
    2,
    { error: { code: "INVALID_ARGUMENT", message: expect.any(String) } },
  ]);
});

test("a skill in .claude/skills is found", async () => {
  const space = new Workspace();
  space.write(
    ".claude/skills/tidy/SKILL.md",
    "---\r\nname: tidy\r\ndescription: Tidies.\r\n---\r\nTidy up.",
  );
  expect((await space.run(["run", "--skill", "tidy"])).stdout).toContain("Tidy up.");
});
