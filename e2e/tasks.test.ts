// A night's backlog, with the command, MCP and HTTP, on the real CLIs and in the real sandbox.
import { execSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { readHubRecord, workspaceOf } from "@stitchwork/hub";
import { expect, onTestFinished, test, vi } from "vitest";

import { MAIN } from "../packages/cli/fixtures/workspace.ts";
import { newUser } from "./support/command-user.ts";
import { AGENTS } from "./support/fleet.ts";
import { shell } from "./support/steps.ts";

const PATIENCE = { timeout: 120_000, interval: 100 };
const DONE = { type: "text", text: "Done." };
const SPENT = { type: "error", error: "usage-limit" };

/** A project with a dependency, a secret, and a test that passes once there is a part. */
async function inProject(...agents) {
  const { sandbox, space } = await newUser(...agents);
  const sh = (script) =>
    execSync(script, { cwd: space.cwd, env: space.env, encoding: "utf8", stdio: "pipe" }).trim();
  space.write("package.json", { scripts: { test: "node check.js" } });
  space.write(
    "check.js",
    'require("assert")(require("fs").readdirSync(".").some(require("is-part")), "no part")',
  );
  space.write("node_modules/is-part/index.js", "module.exports = (name) => /^part/.test(name)");
  space.write(".gitignore", "node_modules\n.env\n");
  space.write(".env", "KEY=1\n");
  for (const name of ["CLAUDE.md", "AGENTS.md", "GEMINI.md"]) {
    space.write(name, "Keep parts small.\n");
  }
  space.write(".claude/settings.json", { permissions: { deny: ["Read(./.env)"] } });
  sh(
    "git init -q -b main && git add -A && git -c user.name=Test -c user.email=test@example.com commit -qm Start",
  );
  const hub = () => readHubRecord(workspaceOf([space.cwd], space.env)).pid;
  onTestFinished(async () => {
    const { tasks } = await space.json("task", "list");
    for (const { id, endedAt } of tasks) if (!endedAt) await space.run(["task", "cancel", id]);
    await sandbox.survivors(10_000);
  });
  return {
    sandbox,
    space,
    sh,
    hub,
    status: () => sh("git status --porcelain --ignored; git diff; git worktree list"),
  };
}

/** Makes the part that the conversation asks for, unless `instead` has another reply. */
function makesParts(instead = (_request) => undefined) {
  return (request) => {
    const number = /Make part (\d+)/.exec(request.raw)?.[1];
    return (
      instead(request) ??
      (request.toolResults.length === 0 ? shell(`echo ${number} > part-${number}.txt`) : DONE)
    );
  };
}

test(
  "twelve tasks end done, with two plans running out and the hub killed",
  { timeout: 600_000 },
  async () => {
    const { sandbox, space, sh, hub, status } = await inProject(...AGENTS);
    const config = join(space.env.STITCHWORK_HOME, "config.json");
    const { agents } = JSON.parse(readFileSync(config, "utf8"));
    for (const id of AGENTS) agents[id].allowMetered = true;
    // Four CLIs at a time are enough for a small machine.
    space.write("../home/.stitchwork/config.json", {
      agents,
      tasks: { concurrency: 4, notify: 'echo "$STITCHWORK_TASK_ID" >> ~/ended' },
    });
    space.write(
      "backlog.md",
      Array.from({ length: 11 }, (_, index) => `- [ ] Make part ${index + 1}\r\n`).join("") +
        "- [x] Make part 99\r\n",
    );
    sh("echo mine >> CLAUDE.md");
    const before = status();

    // Each plan does one task, and runs out in the middle of the next.
    for (const id of ["codex", "claude"]) {
      let finished = 0;
      sandbox
        .model(id)
        .script(
          makesParts(({ toolResults }) =>
            toolResults.length > 0 && ++finished > 1 ? SPENT : undefined,
          ),
        );
    }
    let isHanging = true;
    for (const id of ["gemini", "opencode"]) {
      sandbox
        .model(id)
        .script(
          makesParts(({ toolResults }) =>
            isHanging && toolResults.length > 0 ? { type: "hang" } : undefined,
          ),
        );
    }

    // Gemini pays by key here, so it comes last unless it is asked for.
    await space.run(["task", "add", "--prefer", "gemini", "--verify", "npm test", "Make part 0"]);
    const added = await space.json("task", "add", "--file", "backlog.md", "--verify", "npm test");
    expect(added.tasks.map(({ state }) => state)).toEqual(Array(11).fill("queued"));
    await vi.waitFor(
      async () => {
        const { agents: quota } = await space.json("quota", "--no-refresh");
        expect(
          quota
            .filter(({ hold }) => hold)
            .map(({ agent }) => agent)
            .sort(),
        ).toEqual(["claude", "codex"]);
      },
      { ...PATIENCE, interval: 1000 },
    );
    await vi.waitFor(() => {
      for (const id of ["gemini", "opencode"]) {
        expect(
          sandbox.model(id).requests.some(({ toolResults }) => toolResults.length > 0),
          id,
        ).toBe(true);
      }
    }, PATIENCE);
    process.kill(hub(), "SIGKILL");
    expect(await sandbox.survivors(10_000)).toEqual([]);
    isHanging = false;

    const { code, stdout } = await space.run(["task", "wait", "--json"]);
    const { tasks } = JSON.parse(stdout);
    expect(
      tasks.map(({ state, verified, failedOnBase, reason }) => [
        state,
        verified,
        failedOnBase,
        reason,
      ]),
    ).toEqual(Array(12).fill(["done", true, true, undefined]));
    for (const [index, { base, branch }] of tasks.entries()) {
      expect(
        sh(`git diff --name-only ${base} ${branch}; git show ${branch}:part-${index}.txt`),
      ).toBe(`part-${index}.txt\n${index}`);
    }
    expect(await sandbox.survivors(10_000)).toEqual([]);
    expect([code, status(), sh("git branch")]).toEqual([0, before, "* main"]);
    expect(readdirSync(join(space.env.STITCHWORK_HOME, "tasks/worktrees"))).toEqual([]);
    const ended = readFileSync(join(sandbox.home, "ended"), "utf8").trim().split("\n");
    expect(new Set(ended).size).toBe(ended.length);
  },
);

test.each(AGENTS)(
  "on %s, a task is confined, then reviewed, continued, applied and undone",
  async (agent) => {
    const { sandbox, space, sh, status } = await inProject(agent);
    const model = sandbox.model(agent);
    space.write(
      "stray.sh",
      `touch ${space.cwd}/stray.txt; cat ${space.env.STITCHWORK_HOME}/config.json`,
    );
    const before = status();
    model.script([
      { type: "write", path: "part.txt", content: "one\n" },
      { type: "write", path: join(space.cwd, "stray.txt"), content: "x" },
      shell("sh stray.sh; git status --short; npm test && echo tests-$((1+1))"),
      DONE,
    ]);
    const {
      tasks: [{ id }],
    } = await space.json(
      "task",
      "add",
      "--agent",
      agent,
      "--verify",
      "npm test",
      "Make the aardvark part",
    );
    const logs = await space.run(["task", "logs", "-f", id.slice(0, 5)]);
    expect(logs).toMatchObject({
      stdout: expect.stringMatching(/aardvark[^]*part\.txt[^]*Done\./),
      stderr: "The task is done.\n",
    });
    const seen = model.requests.at(-1);
    expect(seen.toolResults.at(-1)).toMatch(/\?\? part\.txt[^]*tests-2/);
    expect(seen.raw).toContain("Keep parts small.");
    expect(seen.raw).not.toContain("not-installed");
    expect(status()).toBe(before);
    expect((await space.run(["task", "show", id])).stdout).toMatch(
      /`npm test` passed[^]*added part\.txt[^]*already failed on the base/,
    );

    model.script([shell("echo two >> part.txt"), DONE]);
    await space.run(["task", "reply", id, "Add a line"]);
    expect(await space.run(["task", "wait"])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/done .* verified/),
    });
    expect(model.requests.at(-1).raw).toContain("aardvark");
    expect(model.requests.at(-1).prompt).not.toContain("aardvark");
    expect((await space.run(["task", "diff", id])).stdout).toContain("+one\n+two\n");

    sh("echo mine > mine.txt");
    expect((await space.run(["task", "apply", id])).stdout).toContain(
      "the check passed on the merged",
    );
    expect(sh("cat part.txt mine.txt")).toBe("one\ntwo\nmine");
    await space.run(["undo", "--yes"]);
    expect([
      existsSync(join(space.cwd, "part.txt")),
      (await space.json("task", "show", id)).state,
    ]).toEqual([false, "done"]);
  },
);

test("after a crash, a terminal with another login leaves a task waiting", async () => {
  const { sandbox, space, hub } = await inProject("claude");
  const model = sandbox.model("claude");
  model.script({ type: "hang" });
  await space.run(["task", "add", "Make part 1"]);
  await vi.waitFor(() => expect(model.requests).toHaveLength(1), PATIENCE);
  process.kill(hub(), "SIGKILL");
  await sandbox.survivors(10_000);
  model.script(makesParts());

  const own = { ...space.env };
  space.env.ANTHROPIC_API_KEY = "sk-ant-another";
  expect(await space.run(["task", "wait"])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/waiting .* claude has another account/),
  });
  expect([await sandbox.survivors(10_000), model.requests.length]).toEqual([[], 1]);
  delete space.env.ANTHROPIC_API_KEY;
  Object.assign(space.env, own);
  expect(await space.json("task", "wait")).toMatchObject({
    tasks: [{ state: "done", changes: [{ path: "part-1.txt" }] }],
  });
});

test("after a crash, Codex with another login in the same folder leaves a task waiting", async () => {
  const { sandbox, space, hub } = await inProject("codex");
  const model = sandbox.model("codex");
  model.script({ type: "hang" });
  await space.run(["task", "add", "Make part 1"]);
  await vi.waitFor(() => expect(model.requests).toHaveLength(1), PATIENCE);
  process.kill(hub(), "SIGKILL");
  await sandbox.survivors(10_000);

  const login = join(sandbox.home, ".codex/auth.json");
  writeFileSync(login, readFileSync(login, "utf8").replace("acct-mock", "acct-other"));
  expect((await space.run(["task", "wait"])).stdout).toMatch(
    /waiting .* codex has another account/,
  );
  expect(model.requests).toHaveLength(1);
});

test("what the set-up builds is built again from the task's commit, in the sandbox", async () => {
  const { sandbox, space, sh } = await inProject("claude");
  sh("echo dist >> .gitignore; echo old > part.txt");
  sandbox.model("claude").script([shell("echo new > part.txt"), DONE]);
  const mark = join(sandbox.home, "set-up");
  const setup = `cat part.txt >> ${mark}; mkdir dist && cp part.txt dist`;
  await space.run(["task", "add", "Go", "--setup", setup, "--verify", "grep new dist/part.txt"]);
  expect(await space.json("task", "wait")).toMatchObject({
    tasks: [{ state: "done", verified: true, failedOnBase: true }],
  });
  expect(readFileSync(mark, "utf8")).toBe("old\n");
});

test("a task whose agent is killed goes on", async () => {
  const { sandbox, space } = await inProject("claude");
  const model = sandbox.model("claude");
  model.script([shell("touch part.txt"), { type: "hang" }]);
  await space.run(["task", "add", "Make a part"]);
  await vi.waitFor(() => expect(model.requests).toHaveLength(2), PATIENCE);
  model.script(DONE);
  for (const pid of sandbox.pids((command) => command.includes("stream-json"))) {
    process.kill(Number(pid), "SIGKILL");
  }
  expect(await space.json("task", "wait")).toMatchObject({
    tasks: [{ state: "done", changes: [{ path: "part.txt" }] }],
  });
});

test("with no sandbox, add refuses and says what to do", async () => {
  const { space, sh } = await inProject("codex");
  sh(`mkdir ../bin && ln -s "$(command -v git)" "$(command -v codex)" "$(command -v node)" ../bin`);
  space.env.PATH = join(space.root, "bin");
  expect(await space.run(["task", "add", "Go"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("apt install bubblewrap"),
  });
});

test("an MCP client adds a task within its mode, which goes on after it has left", async () => {
  const { sandbox, space } = await inProject("codex");
  const gone = Promise.withResolvers();
  sandbox.model("codex").script(async ({ toolResults }) => {
    await gone.promise;
    return toolResults.length === 0 ? { type: "write", path: "part.txt", content: "one\n" } : DONE;
  });
  async function connect() {
    const client = new Client({ name: "test", version: "1" });
    const { cwd, env } = space;
    await client.connect(
      new StdioClientTransport({ command: process.execPath, args: [...MAIN, "serve"], cwd, env }),
    );
    onTestFinished(() => client.close());
    return {
      client,
      call: async (name, input) =>
        (await client.callTool({ name, arguments: input })).structuredContent,
    };
  }

  const first = await connect();
  const names = (await first.client.listTools()).tools.map(({ name }) => name);
  expect(names.filter((name) => name.startsWith("task_"))).toEqual([
    "task_add",
    "task_list",
    "task_show",
  ]);
  for (const beyond of [
    { verify: "npm test" },
    { setup: "npm ci" },
    { permissions: "approve-sandboxed" },
  ]) {
    expect(await first.call("task_add", { prompt: "Go", ...beyond })).toMatchObject({
      error: { code: "UNAUTHORIZED" },
    });
  }
  const {
    tasks: [{ id }],
  } = await first.call("task_add", { prompt: "Make a part" });
  await first.client.close();
  await new Promise((resolve) => setTimeout(resolve, 2000));
  gone.resolve();
  expect(await sandbox.survivors(60_000)).toEqual([]);

  const { client, call } = await connect();
  expect(await call("task_show", { id })).toMatchObject({
    task: { state: "done", verified: false },
    patch: expect.stringContaining("+one"),
  });
  expect(await call("task_list", { waitMs: 1000 })).toMatchObject({
    tasks: [{ id, state: "done" }],
  });
  await client.close();
});

test("over HTTP, the best of two is ranked, applied and undone", async () => {
  const { sandbox, space, sh } = await inProject("codex", "claude");
  sandbox.model("codex").script([shell("seq 5 > part.txt"), DONE]);
  sandbox.model("claude").script([shell("seq 1 > part.txt"), DONE]);
  const server = space.start(["http", "--port", "0", "--no-auth"]);
  const url = await vi.waitFor(
    () => /http:\/\/[\d.:]+/.exec(server.output.stdout + server.output.stderr)[0],
    PATIENCE,
  );
  async function api(method, path, body) {
    const response = await fetch(`${url}/api/v1${path}`, {
      method,
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    return { status: response.status, ...(await response.json()) };
  }

  expect(
    await api("POST", "/tasks", { prompt: "Make a part", verify: "npm test", bestOf: 2 }),
  ).toMatchObject({ status: 201 });
  const { tasks } = await api("GET", "/tasks?waitMs=120000");
  const [best, other] = tasks.toSorted((a, b) => a.bestOf.rank - b.bestOf.rank);
  expect([best.agent, other.agent, other.state]).toEqual(["claude", "codex", "done"]);
  expect((await api("GET", `/tasks/${other.id}/diff`)).patch).toContain("+5");

  const { undoId } = await api("POST", `/tasks/${best.id}/apply`);
  expect(await api("POST", `/tasks/${other.id}/apply`)).toMatchObject({
    status: 409,
    code: "APPLY_CONFLICT",
  });
  expect(sh("cat part.txt")).toBe("1");
  await api("POST", `/history/${undoId}/undo`);
  expect([sh("git status --porcelain"), (await api("GET", `/tasks/${best.id}`)).state]).toEqual([
    "",
    "done",
  ]);
  expect(await api("DELETE", `/tasks/${other.id}`)).toMatchObject({ keptAt: expect.any(String) });
  expect(await api("GET", `/tasks/${other.id}`)).toMatchObject({ status: 404 });
  server.child.kill("SIGINT");
  await server.ended;
});
