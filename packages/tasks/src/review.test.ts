import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

import { fakeAdapter } from "@stitchwork/core/testing";
import { describe, expect, test, vi } from "vitest";

import { fails } from "../../core/fixtures/gateway.ts";
import { finish, obeys, Project } from "../fixtures/project.ts";

describe("done means that the check passed on the commit", () => {
  test("a check that already failed is pointed out, and the base is checked once for a backlog", async () => {
    const project = new Project();
    const { queue } = project.open();
    await queue.add({
      prompt: ["$ touch b", "$ touch b c"],
      verify: `echo >> ${project.home}/runs; test -f b`,
    });
    for (const task of await queue.wait()) {
      expect(task).toMatchObject({
        state: "done",
        verified: true,
        failedOnBase: true,
        warnings: [expect.stringContaining("already failed")],
      });
      expect(project.git("rev-parse", task.branch)).toBe(task.commit);
    }
    expect(readFileSync(join(project.home, "runs"), "utf8")).toHaveLength(3);
  });

  test.each([
    ["an ignored file", "touch ignored.js", "test -f ignored.js"],
    ["a file that it has had ignored", "touch fix; echo fix >> .gitignore", "test -f fix"],
    [
      "an edited dependency",
      "echo fixed > node_modules/lib/index.js",
      "grep fixed node_modules/lib/index.js",
    ],
    ["a deleted dependency", "rm -r node_modules", "test ! -d node_modules"],
    ["an empty folder", "mkdir out", "test -d out"],
  ])("work that passes only with %s fails", async (_, script, verify) => {
    const project = new Project();
    project.write({ "node_modules/lib/index.js": "broken" });
    const task = await finish(project.open().queue, { prompt: `$ ${script}`, verify, retries: 0 });
    expect(task).toMatchObject({ state: "failed", verified: false });
    expect(task.warnings.join()).toContain("a branch cannot hold them");
  });

  test("the agent gets the check's output, and what the check writes is not committed", async () => {
    const project = new Project();
    project.agent.script = (turn) =>
      obeys({ ...turn, text: turn.text.includes("b is missing") ? "$ touch b" : "$ touch first" });
    const verify =
      "date >> report; echo x >> a.txt; test -f b || { printf 'b is %s' missing; false; }";
    const task = await finish(project.open().queue, { prompt: "Go", verify });
    expect(task).toMatchObject({ state: "done", changes: [{ path: "b" }, { path: "first" }] });
    expect(project.git("rev-list", "--count", `main..${task.branch}`)).toBe("1");
  });

  test("changes to tests, and to what runs them, are pointed out", async () => {
    const project = new Project({
      "check.sh": "false",
      "package.json": '{\n"test": "x"\n}',
      "cart.test.js": "",
    });
    const task = await finish(project.open().queue, {
      prompt: "$ echo true > check.sh; echo {} > package.json; rm cart.test.js; touch latest.js",
      verify: "sh check.sh",
    });
    expect(task.changedTests).toEqual(["cart.test.js", "check.sh", "package.json"]);
    expect(task.warnings).toContainEqual(expect.stringContaining("changed tests"));
  });

  test("a file's mode is committed, even if the checkout's disk keeps none", async () => {
    const project = new Project();
    project.git("config", "core.fileMode", "false");
    const task = await finish(project.open().queue, {
      prompt: "$ echo true > go; chmod +x go",
      verify: "./go",
    });
    expect(project.git("ls-tree", task.branch, "go")).toMatch(/^100755/);
  });

  const BUILD = "mkdir -p ignored-dist node_modules; cp *.txt ignored-dist; touch .env";

  test.each([
    ["mends it", "echo six >> a.txt", "grep six ignored-dist/a.txt", "done"],
    ["breaks it", "echo broken > a.txt", "grep one ignored-dist/a.txt", "failed"],
    ["deletes a source", "mv a.txt b.txt", "test -f ignored-dist/a.txt", "failed"],
  ])("what the set-up builds has a change that %s", async (_, script, verify, state) => {
    const project = new Project();
    project.write({ "ignored-data/x": "" });
    const task = await finish(project.open({ copy: ["ignored-data"], retries: 0 }).queue, {
      prompt: `$ ${script}`,
      setup: BUILD,
      verify: `test -f ignored-data/x && ${verify}`,
    });
    expect(task).toMatchObject({ state, verified: state === "done" });
  });

  test("a change that breaks the set-up goes back to the agent", async () => {
    const project = new Project();
    project.agent.script = (turn) =>
      obeys({ ...turn, text: project.agent.turns.length === 1 ? "$ touch bad" : "$ mv bad good" });
    const request = { prompt: "Go", setup: `${BUILD}; ! ls bad`, verify: "test -d ignored-dist" };
    const task = await finish(project.open().queue, request);
    expect(task).toMatchObject({ state: "done", verified: true, warnings: [] });
    expect(project.agent.turns[1].text).toContain("was not run, because the set-up");
  });

  test("a build that cannot be made again leaves the task unverified", async () => {
    const project = new Project();
    const { queue } = project.open();
    const setup = `test -f .env && exit 1; ${BUILD}`;
    const verify = "grep one ignored-dist/a.txt";
    const task = await finish(queue, { prompt: "$ echo broken > a.txt", setup, verify });
    expect(task).toMatchObject({
      verified: false,
      warnings: [expect.stringMatching(/unverified/)],
    });
  });

  test("a copied file in an ignored folder is neither rebuilt nor kept", async () => {
    const project = new Project();
    project.write({ "ignored-data/key": "secret" });
    const task = await finish(project.open({ copy: ["ignored-data/key"], retries: 0 }).queue, {
      prompt: "$ echo six >> a.txt; echo x | tee -a ignored-data/key ignored-data/notes",
      setup: "cp a.txt ignored-data",
      verify: "grep secret ignored-data/key && grep six ignored-data/a.txt",
    });
    expect(task).toMatchObject({ state: "done", verified: true });
    const keptAt = join(project.home, ".stitchwork/tasks/ignored", task.id, "ignored-data");
    expect(readdirSync(keptAt)).toEqual(["notes"]);
  });

  test("a set-up that only installs is not run again", async () => {
    const project = new Project({ ".gitignore": ".env\n*.egg-info\n.husky\n.venv\n" });
    const setup = "mkdir .venv .husky shop.egg-info && touch .env .venv/a .husky/a shop.egg-info/a";
    const task = await finish(project.open().queue, { prompt: "$ touch b", setup, verify: "true" });
    expect(task).toMatchObject({ verified: true, warnings: [] });
  });

  test("a merge is checked on a build that has it", async () => {
    const project = new Project();
    const { queue } = project.open();
    const verify = "! test -f ignored-dist/b.txt -a -f ignored-dist/c.txt";
    const { id } = await finish(queue, { prompt: "$ touch b.txt", setup: BUILD, verify });
    project.write({ "c.txt": "" });
    await expect(queue.apply(id)).rejects.toMatchObject({ code: "APPLY_CHECK_FAILED" });
  });

  test.each([undefined, "true"])(
    "ignored work outlasts a worktree with the check %s",
    async (verify) => {
      const project = new Project({ ".gitignore": "ignored*\n.env\n*.log\n" });
      project.write({ ".env": "KEY=1" });
      const { queue } = project.open({ copy: [".env"] });
      const task = await finish(queue, {
        prompt:
          "$ mkdir ignored-lib; echo work > ignored-lib/a; ln -s $PWD/.env ignored-lib/b; echo x | tee -a .env run.log b",
        verify,
      });
      const keptAt = join(project.home, ".stitchwork/tasks/ignored", task.id);
      expect(task.warnings).toEqual([expect.stringContaining(keptAt)]);
      expect(readdirSync(keptAt, { recursive: true })).toEqual(["ignored-lib", "ignored-lib/a"]);
      await queue.drop(task.id);
      expect(existsSync(keptAt)).toBe(false);
    },
  );

  test("the user's own commit is checked at each apply", async () => {
    const project = new Project();
    const { queue, gateway } = project.open();
    const { id, branch } = await finish(queue, {
      prompt: "$ touch b",
      verify: "! test -f c -a ! -f d",
    });
    project.git("checkout", branch);
    project.write({ c: "" });
    project.commit();
    project.git("checkout", "main");
    project.write({ d: "" });
    await queue.apply(id);
    await gateway.history.undo(id);
    project.git("clean", "-f");
    await expect(queue.apply(id)).rejects.toMatchObject({ code: "APPLY_CHECK_FAILED" });
  });

  test("the work of a task that fails is on its branch", async () => {
    const project = new Project();
    project.agent.script = async (turn) => (await obeys(turn), fails("other"));
    const { queue } = project.open();
    const task = await finish(queue, { prompt: "$ echo half > b" });
    expect([task.state, task.worktree, project.git("show", `${task.branch}:b`)]).toEqual([
      "failed",
      undefined,
      "half",
    ]);
    await expect(queue.apply(task.id)).rejects.toThrow("only one that is done");
  });
});

describe("apply", () => {
  test("lands beside uncommitted work, and undo reverses it", async () => {
    const project = new Project({ "old/gone.txt": "gone\n", ".gitattributes": "*.bat eol=crlf\n" });
    const { queue, gateway } = project.open();
    const { id } = await finish(queue, {
      prompt:
        "$ sed -i.bak s/one/ONE/ a.txt; rm -r old a.txt.bak; mkdir bin; echo hi > bin/run.bat; chmod +x bin/run.bat; ln -s a.txt link",
      verify: "grep ONE a.txt",
    });
    project.write({ "a.txt": "one\ntwo\nthree\nfour\nFIVE\n", "mine.txt": "mine" });
    project.git("add", "mine.txt");
    const before = project.status();

    const applied = await queue.apply(id);
    expect(applied).toMatchObject({ wasRechecked: true, task: { state: "applied" } });
    expect([project.read("link"), project.read("bin/run.bat")]).toEqual([
      "ONE\ntwo\nthree\nfour\nFIVE\n",
      "hi\r\n",
    ]);
    expect([
      statSync(join(project.root, "bin/run.bat")).mode & 0o100,
      existsSync(join(project.root, "old")),
    ]).toEqual([0o100, false]);
    expect(project.git("diff", "--cached", "--name-only")).toBe("mine.txt");
    expect((await queue.apply(id)).changes).toEqual([]);

    await gateway.history.undo();
    expect([project.status(), queue.show(id).state, existsSync(join(project.root, "bin"))]).toEqual(
      [before, "done", false],
    );
    await gateway.history.undo(id);
    expect(queue.show(id).state).toBe("applied");
  });

  test("a merge that fails the check changes nothing", async () => {
    const project = new Project();
    const { queue } = project.open();
    const { id } = await finish(queue, { prompt: "$ touch b", verify: "! test -f b -a -f c" });
    project.write({ c: "" });
    const before = project.status();
    await expect(queue.apply(id)).rejects.toMatchObject({ code: "APPLY_CHECK_FAILED" });
    expect([project.status(), queue.show(id).state]).toEqual([before, "done"]);
  });

  test("of two at once that break each other, one lands", async () => {
    const project = new Project();
    const { queue } = project.open();
    await queue.add({ prompt: ["$ touch b", "$ touch c"], verify: "! test -f b -a -f c" });
    const results = await Promise.allSettled((await queue.wait()).map(({ id }) => queue.apply(id)));
    expect(results.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
  });

  test.each([
    ["an ignored file", "echo > .gitignore; echo theirs > ignored.txt", "ignored.txt", () => {}],
    [
      "an edit that git overlooks",
      "echo theirs > a.txt",
      "a.txt",
      (project) => project.git("update-index", "--assume-unchanged", "a.txt"),
    ],
    ["an ignored folder", "echo > .gitignore; echo theirs > ignored", "ignored/mine", () => {}],
  ])("never overwrites %s", async (_, script, file, hide) => {
    const project = new Project();
    const { queue } = project.open();
    const { id } = await finish(queue, { prompt: `$ ${script}` });
    hide(project);
    project.write({ [file]: "mine" });
    const before = project.status();
    await expect(queue.apply(id)).rejects.toMatchObject({ code: "APPLY_CONFLICT" });
    expect([project.read(file), project.status()]).toEqual(["mine", before]);
  });

  test("a conflict changes nothing, and retry has the agent resolve it on the new base", async () => {
    const project = new Project();
    const { queue } = project.open();
    const { id, branch, commit } = await finish(queue, {
      prompt: "$ echo theirs > a.txt; touch b",
    });
    project.write({ "a.txt": "mine\n" });
    const before = project.status();
    await expect(queue.apply(id)).rejects.toMatchObject({
      code: "APPLY_CONFLICT",
      details: { paths: ["a.txt"] },
    });
    expect(project.status()).toEqual(before);

    await queue.retry(id);
    expect(await queue.wait()).toMatchObject([
      { state: "failed", reason: "Conflict markers are left in a.txt." },
    ]);
    expect(project.agent.turns[1].text).toContain("conflicts in a.txt");
    project.agent.script = (turn) =>
      obeys({ ...turn, text: "$ grep '^[a-z]' a.txt > c; mv c a.txt" });
    await queue.retry(id);
    expect(await queue.wait()).toMatchObject([
      { state: "done", branch: `refs/stitchwork/tasks/${id}` },
    ]);
    expect(project.git("for-each-ref", "--format=%(refname)", "--points-at", commit)).toMatch(
      /^refs\/stitchwork\/kept/,
    );
    expect(project.git("branch", "--list", branch)).toBe("");
    await queue.apply(id);
    expect([project.read("a.txt"), project.read("b")]).toEqual(["mine\ntheirs\n", ""]);
  });
});

describe("reply", () => {
  test("goes on in the same conversation, with a commit of its own, even after an apply", async () => {
    const project = new Project();
    const { queue } = project.open();
    const { id, branch } = await finish(queue, { prompt: "First\n$ echo 1 > b" });
    await queue.apply(id);
    await queue.reply(id, "Second\n$ echo 2 > b");
    await queue.wait();
    expect(project.agent.turns[1].history).toEqual(["First\n$ echo 1 > b"]);
    expect(project.git("log", "--format=%s", `main..${branch}`)).toBe("Second\nFirst");
    await queue.apply(id);
    expect(project.read("b")).toBe("2\n");
  });

  test("to a running task is heard before that is done", async () => {
    const project = new Project();
    const { queue } = project.open();
    project.agent.script = async (turn) => {
      if (turn.history.length === 0) await queue.reply(queue.list()[0].id, "$ touch c");
      return obeys(turn);
    };
    expect(await finish(queue, { prompt: "$ touch b" })).toMatchObject({
      state: "done",
      changes: [{ path: "b" }, { path: "c" }],
    });
  });

  test("keeps the user's commits on the branch, and moves no branch that is checked out", async () => {
    const project = new Project();
    const { queue } = project.open();
    const { id, branch } = await finish(queue, { prompt: "$ touch b" });
    project.git("checkout", branch);
    project.write({ mine: "" });
    project.commit();
    const before = project.status();
    await queue.reply(id, "$ touch c");
    expect(await queue.wait()).toMatchObject([
      { changes: [{ path: "b" }, { path: "c" }, { path: "mine" }] },
    ]);
    expect(project.status()).toEqual(before);
  });
});

describe("after", () => {
  test.each([true, false])(
    "builds on another's result, and applies whether that one was applied (%s)",
    async (isApplied) => {
      const project = new Project();
      const { queue } = project.open();
      const [first] = await queue.add({ prompt: "$ echo 1 > b; touch c" });
      const second = await finish(queue, {
        prompt: "$ echo $(($(cat b) + 1)) > b",
        after: first.id,
      });
      expect(second.changes).toEqual([{ path: "b", kind: "modified" }]);
      if (isApplied) await queue.apply(first.id);
      await queue.apply(second.id);
      expect([
        project.read("b"),
        project.read("c"),
        ...queue.list().map(({ state }) => state),
      ]).toEqual(["2\n", "", "applied", "applied"]);
    },
  );

  test("is private if that one is, fails with it, and comes back with it", async () => {
    const project = new Project();
    const { queue } = project.open();
    project.agent.script = fails("other");
    project.write({ draft: "" });
    const [first] = await queue.add({ prompt: "Go" });
    project.git("clean", "-f");
    const second = await finish(queue, { prompt: "$ touch b", after: first.id });
    expect(second).toMatchObject({
      state: "failed",
      reason: expect.stringContaining(`${first.id}, which is failed`),
    });
    project.agent.script = obeys;
    await queue.reply(first.id, "Again");
    expect((await queue.wait())[1]).toMatchObject({
      state: "done",
      branch: `refs/stitchwork/tasks/${second.id}`,
    });
  });
});

test("best of several uses that many agents, pays for none, and ranks those that pass", async () => {
  const project = new Project({ "a.test.js": "" });
  const scripts = {
    wrong: "touch c",
    long: "seq 9 > b",
    cheat: "echo > b; rm a.test.js",
    short: "seq 2 > b",
  };
  const adapters = Object.entries(scripts).map(([id, script]) =>
    fakeAdapter({ id, script: (turn) => obeys({ ...turn, text: `$ ${script}` }) }),
  );
  const { queue } = project.open(
    {},
    { adapters: [fakeAdapter({ id: "billed", billing: "api" }), ...adapters] },
  );
  await expect(queue.add({ prompt: "Go", bestOf: 5 })).rejects.toThrow("only 4");
  await queue.add({ prompt: "Go", verify: "test -f b", bestOf: 4 });
  const tasks = await queue.wait();
  expect(tasks.map(({ agent, state, bestOf }) => [agent, state, bestOf.rank])).toEqual([
    ["wrong", "failed", undefined],
    ["long", "done", 2],
    ["cheat", "done", 3],
    ["short", "done", 1],
  ]);
  expect(tasks[3].bestOf.reason).toBe(
    `Passed the check, with 2 changed lines. It beats ${tasks[1].id}: its change is smaller.`,
  );
  await queue.apply(tasks[1].id);
  expect(project.read("b")).toContain("9");
});

test("cancel and drop keep the work on a ref, and leave no worktree", async () => {
  const project = new Project();
  const before = project.status();
  project.agent.script = async (turn) => (await obeys(turn), turn.stopped);
  const { queue } = project.open({ concurrency: 1 });
  const [running, queued] = await queue.add({ prompt: ["$ echo half > b", "Never"] });
  await vi.waitFor(() => expect(project.agent.turns).toHaveLength(1), 10_000);
  await expect(queue.retry(running.id)).rejects.toMatchObject({ code: "TASK_BUSY" });

  const other = project.open().queue;
  expect(await other.drop(queued.id)).toEqual({ id: queued.id });
  expect(await other.cancel(running.id)).toMatchObject({
    state: "cancelled",
    changes: [{ path: "b" }],
  });
  const { keptAt } = await other.drop(running.id);
  expect([project.git("show", `${keptAt}:b`), project.git("branch"), queue.list()]).toEqual([
    "half",
    "* main",
    [],
  ]);
  expect([project.status(), project.agent.turns.length]).toEqual([before, 1]);
});
