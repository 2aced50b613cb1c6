import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { memoryJournal } from "@stitchwork/core";
import { fakeAdapter } from "@stitchwork/core/testing";
import { describe, expect, test, vi } from "vitest";

import { fails, hangs } from "../../core/fixtures/gateway.ts";
import { finish, obeys, Project } from "../fixtures/project.ts";

const eventually = (check) => vi.waitFor(check, 10_000);
const statesOf = (queue) => queue.list().map(({ state }) => state);

/** Starts a task, and closes everything while its agent is at work. */
async function interrupt(project, request = {}, more = {}) {
  const [agent = project.agent] = more.adapters ?? [];

  agent.script = async (turn) => (
    await obeys(turn),
    turn.emit({ type: "text", text: "Half" }),
    turn.stopped
  );
  const { queue, gateway } = project.open({}, more);
  await queue.add({ prompt: "Build a cart\n$ echo half >> b", ...request });
  await eventually(() => expect(agent.turns).toHaveLength(1));
  await gateway.close();
  await queue.close();
  agent.script = "Finished.";
}

test("a task goes on from its worktree and its conversation", async () => {
  const project = new Project();
  await interrupt(project, { verify: "test -f b" });
  expect(statesOf(project.open({ resume: false }).queue)).toEqual(["queued"]);
  const [task] = await project.open().queue.wait();
  expect([task.state, project.git("show", `${task.branch}:b`)]).toEqual(["done", "half"]);
  expect(project.agent.turns[1].history[0]).toContain("Build a cart");
});

test("with no history, it goes on from its worktree and the user's words, and only one queue takes it", async () => {
  const project = new Project();
  await interrupt(project);
  const [[task]] = await Promise.all(
    [1, 2, 3].map(() => project.open({}, { journal: memoryJournal() }).queue.wait()),
  );
  expect(task).toMatchObject({ state: "done", changes: [{ path: "b" }] });
  expect(project.agent.turns.slice(1).map(({ text }) => text)).toEqual([
    expect.stringMatching(/Build a cart[^]*done already/),
  ]);
});

describe("it is resumed only under its own accounts", () => {
  const agentWith = (more = {}) => fakeAdapter({ loginEnv: () => ["FAKE_KEY"], ...more });

  test.each([
    ["another key", { FAKE_KEY: "other" }, {}, "another account"],
    ["another login", {}, { accountName: () => "work" }, "another account"],
    [
      "another login that has no name",
      {},
      { accountName: undefined, loginId: () => "new" },
      "another account",
    ],
    ["another way to pay", {}, { billing: "api" }, "billing is api here, and was subscription"],
    ["another agent", {}, { id: "new" }, "was not available"],
  ])("with %s it waits, and says why", async (_, variables, differences, reason) => {
    const project = new Project();
    const env = { ...project.env, FAKE_KEY: "sk-aardvark", OTHER: "zebra" };
    const [own, stranger] = [agentWith(), agentWith(differences)];
    await interrupt(project, {}, { env, adapters: [own] });

    const { queue } = project.open({}, { env: { ...env, ...variables }, adapters: [stranger] });
    expect(await queue.wait()).toMatchObject([
      { state: "waiting", reason: expect.stringContaining(reason) },
    ]);
    await queue.idle();
    expect(stranger.turns).toEqual([]);
    const files = readdirSync(project.home, { recursive: true, withFileTypes: true }).filter(
      (entry) => entry.isFile(),
    );
    expect(
      files.map((file) => readFileSync(join(file.parentPath, file.name), "latin1")).join(),
    ).not.toMatch(/aardvark|zebra/);

    expect(await project.open({}, { env, adapters: [own] }).queue.wait()).toMatchObject([
      { state: "done" },
    ]);
  });

  test("it goes on with the agents that match", async () => {
    const project = new Project();
    const other = fakeAdapter({ id: "other" });
    await interrupt(project, {}, { adapters: [agentWith(), other] });
    const { queue } = project.open(
      {},
      { env: { ...project.env, FAKE_KEY: "new" }, adapters: [agentWith(), other] },
    );
    expect(await queue.wait()).toMatchObject([{ state: "done", agent: "other" }]);
  });

  test("a retry is consent to the accounts that are here", async () => {
    const project = new Project();
    await interrupt(project, { agent: "fake" });
    const { queue } = project.open(
      {},
      { adapters: [agentWith({ billing: "api", script: "Done." })] },
    );
    const [{ id, state }] = await queue.wait();
    await queue.retry(id);
    expect([state, ...(await queue.wait())]).toMatchObject([
      "waiting",
      { state: "done", changes: [{ path: "b" }], warnings: ["fake was billed per token."] },
    ]);
  });
});

test("tasks wait out a spent plan, and leave their places to those for another", async () => {
  const project = new Project();
  const other = fakeAdapter({ id: "other", script: obeys });
  const { queue, gateway } = project.open({ concurrency: 1 }, { adapters: [project.agent, other] });
  project.agent.script = async (turn) => (
    await obeys(turn),
    fails("quota", { resetsAt: Date.now() + 3_600_000 })
  );
  await queue.add({ prompt: ["$ touch b", "$ touch c"], agent: "fake" });
  await finish(queue, { prompt: "$ touch d", agent: "other" });
  expect(queue.list()).toMatchObject([
    { state: "waiting", changes: [{ path: "b" }] },
    { state: "waiting", reason: expect.stringContaining("fake") },
    { state: "done" },
  ]);
  expect([queue.list()[1].worktree, project.agent.turns.length]).toEqual([undefined, 1]);

  project.agent.script = obeys;
  await gateway.clearHolds();
  expect(await queue.wait()).toMatchObject([
    { state: "done" },
    { state: "done", changes: [{ path: "c" }] },
    {},
  ]);
});

test("they stop short of a reserve", async () => {
  const project = new Project();
  const windows = [{ name: "weekly", usedFraction: 0.9, resetsAt: Date.now() + 3_600_000 }];
  const agent = fakeAdapter({ readQuota: async () => ({ windows }) });
  const { queue } = project.open({}, { adapters: [agent], agents: { fake: { reserve: 0.2 } } });
  await queue.add({ prompt: "Go" });
  expect(await queue.wait([], { timeoutMs: 1000 })).toMatchObject([
    { state: "waiting", reason: expect.stringContaining("reserve") },
  ]);
  expect(agent.turns).toEqual([]);
});

test("they wait out a lost network", async () => {
  const project = new Project();
  const { queue } = project.open();
  project.agent.script = fails("unreachable");
  await queue.add({ prompt: "$ touch b" });
  await eventually(() => expect(statesOf(queue)).toEqual(["waiting"]));
  project.agent.script = "Done.";
  expect(await queue.wait()).toMatchObject([{ state: "done" }]);
});

test.each([
  [undefined, 4],
  [3, 3],
])(
  "with a concurrency of %s, %i run at once on two agents, whichever queue has them",
  async (concurrency, count) => {
    const project = new Project();
    const adapters = ["one", "two"].map((id) => fakeAdapter({ id, script: hangs }));
    const queues = [1, 2].map(
      () =>
        project.open(
          { concurrency },
          { adapters: [...adapters, fakeAdapter({ id: "key", billing: "api" })] },
        ).queue,
    );
    for (const queue of queues) await queue.add({ prompt: ["A", "B", "C"] });
    await eventually(() => expect(adapters.flatMap(({ turns }) => turns)).toHaveLength(count));
    const tasks = await queues[0].wait([], { timeoutMs: 400 });
    expect(tasks.filter(({ state }) => state === "running")).toHaveLength(count);
  },
);

test("notify gets each task once, as data", async () => {
  const project = new Project();
  const { queue } = project.open({
    notify:
      'cat >> ~/heard; printf "%s %s" "$STITCHWORK_TASK_STATE" "$STITCHWORK_TASK_TITLE" >> ~/heard',
  });
  const { id } = await finish(queue, { prompt: "Say $(touch ran)" });
  await queue.idle();
  const [json, line] = readFileSync(join(project.home, "heard"), "utf8").split("\n");
  expect([JSON.parse(json).id, line, existsSync(join(project.root, "ran"))]).toEqual([
    id,
    "done Say $(touch ran)",
    false,
  ]);
});

test("a notify command that fails is pointed out, without its words or its output", async () => {
  const { queue } = new Project().open({ notify: "echo https://hooks.test/secret >&2; exit 7" });
  const { id } = await finish(queue, { prompt: "$ touch b" });
  await queue.idle();
  expect(queue.show(id).warnings).toEqual([
    "The notify command failed (exit code 7). Run it by hand to see why.",
  ]);
});
