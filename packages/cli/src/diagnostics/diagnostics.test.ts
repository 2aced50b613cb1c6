import {
  readFileSync,
  renameSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";

import { loadSqlite } from "@stitchwork/core/base";
import { workspaceOf } from "@stitchwork/hub";
import { expect, test, vi } from "vitest";

import { startHub } from "../../fixtures/journals.ts";
import { Workspace } from "../../fixtures/workspace.ts";

vi.setConfig({ testTimeout: 60_000 });

const schema = "cs-agent-mcp.diagnostics.v1";
const linesOf = (text) => text.trim().split("\n").map(JSON.parse);
const time = expect.stringMatching(/^\d{4}-.*Z$/);

async function attach(space, ...args) {
  const running = space.start(["agents", "attach", ...args, "--json"]);
  const shows = (text) => vi.waitFor(() => expect(running.output.stdout).toContain(text), 30_000);
  await shows("snapshot");
  return { ...running, shows };
}

/** Puts a folder in the place of the hub's lock file. */
function hideLock(space) {
  const lock = `${workspaceOf([space.cwd], space.env).journalPath}.lock`;
  symlinkSync(space.cwd, `${lock}.new`);
  renameSync(`${lock}.new`, lock);
}

test("list shows live agents, and with --all the destroyed and the stopped", async () => {
  const space = new Workspace();
  const { gateway, rootId, journalPath } = startHub(space);
  const lead = await gateway.sessions.create({ name: "lead\x1b[2J", systemPrompt: "SECRET" });
  const child = await gateway.within(lead.id).sessions.create({ agent: "fake", maxTurns: 3 });
  await (await gateway.sessions.create()).destroy();
  const stopped = startHub(space, undefined, "/elsewhere");
  await stopped.gateway.sessions.create();
  await stopped.gateway.close();

  const listed = await space.json("agents", "list");
  expect(listed).toMatchObject({
    schema,
    warnings: [],
    agents: [{ agentId: rootId, kind: "root", depth: 0 }, { parentAgentId: rootId }, {}],
  });
  expect(listed.agents[2]).toEqual({
    instance: {
      instanceId: expect.any(String),
      state: "running",
      pid: process.pid,
      rootCwd: space.cwd,
      snapshotPath: journalPath,
    },
    agentId: child.id,
    kind: "managed",
    parentAgentId: lead.id,
    agent: "fake",
    cwd: space.cwd,
    mode: "persistent",
    depth: 2,
    state: "idle",
    queueDepth: 0,
    createdAt: time,
    updatedAt: time,
    maxTurns: 3,
  });
  expect(JSON.stringify(listed)).not.toContain("SECRET");
  const { agents } = await space.json("agents", "list", "--all");
  expect(agents.map(({ instance }) => instance.state).join()).toBe(
    "running,running,running,running,stopped,stopped",
  );
  const { stdout } = await space.run(["agents", "list"]);
  expect(stdout).toMatch(/KIND +RUNTIME.*\n.* root .*\n.* managed .*└ lead\n.* fake .* {2}└ -\n$/);
});

test("status takes an id's start, and shows the turn and the request without their content", async () => {
  const space = new Workspace();
  const { gateway } = startHub(space, async ({ requestPermission }) => {
    await requestPermission({ kind: "execute", name: "sh", title: "rm SECRET" });
  });
  const session = await gateway.sessions.create({ interactive: true });
  const turn = session.send("SECRET");
  const { ready } = await gateway.sessions.wait([turn.id]);
  const permissionId = ready[0].permission.id;

  const status = await space.json("agents", "status", session.id.slice(0, 8).toUpperCase());
  expect(status.agent).toMatchObject({
    state: "waiting_permission",
    activeTurn: { turnId: turn.id, pendingPermissionId: permissionId, startedAt: time },
    pendingPermission: { permissionId, state: "pending", inferredKind: "execute", expiresAt: time },
  });
  expect(JSON.stringify(status)).not.toContain("SECRET");

  // Seventeen ids cannot all start with different hex digits.
  for (let count = 0; count < 16; count++) await gateway.sessions.create();
  const starts = gateway.sessions.list().map(({ id }) => id[0]);
  const shared = starts.find((start, index) => starts.indexOf(start) < index);
  for (const [id, text] of [
    [shared, "ambiguous"],
    ["%", "No agent"],
  ]) {
    const ending = await space.run(["agents", "status", id, "--json"]);
    expect(ending).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(text) });
  }
});

test("a journal that cannot be read is a warning, is left as it was, and bars only prefixes", async () => {
  const space = new Workspace();
  const session = await startHub(space).gateway.sessions.create();
  const alter = (sql) => (path) => {
    const database = new (loadSqlite().DatabaseSync)(path);
    database.exec(sql);
    database.close();
  };
  const damages = [
    (path) => truncateSync(path, statSync(path).size / 2),
    (path) => truncateSync(path, 0),
    (path) => writeFileSync(path, "garbage".repeat(100)),
    alter("PRAGMA user_version = 99"),
    alter(`UPDATE sessions SET info = '{"state":"idle"}'`),
  ];
  const paths = [];
  for (const [index, damage] of damages.entries()) {
    const { gateway, journalPath } = startHub(space, undefined, join(space.cwd, `${index}`));
    await gateway.sessions.create();
    await gateway.close();
    damage(journalPath);
    paths.push(journalPath);
  }
  const before = paths.map((path) => readFileSync(path, "hex"));

  const { agents, warnings } = await space.json("agents", "list", "--all");
  expect(agents).toMatchObject([{ kind: "root" }, { agentId: session.id }]);
  expect(warnings.map(({ snapshotPath }) => snapshotPath)).toEqual(paths.toSorted());
  for (const { message, snapshotPath } of warnings) expect(message).toContain(snapshotPath);
  expect(await space.run(["agents", "status", session.id])).toMatchObject({ code: 0 });
  expect(await space.run(["agents", "status", session.id.slice(0, 8)])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Give the full id"),
  });
  expect(paths.map((path) => readFileSync(path, "hex"))).toEqual(before);
});

test("attach gives history, then each new event's allowed fields, until the agent is destroyed", async () => {
  const space = new Workspace();
  const { gateway } = startHub(space, async ({ text, emit, requestPermission }) => {
    if (text === "early") return "Early.";
    const tool = { kind: "execute", name: "sh", title: "make", input: "SECRET", diff: "SECRET" };
    emit({ type: "thought", text: "SECRET" });
    emit({ type: "raw", event: "SECRET" });
    emit({ type: "diagnostic", text: "SECRET" });
    await requestPermission(tool);
    emit({ type: "tool", id: "1", status: "completed", ...tool, output: "SECRET" });
    for (let count = 0; count < 30; count++) emit({ type: "text", text: "a".repeat(100) });
    return `\x9b${"b".repeat(3000)}`;
  });
  const session = await gateway.sessions.create();
  await session.send("early").result;

  const { ended, shows } = await attach(space, session.id, "--history", "2");
  await shows("turn.completed");
  await session.send("SECRET").result;
  await session.destroy();
  const { code, stdout } = await ended;
  expect(code).toBe(0);
  expect(stdout).not.toMatch(/SECRET|\x9b/);

  const lines = linesOf(stdout);
  expect(lines.every((line) => line.schema === schema)).toBe(true);
  expect(lines[0]).toMatchObject({ kind: "snapshot", agent: { agentId: session.id } });
  expect(lines.at(-1)).toEqual({ schema, kind: "terminal", reason: "agent_destroyed" });
  const events = lines.slice(1, -1).map(({ event }) => event);
  const types = events.map(({ type }) => type);
  expect(types.slice(0, 3)).toEqual(["turn.completed", "agent.state_changed", "message.accepted"]);
  expect(types.at(-1)).toBe("agent.destroyed");
  const cursors = events.map(({ cursor }) => Number(cursor));
  expect(cursors).toEqual([...new Set(cursors)].sort((a, b) => a - b));
  expect(events[types.indexOf("turn.tool_call")]).toMatchObject({
    summary: "make",
    detail: { toolCallId: "1", status: "completed", kind: "execute" },
  });
  const output = events.filter(({ detail }) => detail.stream === "output");
  expect(output.map(({ detail }) => detail.text).join("")).toBe(
    `${"a".repeat(3000)}\x9b${"b".repeat(1999)}`,
  );
  expect(output.filter(({ truncated }) => truncated)).toEqual([output.at(-1)]);
});

test.each([
  ["interrupted", 0, ({ child }) => child.kill("SIGINT")],
  ["instance_stopped", 1, ({ gateway }) => gateway.close()],
  ["instance_unknown", 1, ({ space }) => hideLock(space)],
  [
    "instance_replaced",
    1,
    async ({ child, gateway, space }) => {
      child.kill("SIGSTOP");
      await gateway.close();
      startHub(space);
      child.kill("SIGCONT");
    },
  ],
])("attach ends with %s and exit code %i", async (reason, code, act) => {
  const space = new Workspace();
  const { gateway } = startHub(space);
  const { id } = await gateway.sessions.create();
  const { child, ended } = await attach(space, id, "--history", "0");
  await act({ child, gateway, space });
  const ending = await ended;
  expect(linesOf(ending.stdout).at(-1)).toEqual({ schema, kind: "terminal", reason });
  expect(ending.code).toBe(code);
});

test("without a terminal, top writes nothing and names the commands for scripts", async () => {
  expect(await new Workspace().run(["top"])).toEqual({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining("agents list --json"),
  });
});
