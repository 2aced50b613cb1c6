// A day's work with the command, on the real CLIs: follow up, verify, see what changed, undo.
import { execSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { describe, expect, test, vi } from "vitest";

import { newUser } from "./support/command-user.ts";
import { AGENTS } from "./support/fleet.ts";
import { PIXEL, shell } from "./support/steps.ts";
import { inTerminal, STITCHWORK } from "./support/terminal.ts";

const PATIENCE = { timeout: 60_000 };
const LISTING =
  "find . -name .git -prune -o -printf '%y %m %p %l\\n' -type f -exec cksum {} \\; | sort";
const DONE = { type: "text", text: "Done." };

/** A repository with a failing test, an uncommitted edit and an untracked file. */
async function inRepository(...agents) {
  const { sandbox, space } = await newUser(...agents);
  const sh = (script) =>
    execSync(script, { cwd: space.cwd, env: space.env, encoding: "utf8", stdio: "pipe" });
  space.write("test.sh", "grep -q right cart.txt || { echo 'the total is off'; exit 1; }\n");
  sh("git init -q && echo old > notes.txt && printf '\\0\\1' > logo.bin && git add -A");
  sh("git -c user.name=Test -c user.email=test@example.com commit -qm Start");
  sh("echo mine >> notes.txt && echo draft > draft.txt");
  return { sandbox, space, sh, model: sandbox.model(agents[0]) };
}

/** One reply for each request, whichever turn it belongs to. */
function inOrder(...replies) {
  return () => replies.shift() ?? DONE;
}

describe.each(AGENTS)("on %s", (agent) => {
  test("a wrong fix is caught and mended, a follow-up remembers it, and undo restores the tree", async () => {
    const { sandbox, space, sh, model } = await inRepository(agent);
    const before = sh(LISTING);
    model.script(
      inOrder(
        { type: "write", path: "cart.txt", content: "wrong\n" },
        DONE,
        shell("echo right > cart.txt; echo theirs > notes.txt; rm draft.txt; chmod +x logo.bin"),
      ),
    );
    const fixed = await space.json(
      "run",
      "-p",
      "approve-sandboxed",
      "--verify",
      "sh test.sh",
      "Fix the aardvark",
    );
    expect(fixed).toMatchObject({
      ok: true,
      verified: true,
      changedFiles: ["cart.txt", "draft.txt", "logo.bin", "notes.txt"],
    });
    expect(model.requests[2].prompt).toContain("the total is off");
    expect((await space.run(["diff"])).stdout).toContain("-old\n-mine\n+theirs\n");

    expect(await space.run(["undo", "--yes"])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/bring back +draft.txt[^]*ignores/),
    });
    expect(sh(LISTING)).toBe(before);

    expect(await space.json("run", "-c", "Now empty carts")).toMatchObject({
      ok: true,
      sessionId: fixed.sessionId,
    });
    const { raw, prompt } = model.requests.at(-1);
    expect(raw).toContain("Fix the aardvark");
    // The vendor's own conversation needs no handover.
    expect(prompt).not.toContain("aardvark");
    expect(prompt).toMatch(/I undid .*"cart.txt"[^]*Now empty carts/);
    expect(await space.json("history")).toMatchObject({
      sessions: [
        { id: fixed.sessionId, firstLine: "Fix the aardvark", agents: [agent], outcome: "ok" },
      ],
    });
    expect(sandbox.processes()).toEqual([]);
  });

  test("a killed run can be undone and continued, and deleted without a trace", async () => {
    const { sandbox, space, sh, model } = await inRepository(agent);
    const before = sh(LISTING);
    model.script([shell("echo theirs > notes.txt; sleep 987")]);
    const { child, ended } = space.start(["run", "-p", "approve-all", "Feed the aardvark"]);
    child.stdin.end();
    await vi.waitFor(() => expect(sandbox.processes()).toContain("sleep 987"), PATIENCE);
    expect((await space.json("agents", "list")).agents).toMatchObject([
      { kind: "root" },
      { state: "running" },
    ]);
    child.kill("SIGKILL");
    await ended;
    await vi.waitFor(() => expect(sandbox.processes()).toEqual([]), PATIENCE);

    const [{ id, outcome }] = (await space.json("history")).sessions;
    expect(outcome).toBe("interrupted");
    expect((await space.run(["undo"])).code).toBe(0);
    expect(sh(LISTING)).toBe(before);
    model.script(DONE);
    expect(await space.json("run", "--resume", id.slice(0, 8), "Go on")).toMatchObject({
      ok: true,
      sessionId: id,
    });
    expect(model.requests.at(-1).raw).toContain("Feed the aardvark");

    expect(await space.run(["history", "delete", id])).toMatchObject({ code: 0, stderr: "" });
    // A vendor's database keeps freed pages, so it is asked what it still has.
    const holders = sh(`grep -rl aardvark ${sandbox.home} ${space.env.STITCHWORK_HOME} || true`);
    expect(
      holders
        .split("\n")
        .filter((file) => file && !/(codex|opencode)\/[^/]*\.(sqlite|db)(-wal)?$/.test(file)),
    ).toEqual([]);
    for (const file of holders.match(/^.*\.(sqlite|db)(?=(-wal)?$)/gm) ?? []) {
      expect(rowsOf(file), file).not.toContain("aardvark");
    }
    expect(await space.json("history")).toEqual({ sessions: [] });
  });

  test("--no-history keeps nothing, and --image reaches the model", async () => {
    const { sandbox, space, sh, model } = await inRepository(agent);
    space.write("shot.png", PIXEL);
    expect(
      (await space.run(["run", "--no-history", "--image", "shot.png", "See the aardvark"])).code,
    ).toBe(0);
    expect(model.requests.at(-1).raw).toContain("image/png");
    expect(sh(`grep -rlI aardvark ${sandbox.home} ${space.env.STITCHWORK_HOME} || true`)).toBe("");
    expect(await space.json("history")).toEqual({ sessions: [] });
  });
});

function rowsOf(file) {
  using database = new (process.getBuiltinModule("node:sqlite").DatabaseSync)(file, {
    readOnly: true,
  });
  const tables = database.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").all();
  return tables
    .flatMap(({ name }) =>
      database
        .prepare(`SELECT * FROM "${String(name)}"`)
        .all()
        .map((row) => [name, ...Object.values(row)].join()),
    )
    .filter((row) => row.includes("aardvark"))
    .join("\n");
}

test("--effort reaches the model as each vendor names it, or there is a warning", async () => {
  const { sandbox, space } = await newUser(...AGENTS);
  const bodyOf = (agent) => JSON.parse(sandbox.model(agent).requests.at(-1).raw);
  const run = (agent) => space.json("run", "--agent", agent, "--effort", "low", "Hello");
  await run("claude");
  expect(bodyOf("claude").output_config.effort).toBe("low");
  await run("codex");
  expect(bodyOf("codex").reasoning.effort).toBe("low");
  expect((await run("gemini")).warnings).toEqual([
    expect.stringContaining("cannot choose an effort"),
  ]);
  expect((await run("opencode")).warnings).toEqual([
    expect.stringContaining("no levels of effort"),
  ]);

  const file = join(sandbox.home, ".config/opencode/opencode.json");
  const config = JSON.parse(readFileSync(file, "utf8"));
  for (const model of Object.values(config.provider).flatMap(({ models }) =>
    Object.values(models),
  )) {
    model.variants = { low: { reasoningEffort: "low" }, high: { reasoningEffort: "high" } };
  }
  writeFileSync(file, JSON.stringify(config));
  await space.run(["run", "--agent", "opencode", "--effort", "max", "Hello"]);
  expect(bodyOf("opencode").reasoning_effort).toBe("high");
});

test("a failover names what the next agent lacks, and -c with another agent hands over", async () => {
  const { sandbox, space, model } = await inRepository("claude", "codex", "gemini");
  space.write("CLAUDE.md", "Use tabs.");
  space.write(".mcp.json", { mcpServers: { tickets: { command: "true" } } });
  await space.run(["trust"]);
  model.script({ type: "error", error: "usage-limit" });
  const { warnings } = await space.json("run", "--prefer", "claude,codex", "Feed the aardvark");
  expect(warnings.at(-1)).toMatch(/codex does not read CLAUDE.md.*MCP tools of tickets/);
  await space.run(["run", "-c", "--agent", "gemini", "Go on"]);
  expect(sandbox.model("gemini").requests.at(-1).prompt).toMatch(/Feed the aardvark[^]*Go on/);
});

test("on a terminal, a failed command shows its end, a denied one differs, and undo asks", async () => {
  const { space, sh, model } = await inRepository("claude");
  model.script([
    { type: "write", path: "cart.txt", content: "wrong\n" },
    shell("sh test.sh"),
    shell("git push"),
  ]);
  const flags = "-p approve-edits --allow 'sh test.sh' --deny 'git push'";
  const { stdout } = await inTerminal(space, `${STITCHWORK} run ${flags} Fix`).ended;
  expect(stdout).toMatch(
    /✗ sh test.sh \(exit code 1\)\r\n[^]*  the total is off[^]*⊘ git push \(denied\)/,
  );

  for (const [answer, status] of [
    ["n", "?? cart.txt\n"],
    ["y", ""],
  ]) {
    const terminal = inTerminal(space, `${STITCHWORK} undo`);
    await terminal.typeAfter("[y/N]", `${answer}\r`);
    expect((await terminal.ended).stdout).toMatch(/delete +cart.txt/);
    expect(sh("git status --short cart.txt")).toBe(status);
  }
});
