import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "vitest";

import { setUp } from "../../../mcp/fixtures/setup.ts";
import { HubUser } from "../../fixtures/hubs.ts";

function folders(user, ...names) {
  return names.map((name) => mkdirSync(join(user.root, name), { recursive: true }));
}
const cwdOf = async (client, cwd) => {
  const { agent, error } = await client.call("subagent_create", { agent: "env", cwd });
  return agent?.cwd ?? error.code;
};

test("speaks 2025-06-18, survives bad lines, and finishes its calls after stdin closes", async () => {
  const user = new HubUser();
  const prompt = `a\u2028b ${"é".repeat(200_000)}`;
  const clientInfo = { name: "raw", version: "1" };
  const lines = [
    {
      id: 1,
      method: "initialize",
      params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo },
    },
    { method: "notifications/initialized" },
    {
      id: 2,
      method: "tools/call",
      params: { name: "agent_run", arguments: { agent: "echo", prompt } },
    },
    { id: 3, method: "tools/call", params: { name: "nope" } },
    { id: 4, method: "tools/list", params: [] },
    { id: 5, method: "tools/list", params: { _meta: 7 } },
  ].map((message) => JSON.stringify({ jsonrpc: "2.0", ...message }));
  const { code, stdout } = await user.run(["serve"], `not json\r\n\r\n${lines.join("\r\n")}`);
  const replies = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const byId = Object.fromEntries(replies.map((reply) => [reply.id, reply]));

  expect(code).toBe(0);
  expect(byId[2].result.structuredContent.output).toBe(prompt);
  expect([null, 3, 4, 5].map((id) => byId[id].error.code)).toEqual([
    -32700, -32602, -32600, -32600,
  ]);
  const { client } = await setUp();
  expect(byId[1].result).toEqual({
    protocolVersion: "2025-06-18",
    serverInfo: client.getServerVersion(),
    capabilities: client.getServerCapabilities(),
    instructions: client.getInstructions(),
  });
});

test("a message that is too deep or too long is refused, and the next is served", async () => {
  const deep = "[".repeat(100_000) + "]".repeat(100_000);
  const lines = [
    `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${deep}}`,
    `{"jsonrpc":"2.0","id":${deep},"method":"ping"}`,
    "x".repeat(101 * 2 ** 20),
    '{"jsonrpc":"2.0","id":2,"method":"initialize"}',
  ];
  const { code, stdout } = await new HubUser().run(["serve"], lines.join("\n"));
  expect(stdout).toMatch(/"id":1,.*levels deep.*\n.*no JSON-RPC.*\n.*100 MiB[^]*"id":2,"result"/);
  expect(code).toBe(0);
});

test("the longest answer crosses the relay, although its result holds it twice", async () => {
  const clientInfo = { name: "raw", version: "1" };
  const hello = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo };
  const call = { name: "agent_run", arguments: { agent: "echo", prompt: "@flood:65" } };
  const lines = [
    { id: 1, method: "initialize", params: hello },
    { id: 2, method: "tools/call", params: call },
  ].map((message) => JSON.stringify({ jsonrpc: "2.0", ...message }));
  const { stdout } = await new HubUser().run(["serve"], lines.join("\n"));
  const { status, output } = JSON.parse(stdout.split("\n")[1]).result.structuredContent;
  expect([status, output.length]).toEqual(["completed", 64 * 2 ** 20]);
}, 60_000);

test("with no roots, --cwd bounds every cwd, links resolved; and the flags choose the tools", async () => {
  const user = new HubUser();
  const [root, inner, outside] = folders(user, "root", "root/inner", "outside");
  symlinkSync(outside, join(root, "link"));
  const client = await user.serve({ args: ["--cwd", root] });
  expect(await cwdOf(client)).toBe(root);
  expect(await cwdOf(client, "inner")).toBe(inner);
  expect(await cwdOf(client, "link")).toBe("UNAUTHORIZED");
  expect(await cwdOf(client, outside)).toBe("UNAUTHORIZED");
  expect(await cwdOf(client, "missing")).toBe("INVALID_ARGUMENT");

  const args = ["--cwd", root, "--tools", "run", "--tool-prefix", "cs_agent_", "--wait", "0.05"];
  const narrow = await user.serve({ args });
  expect((await narrow.listTools()).tools).toHaveLength(11);
  const { status, turnId } = await narrow.call("agent_run", { agent: "env", prompt: "hang" });
  expect(status).toBe("running");
  expect((await narrow.call("cs_agent_cancel", { turnId })).turn.state).toBe("cancelled");
});

test.each([false, true])(
  "roots decide the workspace (2026-07-28: %s)",
  async (modern) => {
    const user = new HubUser();
    const [a, b] = folders(user, "a", "b");
    symlinkSync(b, join(user.root, "link"));
    const [one, several, reordered, empty, missing] = await Promise.all(
      [[a], [a, b], [join(user.root, "link"), a], [], [join(a, "gone")]].map((roots) =>
        user.serve({ modern, roots: () => roots }),
      ),
    );
    expect(await cwdOf(one)).toBe(a);
    expect(await cwdOf(one, user.cwd)).toBe("UNAUTHORIZED");
    expect(await cwdOf(several)).toBe("WORKSPACE_ROOT_AMBIGUOUS");
    expect(await cwdOf(several, ".")).toBe("WORKSPACE_ROOT_AMBIGUOUS");
    expect(await cwdOf(several, b)).toBe(b);
    const { result } = await reordered.call("subagent_list");
    expect(result.agents.slice(1)).toMatchObject([{ cwd: b }]);
    expect((await empty.listTools()).tools).toHaveLength(23);
    expect(await empty.code("agent_run", { prompt: "x" })).toBe("WORKSPACE_ROOT_INVALID");
    expect(await cwdOf(missing)).toBe("WORKSPACE_ROOT_INVALID");
  },
  60_000,
);

test("a change of roots moves the bounds, and keeps the subagents", async () => {
  const user = new HubUser();
  const [a, b] = folders(user, "a", "b");
  let roots = [a];
  const client = await user.serve({ roots: () => roots });
  const turnId = await client.send(await client.create("env"), "hang");
  const waiting = client.wait(turnId);
  expect(await cwdOf(client, b)).toBe("UNAUTHORIZED");
  roots = [a, b];
  await client.sendRootsListChanged();
  expect(await cwdOf(client, b)).toBe(b);
  await client.call("subagent_cancel", { turnId });
  expect((await waiting).turn.state).toBe("cancelled");
});

test("progress, elicitation and cancellation cross the relay", async () => {
  const user = new HubUser();
  const elicit = () => ({ action: "accept", content: { decision: "allow_once" } });
  const client = await user.serve({ elicit });
  expect((await client.call("agent_run", { agent: "echo", prompt: "@perm" })).output).toMatch(
    /allow/,
  );

  const cancel = new AbortController();
  const request = { name: "agent_run", arguments: { agent: "echo", prompt: "@sleep:60000" } };
  const onprogress = ({ message }) => message.includes("partial") && cancel.abort();
  await expect(client.callTool(request, { signal: cancel.signal, onprogress })).rejects.toThrow();
  const last = async () => (await user.json("runs", "-n", "1")).runs[0].failure;
  await expect.poll(last, { timeout: 20_000 }).toBe("cancelled");
});

test("a broken config is named, and mending it needs no restart", async () => {
  const user = new HubUser();
  const file = user.write("stitchwork.config.json", "{ nope");
  const client = await user.serve();
  expect((await client.call("agents_list")).error).toMatchObject({
    code: "INVALID_CONFIG",
    message: expect.stringContaining(file),
  });
  user.write("stitchwork.config.json", {});
  expect((await client.call("agents_list")).agents).not.toEqual([]);
});

test("wrong flags are usage errors", async () => {
  const user = new HubUser();
  for (const args of [
    ["serve", "--cwd", "missing"],
    ["serve", "--tool-prefix", "a b"],
    ["serve", "--tool-prefix", "quota_"],
    ["connect", "vim"],
  ]) {
    expect(await user.run(args)).toMatchObject({ code: 2, stdout: "" });
  }
});

test.each([
  ["cursor", ["--wait", "50"]],
  ["kiro", ["--wait", "50"]],
  ["claude-desktop", ["--cwd", expect.stringMatching(/project$/), "--wait", "50"]],
])("connect %s prints a registration that starts the server", async (name, flags) => {
  const user = new HubUser();
  const { command, args } = JSON.parse((await user.run(["connect", name])).stdout).mcpServers
    .stitchwork;
  expect(args.slice(args.indexOf("serve") + 1)).toEqual(flags);
  const { child, ended } = user.spawn(command, args);
  child.stdin.end('{"jsonrpc":"2.0","id":1,"method":"initialize"}\n');
  expect(JSON.parse((await ended).stdout).result.serverInfo.name).toBe("stitchwork");
});
