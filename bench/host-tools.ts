// The caller's own tools: what one call costs, and whether a run that has some still finds a warm agent.
import { setTimeout as sleep } from "node:timers/promises";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import type { Gateway, HostTools, RunOptions } from "@stitchwork/core";
import { fakeAdapter } from "@stitchwork/core/testing";
import * as z from "zod";

import { type AgentId, AGENTS, DIALECTS } from "../e2e/support/fleet.ts";
import { createGateway } from "./doors.ts";
import { compare, type Figure, median, type Table, tableOf, time, under } from "./figure.ts";
import { repository } from "./snapshots.ts";
import { User } from "./user.ts";

const ROUND_TRIP_MS = 5;
/** A pause in which a spare opens and the last process falls quiet. */
const REST_MS = 1000;

/** New functions each time, as a server would make them for each request. */
function newTools(): HostTools<{ double: { n: number } }> {
  return { double: { inputSchema: z.object({ n: z.number() }), execute: ({ n }) => n * 2 } };
}

export async function measure(): Promise<Table> {
  const figures = [await roundTrip()];
  for (const agent of AGENTS) {
    figures.push(await User.with([DIALECTS[agent]()], (user) => warmRun(agent, user)));
  }
  return tableOf(figures);
}

/** From an agent's MCP client to the function and back. */
async function roundTrip(): Promise<Figure> {
  let [ms, pingMs] = [NaN, NaN];
  const agent = fakeAdapter({
    async script({
      options: {
        mcpServers: [server],
      },
    }) {
      if (!server || !("url" in server)) throw new Error("The agent was given no tools.");
      const client = new Client({ name: "bench", version: "1" });
      const requestInit = { headers: server.headers };
      await client.connect(new StreamableHTTPClientTransport(new URL(server.url), { requestInit }));
      async function call(): Promise<void> {
        const { content } = await client.callTool({ name: "double", arguments: { n: 21 } });
        if (!JSON.stringify(content).includes('"42"')) throw new Error(JSON.stringify(content));
      }
      const calls: number[] = [];
      const pings: number[] = [];
      while (calls.length < 500) {
        calls.push(await time(call));
        pings.push(await time(() => client.ping()));
      }
      [ms, pingMs] = [median(calls), median(pings)];
      await client.close();
      return "Done";
    },
  });
  await using gateway = createGateway({ adapters: [agent], cwd: repository(10) });
  await run(gateway, { tools: newTools() });
  const figure = under(ROUND_TRIP_MS, "A call of a host tool, there and back", ms);
  return { ...figure, baseline: { name: "the same client's ping", value: pingMs } };
}

async function warmRun(agent: AgentId, { env, cwd, sandbox }: User): Promise<Figure> {
  await using gateway = createGateway({ env, cwd, trustProject: true });
  const { plain, withTools } = await compare(
    {
      plain: () => time(() => run(gateway, { agent })),
      withTools: () => time(() => run(gateway, { agent, tools: newTools() })),
    },
    { rounds: 9, restMs: REST_MS },
  );

  // Looking at the processes takes time, so it gets a run of its own.
  await sleep(REST_MS);
  const agents = (): string[] => sandbox.pids((command) => command.includes(agent));
  const before = agents();
  let wasWarm = false;
  sandbox.model(agent).script(() => {
    wasWarm = agents().every((pid) => before.includes(pid));
    return { type: "text", text: "Done" };
  });
  await run(gateway, { agent, tools: newTools() });
  return {
    name: `A fresh run with tools on a warm ${agent}`,
    value: withTools,
    unit: "ms",
    baseline: { name: "without tools", value: plain },
    target: "starts no process",
    met: wasWarm,
  };
}

async function run(gateway: Gateway, options: RunOptions): Promise<void> {
  const { failure } = await gateway.run({ prompt: "Go", ...options });
  if (failure) throw new Error(failure.message);
}
