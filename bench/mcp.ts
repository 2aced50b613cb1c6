// `stitchwork serve` and the hub over their life, with the echo agent.
import { readHubRecord, workspaceOf } from "@stitchwork/hub";

import { type Figure, median, medianTime, type Table, tableOf, time, under } from "./figure.ts";
import { McpClient } from "./mcp-client.ts";
import { idleCpuPercent, mebibytesOf, type Message } from "./peer.ts";
import { NODE, User } from "./user.ts";

const TURNS = 10_000;
const AGENTS = 8;
const TURNS_EACH = 250;

export function measure(): Promise<Table> {
  return User.with([], async (user) => {
    const first = await starts(user);
    const client = await McpClient.connect(user);
    try {
      const atRest = await idle(user, client);
      return tableOf([...first, ...(await work(client)), ...atRest]);
    } finally {
      await client.peer.close();
    }
  });
}

async function starts(user: User): Promise<Figure[]> {
  const rounds: { node: number; greeted: number; listed: number; turn: number }[] = [];
  while (rounds.length < 7) {
    const node = await time(() => user.exec([NODE, "-e", "0"]));
    const startedAt = performance.now();
    const client = await McpClient.connect(user);
    const greeted = performance.now() - startedAt;
    await client.peer.call("tools/list");
    const listed = performance.now() - startedAt;
    const agentId = await client.create();
    rounds.push({ node, greeted, listed, turn: await time(() => client.turn(agentId)) });
    await client.call("subagent_destroy", { agentId });
    await client.peer.close();
    await user.untilQuiet();
  }
  const middle = (key: keyof (typeof rounds)[0]): number =>
    median(rounds.map((round) => round[key]));
  const baseline = { name: "`node -e 0`", value: middle("node") };
  return [
    { ...under(150, "Spawn to the `initialize` reply", middle("greeted")), baseline },
    { name: "Spawn to the tool list, with no hub", value: middle("listed"), unit: "ms", baseline },
    under(10, "Send to reply, a new hub's very first turn", middle("turn")),
  ];
}

async function idle(user: User, { peer }: McpClient): Promise<Figure[]> {
  const { tools } = await peer.call("tools/list");
  const shown = tools.map(({ name, description, inputSchema }: Message) => ({
    name,
    description,
    inputSchema,
  }));
  const kilobytes = JSON.stringify(shown).length / 1000;
  const hub = Number(readHubRecord(workspaceOf([user.cwd], user.env))?.pid);
  return [
    under(1, "An idle hub", await idleCpuPercent([hub]), "% CPU"),
    under(130, "Idle memory (RSS) of `serve` and the hub", mebibytesOf([hub, peer.pid]), "MiB"),
    under(16, "The tools' names, descriptions and input schemas", kilobytes, "KB"),
  ];
}

async function work(client: McpClient): Promise<Figure[]> {
  const agents = await Promise.all(Array.from({ length: AGENTS }, () => client.create()));
  const firsts: number[] = [];
  for (const agentId of agents) firsts.push(await time(() => client.turn(agentId)));
  const parallel = await time(() =>
    Promise.all(agents.map((agentId) => medianTime(TURNS_EACH, () => client.turn(agentId)))),
  );
  const rate = (AGENTS * TURNS_EACH * 1000) / parallel;
  const [agentId = ""] = agents;
  for (let turn = TURNS_EACH + 1; turn < TURNS; turn++) await client.turn(agentId);
  const late = await medianTime(101, () => client.turn(agentId));
  return [
    under(10, "Send to reply, a subagent's turn 1", median(firsts)),
    under(10, "Send to reply, turn 10,000", late),
    { name: "8 subagents", value: rate, unit: "turns/s", target: "over 250", met: rate > 250 },
  ];
}
