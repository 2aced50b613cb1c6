import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { stitchworkHome } from "@stitchwork/core/base";
import {
  dial,
  listWorkspaces,
  readHubRecord,
  removeHubFolder,
  workspaceAt,
  workspaceOf,
} from "@stitchwork/hub";
import { expect, test } from "vitest";

import { HubUser, PATIENTLY } from "../../fixtures/hubs.ts";

const envOf = async (client, prompt = "agent") =>
  JSON.parse((await client.call("agent_run", { agent: "env", prompt })).output);
const stateOf = async (client, turnId) =>
  (await client.call("subagent_get_turn", { turnId })).turn.state;

test.each([{}, { STITCHWORK_HOME: "~/other" }, { STITCHWORK_HOME: "here" }])(
  "workspaces lie in the config's home, given %j",
  (variables) => {
    const env = { HOME: "/home/$&", ...variables };
    const { folder, id } = workspaceOf(["/b", "/a"], env);
    expect(folder).toBe(join(stitchworkHome(env), "workspaces", id));
    expect(workspaceOf(["/a", "/b", "/a"], env).id).toBe(id);
  },
);

test("racing starts give one hub, where a turn outlives the client that sent it", async () => {
  const user = new HubUser();
  const [first, ...others] = await Promise.all([user.serve(), user.serve(), user.serve()]);
  const ids = await Promise.all([first, ...others].map((client) => client.create("env")));
  expect((await others[0].call("subagent_list")).result.agents).toHaveLength(4);
  expect(user.hubs()).toMatchObject([{ roots: [user.cwd] }]);

  const turnId = await first.send(ids[0], "hang");
  await first.close();
  expect(await stateOf(others[0], turnId)).toBe("running");

  await Promise.all(others.map((client) => client.close()));
  await expect.poll(() => user.hubs(), PATIENTLY).toEqual([]);
  const later = await user.serve();
  expect(await stateOf(later, turnId)).toBe("cancelled");
  expect((await later.call("subagent_status", { agentId: ids[1] })).status.agent.state).toBe(
    "dormant",
  );
}, 60_000);

test("a client carries on after its hub is killed, and finds its history", async () => {
  const user = new HubUser();
  const client = await user.serve({ env: { ECHO_DIR: join(user.root, "echo") } });
  const agentId = await client.create("echo");
  const { turn } = await client.ask(agentId, "one");
  const cutShort = await client.send(agentId, "@sleep:60000");
  const queued = await client.send(agentId, "@count");
  const waiting = client.wait(cutShort);
  const running = client.call("agent_run", { agent: "env", prompt: "hang" });
  const said = async () =>
    JSON.stringify(await client.call("subagent_events", { turnId: cutShort }));
  await expect.poll(said, PATIENTLY).toContain("partial");

  const [killed] = user.hubs();
  process.kill(killed.pid, "SIGKILL");
  expect((await running).error).toMatchObject({ code: "BROKER_UNAVAILABLE", retryable: true });
  expect((await waiting).turn.error.code).toBe("RUNTIME_FAILURE");
  expect((await client.wait(queued)).message.content).toBe("3");
  expect((await client.wait(turn.turnId)).message.content).toBe("one");
  expect(user.hubs()[0].instanceId).not.toBe(killed.instanceId);
});

test("the hub is its user's alone, and keeps nothing of the client that started it", async () => {
  const user = new HubUser();
  const starter = await user.serve({ env: { SECRET: "starter-secret" } });

  const other = await user.serve();
  expect(await envOf(other)).not.toHaveProperty("SECRET");
  expect(await envOf(other, "hub")).not.toHaveProperty("SECRET");
  await starter.ask(await starter.create("echo"), "hello");

  const parent = execFileSync("/bin/ps", ["-o", "ppid=", "-p", String(user.hubs()[0].pid)]);
  expect(Number(parent)).not.toBe(starter.transport.pid);
  const [{ folder }] = listWorkspaces(user.env);
  expect(statSync(folder).mode & 0o077).toBe(0);
  const files = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isFile());
  for (const { name } of files) {
    expect(readFileSync(join(folder, name), "latin1")).not.toContain("starter-secret");
  }
  expect((await envOf(starter)).SECRET).toBe("starter-secret");
});

test("a hub refuses another version while in use, and gives way to it once idle", async () => {
  const user = new HubUser();
  const client = await user.serve();
  await client.call("agents_list");
  const [{ folder }] = listWorkspaces(user.env);
  const [refused, early, later] = [await dial(folder), await dial(folder), await dial(folder)];
  refused.send({ version: "99.0.0" });
  expect((await refused.next()).error.code).toBe("HUB_VERSION_MISMATCH");
  expect((await envOf(client)).HOME).toBe(user.env.HOME);

  await client.close();
  // The hub may read this one before it has seen the client go.
  early.send({ version: "99.0.0" });
  await early.next();
  later.send({ version: "99.0.0" });
  expect(await later.next()).toBeUndefined();
});

test("a relative STITCHWORK_HOME means the same folder in the hub", async () => {
  const user = new HubUser();
  const client = await user.serve({ env: { STITCHWORK_HOME: "../home/.stitchwork" } });
  expect((await envOf(client)).STITCHWORK_HOME).toBe(stitchworkHome(user.env));
});

test("a damaged journal is named, and other workspaces work", async () => {
  const user = new HubUser();
  const { journalPath } = workspaceOf([user.cwd], user.env);
  user.write(`../home/.stitchwork/workspaces/${workspaceOf([user.cwd]).id}/journal.db`, "");
  writeFileSync(journalPath, "cut short ".repeat(100));
  const { error } = await (await user.serve()).call("subagent_list");
  expect(error).toMatchObject({
    code: "JOURNAL_UNAVAILABLE",
    message: expect.stringContaining(journalPath),
  });
  expect((await envOf(await user.serve({ args: ["--cwd", user.root] }))).HOME).toBe(user.env.HOME);
});

test("after a crash, a subagent keeps its own client's environment, though another is back first", async () => {
  const user = new HubUser();
  const [owner, other] = await Promise.all(
    ["owner", "other"].map((WHO) => user.serve({ env: { WHO } })),
  );
  const agentId = await owner.create("env");
  await other.call("agents_list");
  const [killed] = user.hubs();

  process.kill(owner.transport.pid, "SIGSTOP");
  process.kill(killed.pid, "SIGKILL");
  const asked = other.ask(agentId, "env");
  const [{ folder }] = listWorkspaces(user.env);
  try {
    await expect.poll(() => readHubRecord(workspaceAt(folder)).pid, PATIENTLY).not.toBe(killed.pid);
    await sleep(100);
  } finally {
    process.kill(owner.transport.pid, "SIGCONT");
  }
  expect(JSON.parse((await asked).message.content).WHO).toBe("owner");
});

test("a keyed call that is repeated after a crash does not run its work again", async () => {
  const user = new HubUser();
  const echoDir = join(user.root, "echo");
  const client = await user.serve({ env: { ECHO_DIR: echoDir } });
  const task = { agent: "echo", content: "@sleep:60000", outputSchema: true, deadlineMs: 60_000 };
  const call = client.call("subagent_run_structured", { ...task, idempotencyKey: "once" });
  const said = async () => JSON.stringify(await client.call("subagent_events"));
  await expect.poll(said, PATIENTLY).toContain("partial");

  process.kill(user.hubs()[0].pid, "SIGKILL");
  expect((await call).error.details.kind).toBe("interrupted");
  const conversations = readdirSync(echoDir).filter((name) => name !== "calls.log");
  expect(conversations.map((name) => readFileSync(join(echoDir, name), "utf8")).join("")).toBe(".");
});

test("a send needs no key, and a client with no history leaves nothing in the journal", async () => {
  const user = new HubUser();
  user.write("stitchwork.config.json", { history: false });
  const client = await user.serve();
  const { agent } = await client.call("subagent_create", { agent: "echo" });
  const { receipt } = await client.call("subagent_send", { agentId: agent.agentId, content: "Hi" });
  const { result } = await client.call("subagent_wait_message", {
    turnId: receipt.turnId,
    waitMs: 30_000,
  });
  expect(result.message.content).toBe("Hi");
  expect(await user.json("history")).toEqual({ sessions: [] });
});

test("a client whose start folder was deleted still finds its next hub", async () => {
  const user = new HubUser();
  const client = await user.serve({ args: ["--cwd", user.root] });
  await client.call("agents_list");
  rmSync(user.cwd, { recursive: true });
  process.kill(user.hubs()[0].pid, "SIGKILL");
  expect((await client.call("subagent_list")).result.agents).toHaveLength(1);
});

test.each([[[]], [["."]]])(
  "a hub that is started by hand, with %j, touches nothing",
  async (roots) => {
    const user = new HubUser();
    user.write(".git/HEAD", "years of work");
    const before = [readdirSync(user.cwd, { recursive: true }), statSync(user.cwd).mode];

    const { code, stderr } = await user.run(["hub", ...roots]);
    expect({ code, stderr }).toEqual({
      code: 2,
      stderr: expect.stringContaining("stitchwork serve"),
    });
    expect([readdirSync(user.cwd, { recursive: true }), statSync(user.cwd).mode]).toEqual(before);
  },
);

test("a private hub removes only its own files", () => {
  const user = new HubUser();
  for (const name of ["hub.log", "hub.json", "notes.txt"]) user.write(name, "text");
  removeHubFolder(workspaceAt(user.cwd));
  expect(readdirSync(user.cwd)).toEqual(["notes.txt"]);
});
