import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";

import { parentOf, parentVariable } from "@stitchwork/hub";
import { expect, test } from "vitest";

import { HubUser, PATIENTLY } from "../../fixtures/hubs.ts";
import { MAIN } from "../../fixtures/workspace.ts";

/** Plays a CLI that has the agent's environment, and hands on almost none of it. */
function filtering(user, agentEnv) {
  const list = (env) => Object.entries(env).map((pair) => pair.join("="));
  const cli = ["/bin/sh", "-c", '"$@"; exit', "sh"];
  return ["/usr/bin/env", ...list(agentEnv), ...cli, "/usr/bin/env", "-i", ...list(user.env)];
}

test("an agent further down does not inherit a subagent's identity", () => {
  const parent = { folder: "/a: b", token: "secret" };
  expect(parentOf({ ...parentVariable(parent, 1), STITCHWORK_DEPTH: "1" })).toEqual(parent);
  expect(parentOf({ ...parentVariable(parent, 1), STITCHWORK_DEPTH: "2" })).toBeUndefined();
});

test("a subagent's own serve and run keep its identity, depth and permissions", async () => {
  const user = new HubUser();
  const root = await user.serve();
  const [agentId, sibling] = [await root.create("env"), await root.create("env")];
  const through = filtering(user, JSON.parse((await root.ask(agentId, "env")).message.content));

  const nested = await user.serve({ through, args: ["--cwd", user.root] });
  expect((await nested.call("subagent_create", { agent: "env" })).agent).toMatchObject({
    parentAgentId: agentId,
    depth: 2,
    cwd: user.cwd,
  });
  expect(await nested.code("subagent_status", { agentId: sibling })).toBe("UNAUTHORIZED");
  expect(await nested.code("agent_run", { prompt: "x", permissions: "approve-edits" })).toBe(
    "UNAUTHORIZED",
  );

  const run = (...args) => {
    const [command, ...rest] = [...through, process.execPath, ...MAIN, "run", "-a", "env", ...args];
    const { child, ended } = user.spawn(command, rest);
    child.stdin.end();
    return ended;
  };
  expect(JSON.parse((await run("env")).stdout)).toMatchObject({ STITCHWORK_DEPTH: "2" });
  expect((await run("-p", "approve-all", "env")).stderr).toContain("the most that you may give");
  expect((await run("--cwd", user.root, "env")).stderr).toContain("outside the workspace");

  await root.call("subagent_destroy", { agentId, cascade: true });
  await expect.poll(() => nested.code("subagent_list", {}), PATIENTLY).toBe("UNAUTHORIZED");
  expect(await run("env")).toMatchObject({ code: 1, stderr: expect.stringContaining("has ended") });
}, 60_000);

test("a run's agent gets a tree of its own, at its depth, that leaves nothing behind", async () => {
  const user = new HubUser();
  user.env.TMPDIR = join(user.root, "tmp");
  mkdirSync(user.env.TMPDIR);
  const root = await user.serve();
  const agentId = await root.create("env");
  const { output } = await root.call("agent_run", { agent: "env", prompt: "env" });

  const nested = await user.serve({ through: filtering(user, JSON.parse(output)) });
  expect(await nested.code("subagent_status", { agentId })).toBe("AGENT_NOT_FOUND");
  expect((await nested.call("subagent_create", { agent: "env" })).agent.depth).toBe(2);
  expect(await nested.code("agent_run", { prompt: "x", permissions: "approve-edits" })).toBe(
    "UNAUTHORIZED",
  );
  expect(readdirSync(user.env.TMPDIR)).toHaveLength(1);
  await nested.close();
  await expect.poll(() => readdirSync(user.env.TMPDIR), PATIENTLY).toEqual([]);
});
