import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "vitest";

import { HubUser } from "../../fixtures/hubs.ts";

const SLOW = { timeout: 120_000 };

/** Has a task done in the repository `shop`, by a user who stands beside that. */
async function withTask(config = {}) {
  const user = new HubUser();
  user.env.PATH = "/bin:/usr/bin";
  const [shop, file] = [join(user.cwd, "shop"), user.write("own.json", config)];
  const git = (...args) => execFileSync("git", args, { cwd: shop, env: user.env, stdio: "pipe" });
  user.write("shop/a.txt", "one\n");
  git("init");
  const flags = ["--cwd", shop, "--config", file, "-a", "echo", "-p", "approve-all"];
  const [{ id }] = (await user.json("task", "add", ...flags, "Go")).tasks;
  const [{ branch }] = (await user.json("task", "wait", id)).tasks;
  return { user, shop, file, git, id, branch };
}

test("a task whose checkout is gone says so, and can be dropped", SLOW, async () => {
  const { user, shop, id } = await withTask();
  rmSync(shop, { recursive: true });
  expect((await user.run(["task", "apply", id])).stderr).toContain("was moved or deleted");
  expect(await user.json("task", "drop", id)).toMatchObject({ id });
});

test("a task whose config file is gone can be dropped", SLOW, async () => {
  const { user, file, id } = await withTask();
  rmSync(file);
  expect(await user.json("task", "drop", id)).toEqual({ id });
});

test("a running task can be cancelled while its config is broken", SLOW, async () => {
  const { user, id } = await withTask();
  await user.json("task", "reply", id, "@sleep:100000");
  user.write("own.json", "{");
  expect(await user.json("task", "cancel", id)).toMatchObject({ tasks: [{ state: "cancelled" }] });
});

test("with no history, apply promises no undo", SLOW, async () => {
  const { user, git, id, branch } = await withTask({ history: false });
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"];
  user.write("shop/b.txt", "two\n");
  git("add", ".");
  git(...identity, "commit", "-m", "More");
  git("update-ref", branch, "HEAD");
  git("rm", "b.txt");
  expect((await user.run(["task", "apply", id])).stdout).toContain("`undo` cannot take that back");
});
