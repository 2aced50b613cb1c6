import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";

import { fakeAdapter } from "@stitchwork/core/testing";
import { describe, expect, test } from "vitest";

import { asks } from "../../core/fixtures/gateway.ts";
import { finish, Project } from "../fixtures/project.ts";

test("a task ends as a branch with one commit, and the checkout is as it was", async () => {
  const project = new Project();
  const before = project.status();
  const task = await finish(project.open().queue, {
    prompt: "Add a cart\n$ echo cart > cart.txt; rm a.txt",
  });
  expect(task).toMatchObject({
    state: "done",
    verified: false,
    output: "Done.",
    branch: `stitchwork/${task.id}-add-a-cart`,
    changes: [
      { path: "a.txt", kind: "deleted" },
      { path: "cart.txt", kind: "added" },
    ],
  });
  expect(project.git("log", "--format=%s", `main..${task.branch}`)).toBe("Add a cart");
  expect(project.status()).toEqual(before);
  expect(project.agent.turns[0].options.cwd.startsWith(project.root)).toBe(false);
  expect(readdirSync(join(project.home, ".stitchwork/tasks/worktrees"))).toEqual([]);
});

test("it starts from uncommitted work as that was, and then lives on a private ref", async () => {
  const project = new Project();
  project.write({ "a.txt": "staged\n" });
  project.git("add", "a.txt");
  project.write({ "a.txt": "edited\n", "new.txt": "untracked\n" });
  const { queue } = project.open();
  const [{ id, branch }] = await queue.add({ prompt: "$ cat a.txt new.txt > seen.txt" });
  project.write({ "a.txt": "later\n" });
  const before = project.status();
  await queue.wait();
  expect(project.git("show", `${branch}:seen.txt`)).toBe("edited\nuntracked");
  expect([branch, project.git("branch", "--format=%(refname)")]).toEqual([
    `refs/stitchwork/tasks/${id}`,
    "refs/heads/main",
  ]);
  expect((await queue.diff(id)).patch).not.toContain("a.txt");
  expect(project.status()).toEqual(before);
});

test.each([
  ["has no commit", (project) => project.git("update-ref", "-d", "HEAD")],
  ["has a detached HEAD", (project) => project.git("checkout", "--detach")],
  ["has a branch called stitchwork", (project) => project.git("branch", "stitchwork")],
  ["has a split index", (project) => project.git("update-index", "--split-index")],
  ["signs its commits", (project) => project.git("config", "commit.gpgsign", "true")],
  ["is sparse", (project) => project.git("sparse-checkout", "set", "--sparse-index", "other")],
])("a repository that %s will do", async (_, change) => {
  const project = new Project({ "deep/b.txt": "b\n" });
  change(project);
  const task = await finish(project.open().queue, {
    prompt: "$ cp deep/b.txt 'é b.txt'",
    verify: "test -f a.txt",
  });
  expect(task).toMatchObject({ state: "done", changes: [{ path: "é b.txt" }] });
});

test("the repository's hooks never run", async () => {
  const project = new Project();
  for (const hook of [
    "post-checkout",
    "reference-transaction",
    "post-index-change",
    "pre-commit",
  ]) {
    project.write({ [`.git/hooks/${hook}`]: `#!/bin/sh\ntouch ${project.home}/ran\n` });
    chmodSync(join(project.root, ".git/hooks", hook), 0o755);
  }
  const { queue } = project.open();
  await queue.apply((await finish(queue, { prompt: "$ touch b" })).id);
  expect(existsSync(join(project.home, "ran"))).toBe(false);
});

test("a task added in a subfolder works in that folder, and git shows it its own change", async () => {
  const project = new Project({ "web/b.txt": "b\n" });
  const task = await finish(project.open().queue, {
    cwd: "web",
    prompt: "$ echo c > b.txt; git status --porcelain > ../status",
  });
  expect(project.git("show", `${task.branch}:status`)).toBe(" M web/b.txt\n?? status");
});

describe("a worktree is ready to test", () => {
  test("dependencies are copied, and their links and launchers lead to the worktree's code", async () => {
    const project = new Project({ "packages/lib/index.js": "old", ".gitignore": ".venv/\n" });
    const { root } = project;
    project.write({
      "packages/new/index.js": "",
      "packages/new/node_modules/deep/index.js": "deep",
      ".venv/lib/python3.13/site-packages/shop.pth": `${root}/packages/lib\n${root}-other`,
    });
    mkdirSync(join(root, "node_modules"));
    symlinkSync("../packages/lib", join(root, "node_modules/near"));
    symlinkSync(join(root, "packages/lib"), join(root, "node_modules/far"));
    const pth = ".venv/lib/*/site-packages/shop.pth";
    const task = await finish(project.open().queue, {
      prompt: "$ printf new > packages/lib/index.js",
      verify: `cat node_modules/*/index.js packages/new/node_modules/deep/index.js $(head -1 ${pth})/index.js; tail -1 ${pth}`,
    });
    expect(task.check.output).toBe(`newnewdeepnew${root}-other`);
    expect(project.git("ls-tree", "-r", "--name-only", task.branch)).not.toMatch(
      /node_modules|venv/,
    );
    expect(project.read("packages/lib/index.js")).toBe("old");
  });

  test("other ignored files come only when listed, and never reach the branch", async () => {
    const project = new Project();
    project.write({ ".env": "KEY=1", "ignored.txt": "x" });
    const request = { prompt: "$ : > .gitignore; ls -A > seen", verify: "test -f .env" };
    expect(await finish(project.open({ retries: 0 }).queue, request)).toMatchObject({
      state: "failed",
    });
    const task = await finish(project.open({ copy: ["**/.env", "absent"] }).queue, request);
    expect(task).toMatchObject({
      state: "done",
      changes: [{ path: ".gitignore" }, { path: "seen" }],
    });
    expect(project.git("show", `${task.branch}:seen`)).not.toContain("ignored.txt");
  });

  test("the set-up runs first, once, and what it makes is not the task's change", async () => {
    const project = new Project();
    const task = await finish(project.open().queue, {
      prompt: "$ cp built seen",
      setup: `echo made > built; echo more >> a.txt; echo ran >> ${project.home}/count`,
      verify: "test -f built && test -f seen",
    });
    expect(task).toMatchObject({ state: "done", changes: [{ path: "seen" }] });
    expect(readFileSync(join(project.home, "count"), "utf8")).toBe("ran\n");
  });

  test("the set-up never runs what an agent has written", async () => {
    const project = new Project({ "setup.sh": "true" });
    const { queue } = project.open({ setup: "sh setup.sh" });
    const first = await finish(queue, {
      prompt: `$ echo touch ${project.home}/ran > setup.sh; touch ignored`,
      verify: "true",
    });
    expect(await finish(queue, { prompt: "$ touch b", after: first.id })).toMatchObject({
      state: "done",
    });
    expect(existsSync(join(project.home, "ran"))).toBe(false);
  });

  test("a set-up that fails costs no tokens, and says why", async () => {
    const project = new Project();
    const before = project.status();
    const task = await finish(project.open().queue, {
      prompt: "Go",
      setup: "echo no compiler; exit 3",
    });
    expect(task).toMatchObject({
      state: "failed",
      reason: expect.stringMatching(/exit code 3\.\nno compiler/),
    });
    expect([project.agent.turns, project.status()]).toEqual([[], before]);
  });

  test("submodules are filled, and work inside one is kept where it is", async () => {
    const [project, library] = [new Project(), new Project({ "lib.txt": "lib\n" })];
    project.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "lib");
    project.commit();
    const { queue } = project.open();
    const reads = await finish(queue, {
      prompt: "$ cp lib/lib.txt seen",
      verify: "touch lib/made; test -f lib/lib.txt",
    });
    expect(reads).toMatchObject({ state: "done", changes: [{ path: "seen" }] });

    const writes = await finish(queue, { prompt: "$ echo mine > lib/lib.txt; touch b" });
    expect(writes).toMatchObject({
      state: "failed",
      reason: expect.stringContaining(writes.worktree),
      changes: [{ path: "b" }],
    });
    await expect(queue.drop(writes.id)).rejects.toThrow("on no branch");
    expect(readFileSync(join(writes.worktree, "lib/lib.txt"), "utf8")).toBe("mine\n");
  });
});

test("many worktrees at once, from several queues, do not trip over each other", async () => {
  const project = new Project();
  const before = project.status();
  const queues = [1, 2, 3].map(() => project.open({ concurrency: 24 }).queue);
  await Promise.all(
    queues.map((queue, index) =>
      queue.add({ prompt: [1, 2, 3, 4, 5, 6, 7, 8].map((each) => `$ touch f${index}${each}`) }),
    ),
  );
  const tasks = await queues[0].wait();
  expect(
    tasks.map(({ state, changes }) => [state, changes.map(({ path }) => `$ touch ${path}`)]),
  ).toEqual(tasks.map(({ title }) => ["done", [title]]));
  expect([tasks.length, project.status()]).toEqual([24, before]);
});

describe("the worktree stands for the checkout", () => {
  test.each(["approve-edits", "approve-all"])(
    "under %s, the agent can write there, and not in the checkout",
    async (permissions) => {
      const project = new Project();
      project.agent.script = async (turn) =>
        [
          await asks({ paths: [join(turn.options.cwd, "a.txt")] })(turn),
          await asks({ paths: [join(project.root, "a.txt")] })(turn),
        ].join();
      expect((await finish(project.open().queue, { prompt: "Go", permissions })).output).toBe(
        "allowed,denied",
      );
    },
  );

  test("it has the checkout's trust, account and denials", async () => {
    const project = new Project({ "secrets/key": "", "notes/n": "" });
    const { root } = project;
    const work = fakeAdapter({
      id: "work",
      rules: (_, cwd) =>
        cwd === root
          ? [{ rule: "Read(./notes/**)", effect: "deny", file: "local.json", folder: root }]
          : [],
      async script(turn) {
        const read = (name) => asks({ kind: "read", paths: [join(turn.options.cwd, name)] })(turn);
        return [
          turn.options.trusted,
          await read("a.txt"),
          await read("secrets/key"),
          await read("notes/n"),
        ].join();
      },
    });
    const { queue } = project.open(
      {},
      {
        adapters: [project.agent, work],
        agents: { work: { folders: [root] } },
        trustProject: (cwd) => cwd === root,
        permissionPolicy: { autoDeny: [`Read(/${root}/secrets/**)`] },
      },
    );
    expect(await finish(queue, { prompt: "Go" })).toMatchObject({
      agent: "work",
      output: "true,allowed,denied,denied",
    });
  });
});

test.each([
  [{ permissions: "approve-sandboxed" }, "needs a sandbox"],
  [{ prompt: " \n" }, "it is empty"],
  [{ cwd: ".." }, "needs a git repository"],
  [{ addDirs: [".."] }, "must not work in"],
  [{ after: "nothing" }, "No task has the id"],
  [{ agent: "other" }, 'no agent "other"'],
  [{ bestOf: 2 }, "only 1 can take"],
  [{ mcpServers: [] }, "mcpServers"],
])("%j is refused, and leaves nothing", async (request, message) => {
  const project = new Project();
  const { queue } = project.open();
  await expect(queue.add({ prompt: "Go", ...request })).rejects.toThrow(message);
  expect([queue.list(), project.git("for-each-ref", "--format=%(refname)")]).toEqual([
    [],
    "refs/heads/main",
  ]);
});

describe("a caller that is an agent", () => {
  const asAgent = (project) =>
    project.open({ permissions: undefined }, { callerIsAgent: true, roots: [project.root] }).queue;

  test("gets the most that it may give, and cannot apply", async () => {
    const project = new Project();
    const queue = asAgent(project);
    const { id, state } = await finish(queue, { prompt: "$ touch b" });
    expect([state, project.agent.turns[0].options.permissions]).toEqual(["done", "approve-edits"]);
    for (const verb of ["apply", "retry", "cancel", "drop"]) {
      await expect(queue[verb](id)).rejects.toMatchObject({ code: "UNAUTHORIZED" });
    }
  });

  test("is told when it is the config's check that it may not run", async () => {
    const { queue } = new Project().open({ verify: "make" }, { callerIsAgent: true });
    await expect(queue.add({ prompt: "Go" })).rejects.toThrow("The config's tasks.verify");
  });

  test.each([{ verify: "make" }, { setup: "make" }, { permissions: "approve-all" }, { cwd: ".." }])(
    "is refused %j",
    async (request) => {
      await expect(asAgent(new Project()).add({ prompt: "Go", ...request })).rejects.toMatchObject({
        code: "UNAUTHORIZED",
      });
    },
  );
});
