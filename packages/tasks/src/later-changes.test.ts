// What the user may do to a checkout, or to a task's neighbours, while the task is around.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";

import { fakeAdapter } from "@stitchwork/core/testing";
import { describe, expect, test, vi } from "vitest";

import { hangs } from "../../core/fixtures/gateway.ts";
import { finish, obeys, Project } from "../fixtures/project.ts";

const statesOf = (queue) => queue.list().map(({ state }) => state);
const started = (agent) => vi.waitFor(() => expect(agent.turns).toHaveLength(1), 10_000);

describe("an applied change that the checkout no longer has", () => {
  test("is applied again, on any branch, and undone again", async () => {
    const project = new Project();
    const { queue, gateway } = project.open();
    const { id } = await finish(queue, { prompt: "$ echo six >> a.txt" });
    await queue.apply(id);
    project.write({ "a.txt": "ONE\ntwo\nthree\nfour\nfive\n" });
    await queue.apply(id);
    expect(project.read("a.txt")).toBe("ONE\ntwo\nthree\nfour\nfive\nsix\n");
    await gateway.history.undo(id);
    expect(statesOf(queue)).toEqual(["done"]);
  });

  test("comes back with a reply's", async () => {
    const project = new Project();
    const { queue } = project.open();
    const { id } = await finish(queue, { prompt: "$ touch b" });
    await queue.apply(id);
    project.git("clean", "-f");
    await queue.reply(id, "$ touch c");
    await queue.wait();
    expect((await queue.apply(id)).changes.map(({ path }) => path)).toEqual(["b", "c"]);
  });

  test("comes back with a task that builds on it", async () => {
    const project = new Project();
    const { queue, gateway } = project.open();
    const first = await finish(queue, { prompt: "$ touch b" });
    await queue.apply(first.id);
    const second = await finish(queue, { prompt: "$ touch c", after: first.id });
    await gateway.history.undo(first.id);
    expect((await queue.apply(second.id)).changes.map(({ path }) => path)).toEqual(["b", "c"]);
    expect(statesOf(queue)).toEqual(["applied", "applied"]);
  });
});

test("a task applies after the one below it was applied and dropped", async () => {
  const project = new Project();
  const { queue } = project.open();
  const first = await finish(queue, { prompt: "$ echo 1 > b" });
  const second = await finish(queue, { prompt: "$ echo 2 > b", after: first.id });
  await queue.apply(first.id);
  await queue.drop(first.id);
  await queue.apply(second.id);
  expect(project.read("b")).toBe("2\n");
});

test("a task applies when only an earlier round of the one below it was applied", async () => {
  const project = new Project();
  const { queue } = project.open();
  const first = await finish(queue, { prompt: "$ echo 1 > b" });
  await queue.apply(first.id);
  await queue.reply(first.id, "$ echo 2 > b; touch c");
  const second = await finish(queue, { prompt: "$ echo 3 > b", after: first.id });
  await queue.apply(second.id);
  expect([project.read("b"), project.read("c")]).toEqual(["3\n", ""]);
});

test("a task goes on when the checkout no longer has its folder", async () => {
  const project = new Project({ "cart/a.txt": "" });
  const { queue } = project.open();
  const { id } = await finish(queue, { prompt: "$ touch b", cwd: "cart" });
  project.git("rm", "-r", "cart");
  await queue.reply(id, "$ touch c");
  expect(await queue.wait()).toMatchObject([
    { state: "done", changes: [{ path: "cart/b" }, { path: "cart/c" }] },
  ]);
});

test("when the checkout moves, a task keeps its files, and goes on once that is back", async () => {
  const project = new Project();
  const away = `${project.root}-moved`;
  const { queue } = project.open({}, { cwd: project.home });
  project.agent.script = (turn) => (renameSync(project.root, away), obeys(turn));
  const { id, reason } = await finish(queue, { prompt: "$ touch b", cwd: project.root });
  expect(reason).toContain("was moved or deleted");
  await expect(queue.reply(id, "Go on")).rejects.toThrow("was moved or deleted");

  renameSync(away, project.root);
  project.agent.script = obeys;
  await queue.reply(id, "Go on");
  expect(await queue.wait()).toMatchObject([{ state: "done", changes: [{ path: "b" }] }]);
});

test("a task whose checkout was deleted is dropped, and its files stay", async () => {
  const project = new Project();
  const { queue } = project.open({}, { cwd: project.home });
  project.agent.script = (turn) => (rmSync(project.root, { recursive: true }), obeys(turn));
  const { id } = await finish(queue, { prompt: "$ touch b", cwd: project.root });
  const { keptAt } = await queue.drop(id);
  expect([existsSync(join(keptAt, "b")), queue.list()]).toEqual([true, []]);
});

test("drop removes the worktree of an apply that was killed", async () => {
  const project = new Project();
  const { queue } = project.open();
  const { id } = await finish(queue, { prompt: "$ touch b" });
  const worktrees = join(project.home, ".stitchwork/tasks/worktrees");
  mkdirSync(join(worktrees, `${id}-merge`));
  await queue.drop(id);
  expect(readdirSync(worktrees)).toEqual([]);
});

test("a queue whose gateway closes lets go of its tasks, and nobody waits for ever", async () => {
  const project = new Project();
  project.agent.script = hangs;
  const { queue, gateway } = project.open();
  await queue.add({ prompt: "Go" });
  await started(project.agent);
  const waiting = queue.wait().catch((error) => error.code);
  await gateway.close();
  expect(await waiting).toBe("GATEWAY_CLOSED");

  project.agent.script = "Done.";
  expect(await project.open().queue.wait()).toMatchObject([{ state: "done" }]);
});

test("a retry also starts the task that waited for this one", async () => {
  const project = new Project();
  const [own, other] = [fakeAdapter({ script: hangs }), fakeAdapter({ id: "other" })];
  const before = project.open({}, { adapters: [own, other] }).queue;
  const [first] = await before.add({ prompt: "Go", agent: "fake" });
  await before.add({ prompt: "Go", agent: "other", after: first.id });
  await started(own);
  await before.close();

  const stranger = fakeAdapter({ accountName: () => "work" });
  const { queue } = project.open({}, { adapters: [stranger, other] });
  await queue.idle();
  expect(statesOf(queue)).toEqual(["waiting", "waiting"]);
  await queue.retry(first.id);
  await queue.idle();
  expect(statesOf(queue)).toEqual(["done", "done"]);
});
