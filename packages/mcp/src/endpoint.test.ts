import { StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { acp } from "@stitchwork/adapter-acp";
import { describe, expect, test } from "vitest";

import { ECHO_AGENT } from "../../cli/fixtures/workspace.ts";
import { TestClient } from "../fixtures/client.ts";
import { setUp } from "../fixtures/setup.ts";

describe.each([
  ["2025-11-25", false],
  ["2026-07-28", true],
])("a subagent's connection, in revision %s", (_revision, modern) => {
  /** Creates a subagent, and connects with what its agent was given. */
  async function become(agent, parent) {
    const id = await parent.create("fake");
    const { turn } = await parent.ask(id, "hello");
    const { options, env } = agent.turns.at(-1);
    const [{ url, headers }] = options.mcpServers;
    const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });
    const elicit = () => ({ action: "accept", content: { decision: "allow_once" } });
    const client = await TestClient.open(transport, { modern, elicit });
    return { id, turnId: turn.turnId, url, headers, env, client };
  }

  test("reaches an agent that takes servers only over stdio", async () => {
    const echo = acp({
      id: "echo",
      command: process.execPath,
      args: ECHO_AGENT.args,
      env: { ECHO_STDIO_ONLY: "1" },
    });
    const { client: root } = await setUp({ gateway: { adapters: [echo] } });
    const id = await root.create("echo");
    const { message } = await root.ask(id, "@setup");
    const [{ command, args, env }] = JSON.parse(message.content).mcpServers;
    const variables = Object.fromEntries(env.map(({ name, value }) => [name, value]));
    const client = await TestClient.open(
      new StdioClientTransport({ command, args, env: variables }),
      { modern },
    );
    const child = await client.create("echo");
    expect((await client.ask(child, "hello")).message.content).toBe("hello");
    expect((await client.call("subagent_list")).result.agents).toMatchObject([
      { agentId: id },
      { agentId: child, parentAgentId: id },
    ]);
    await client.close();
  });

  test("carries its identity, and shows only its own subtree", async () => {
    const { client: root, agent } = await setUp({ gateway: { limits: { maxDepth: 2 } } });
    const one = await become(agent, root);
    const sibling = await become(agent, root);
    const child = await become(agent, one.client);
    expect(one.env).not.toEqual(sibling.env);
    expect((await one.client.call("subagent_list")).result.agents).toMatchObject([
      { agentId: one.id, depth: 1 },
      { agentId: child.id, parentAgentId: one.id, depth: 2 },
    ]);

    const { rootExecutionId } = (await root.call("subagent_list")).result.agents[0];
    for (const [name, input] of [
      ["status", { agentId: sibling.id }],
      ["status", { agentId: rootExecutionId }],
      ["list", { parentAgentId: sibling.id }],
      ["send", { agentId: sibling.id, content: "x", idempotencyKey: "x" }],
      ["events", { agentId: sibling.id }],
      ["wait_message", { turnId: sibling.turnId }],
      ["cancel", { turnId: sibling.turnId }],
      ["destroy", { agentId: sibling.id }],
      ["destroy", { agentId: one.id }],
      ["create", { agent: "fake", permissions: "approve-edits" }],
      ["create", { agent: "fake", cwd: "/" }],
    ] as const) {
      expect(await one.client.code(`subagent_${name}`, input), name).toBe("UNAUTHORIZED");
    }
    expect(await child.client.code("agent_run", { prompt: "x" })).toBe("DELEGATION_DEPTH_EXCEEDED");
    expect(await root.code("subagent_destroy", { agentId: one.id })).toBe(
      "AGENT_HAS_LIVE_DESCENDANTS",
    );
  });

  test("dies with it, and is closed to other pages", async () => {
    const { client: root, agent } = await setUp();
    const { id, url, headers, client } = await become(agent, root);
    const status = async (extra) => (await fetch(url, { method: "POST", headers: extra })).status;
    expect(await status({})).toBe(401);
    expect(await status({ ...headers, origin: "https://example.com" })).toBe(403);
    await root.call("subagent_destroy", { agentId: id });
    await expect.poll(() => status(headers)).toBe(401);
    await expect(client.call("subagent_list")).rejects.toThrow();
  });

  test("cannot grant more than its own mode: the request goes further up", async () => {
    const { client: root, agent } = await setUp();
    const { id, client } = await become(agent, root);
    const busy = await root.send(id, "hang");
    const { turnId } = await client.call("agent_run", { prompt: "edit", waitMs: 0 });
    const answer = { ...(await root.wait(busy)).permission, outcome: "allow_once" };
    expect(await client.code("subagent_respond_permission", answer)).toBe("UNAUTHORIZED");
    await root.call("subagent_respond_permission", answer);
    expect((await client.wait(turnId)).message.content).toBe("allowed");
  });

  test("keeps the connection in use, however often the agent connects again", async () => {
    const { client: root, agent } = await setUp();
    const { url, headers, client } = await become(agent, root);
    const again = [];
    for (let count = 0; count < 17; count++) {
      const options = { requestInit: { headers } };
      again.push(await TestClient.open(new StreamableHTTPClientTransport(new URL(url), options)));
      await client.call("subagent_list");
    }
    await expect(again[0].call("subagent_list")).rejects.toThrow("No such session");
  });

  test("lends its place to the children that it waits for", async () => {
    const { client: root, agent } = await setUp({ gateway: { limits: { maxRunningTurns: 1 } } });
    const { id, client } = await become(agent, root);
    await root.send(id, "hang");
    expect((await client.call("agent_run", { prompt: "below" })).output).toBe("below");
  });

  test("can cancel a call", async () => {
    const { client: root, agent } = await setUp();
    const { client } = await become(agent, root);
    const cancel = new AbortController();
    const request = { name: "agent_run", arguments: { prompt: "hang" } };
    const call = client.callTool(request, { signal: cancel.signal });
    await expect.poll(() => agent.turns).toHaveLength(2);
    cancel.abort();
    await expect(call).rejects.toThrow();
    await agent.turns[1].stopped;
  });
});
