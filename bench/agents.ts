// The real CLIs against an instant model: warm against cold and bare, failover, and memory.
import { setTimeout as sleep } from "node:timers/promises";

import type { Gateway, RunOptions } from "@stitchwork/core";

import { type AgentId, AGENTS, DIALECTS } from "../e2e/support/fleet.ts";
import type { Dialect } from "../e2e/support/model-server.ts";
import { codexDialect } from "../e2e/support/models/codex.ts";
import { BARE_CLIENTS, oneShot, PROMPT } from "./bare-clients.ts";
import { createGateway } from "./doors.ts";
import { compare, type Figure, type Table, tableOf, time, under } from "./figure.ts";
import { mebibytesOf } from "./peer.ts";
import { User } from "./user.ts";

/** A pause in which a spare opens and the last process falls quiet. */
const REST_MS = 300;
const PARALLEL = 8;
const TIMES_FASTER: Record<AgentId, number> = { codex: 2.5, claude: 4, gemini: 40, opencode: 20 };

export async function measure(): Promise<Table> {
  const figures: Figure[] = [];
  for (const agent of AGENTS) {
    figures.push(...(await withGateway([DIALECTS[agent]()], (...on) => warmRun(agent, ...on))));
  }
  for (const agent of AGENTS) figures.push(await failover(DIALECTS[agent](), agent));
  figures.push(await failover(codexDialect({ transport: "websocket" }), "codex over WebSocket"));
  return tableOf([...figures, await withGateway([codexDialect()], memory)]);
}

async function warmRun(agent: AgentId, gateway: Gateway, user: User): Promise<Figure[]> {
  const { cold } = await compare(
    { cold: () => time(() => user.exec(oneShot(agent, user))) },
    { rounds: 5 },
  );
  const client = await BARE_CLIENTS[agent](user, user.sandbox.model(agent).model);
  const samplers = {
    async bare(): Promise<number> {
      const turn = await client.open();
      await sleep(2 * REST_MS);
      return time(() => turn(PROMPT));
    },
    warm: () => time(() => run(gateway, { agent })),
  };
  const { warm, bare } = await compare(samplers, { rounds: 25, restMs: REST_MS }).finally(() =>
    client.close(),
  );

  const figure = { name: `A fresh run on a warm ${agent}`, value: warm, unit: "ms" };
  return [
    {
      ...figure,
      baseline: { name: "cold CLI", value: cold },
      target: `${TIMES_FASTER[agent]}x faster`,
      met: cold / warm >= TIMES_FASTER[agent],
    },
    {
      ...figure,
      baseline: { name: "bare client", value: bare },
      target: "at most 10 ms more",
      met: warm - bare <= 10,
    },
  ];
}

/** From the 429 leaving the model server to the next agent's request arriving. */
function failover(dialect: Dialect, name: string): Promise<Figure> {
  const next = dialect.agent === "codex" ? "claude" : "codex";
  return withGateway([dialect, DIALECTS[next]()], async (gateway, { sandbox }) => {
    const [limited, healthy] = [sandbox.model(dialect.agent), sandbox.model(next)];
    const prefer = [dialect.agent, next];
    const sample = async (): Promise<number> => {
      limited.reset();
      await gateway.clearHolds();
      for (const agent of prefer) await run(gateway, { agent });
      await sleep(2 * REST_MS);
      limited.script({ type: "error", error: "rate-429" });
      await run(gateway, { prefer });
      return Number(healthy.requests.at(-1)?.at) - Number(limited.requests[1]?.at);
    };
    const { gap } = await compare({ gap: sample }, { rounds: 5 });
    return under(250, `Failover from ${name}`, gap);
  });
}

/** Measured while all eight wait for the model. */
async function memory(gateway: Gateway, user: User): Promise<Figure> {
  const model = user.sandbox.model("codex");
  const runCold = (): Promise<string> => user.exec(oneShot("codex", user));
  await runCold();

  const peakOf = async (start: () => Promise<unknown>): Promise<number> => {
    const peak = Promise.withResolvers<number>();
    model.reset();
    model.script(async () => {
      const isFull = model.requests.length === PARALLEL;
      if (isFull) peak.resolve(mebibytesOf(user.sandbox.pids(() => true)));
      await peak.promise;
      return { type: "text", text: "Hello" };
    });
    await Promise.all(Array.from({ length: PARALLEL }, start));
    return peak.promise;
  };
  const cold = await peakOf(runCold);
  const shared = await peakOf(() => run(gateway, { agent: "codex" }));
  return {
    name: `Codex's memory (RSS) for ${PARALLEL} parallel runs`,
    value: shared,
    unit: "MiB",
    baseline: { name: `${PARALLEL} cold calls`, value: cold },
    target: "a third",
    met: shared <= cold / 3,
  };
}

function withGateway<Result>(
  dialects: readonly Dialect[],
  use: (gateway: Gateway, user: User) => Promise<Result>,
): Promise<Result> {
  return User.with(dialects, (user) => {
    const gateway = createGateway({ env: user.env, cwd: user.cwd });
    return use(gateway, user).finally(() => gateway.close());
  });
}

async function run(gateway: Gateway, request: RunOptions): Promise<void> {
  const { failure } = await gateway.run({ prompt: PROMPT, ...request });
  if (failure) throw new Error(failure.message);
}
