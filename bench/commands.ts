// What a person at a terminal waits for: the built command, from its start to its exit.
import { rmSync } from "node:fs";

import { type AgentId, AGENTS, DIALECTS } from "../e2e/support/fleet.ts";
import type { Dialect } from "../e2e/support/model-server.ts";
import { oneShot, PROMPT } from "./bare-clients.ts";
import { createGateway, DOORS } from "./doors.ts";
import { compare, type Figure, type Sampler, type Table, tableOf, time } from "./figure.ts";
import { addHeavyMonth, addOldTranscripts, addRuns, ledgerPath } from "./history.ts";
import { NODE, STITCHWORK, User } from "./user.ts";

export async function measure(): Promise<Table> {
  const all = (): Dialect[] => AGENTS.map((id) => DIALECTS[id]());
  return tableOf([
    await User.with([], againstAcpx),
    ...(await User.with(all(), coldRuns)),
    ...(await User.with([], (few) => User.with([], (many) => storedRuns(few, many)))),
    await User.with([], quotaAlone),
    ...(await User.with(all(), quotaWithClis)),
    await User.with([DIALECTS.claude()], (empty) =>
      User.with([DIALECTS.claude()], (full) => oldTranscripts(empty, full)),
    ),
  ]);
}

function timing(user: User, command: readonly string[]): Sampler {
  return () => time(() => user.exec(command));
}

async function againstAcpx(user: User): Promise<Figure> {
  const [ours, theirs] = [await DOORS.CLI(user), await DOORS.acpx(user)];
  const { run, acpx } = await compare(
    { run: () => time(() => ours.run(PROMPT)), acpx: () => time(() => theirs.run(PROMPT)) },
    { rounds: 11 },
  );
  return {
    name: "`run`, with the echo agent",
    value: run,
    unit: "ms",
    baseline: { name: "`acpx exec`", value: acpx },
    target: "3x faster",
    met: acpx / run >= 3,
  };
}

async function coldRuns(user: User): Promise<Figure[]> {
  const beside = async (agent: AgentId, flags: string[], name: string): Promise<Figure> => {
    const { ours, theirs } = await compare(
      {
        ours: timing(user, [...STITCHWORK, "run", ...flags, PROMPT]),
        theirs: timing(user, oneShot(agent, user)),
      },
      { rounds: agent === "codex" || agent === "claude" ? 15 : 3 },
    );
    return { name, value: ours, unit: "ms", baseline: { name: `cold ${agent}`, value: theirs } };
  };

  const figures: Figure[] = [];
  for (const agent of AGENTS) {
    figures.push(await beside(agent, ["--agent", agent], `\`run --agent ${agent}\``));
  }
  // The preference keeps auto from taking turns among the agents. It still looks at all four.
  for (const agent of ["codex", "claude"] as const) {
    const name = `\`run\`, auto among all four, choosing ${agent}`;
    const figure = await beside(agent, ["--prefer", agent], name);
    const met = figure.value <= 1.5 * Number(figure.baseline?.value);
    figures.push({ ...figure, target: "at most 1.5x", met });
  }
  return figures;
}

async function storedRuns(few: User, many: User): Promise<Figure[]> {
  await addRuns(few, 10);
  await addRuns(many, 10_000);
  const figures: Figure[] = [];
  for (const [name, ...args] of [
    ["history --limit 10"],
    ["run -c", PROMPT],
    ["run", PROMPT],
  ] as const) {
    const command = [...STITCHWORK, ...name.split(" "), ...args];
    const { small, large } = await compare(
      { small: timing(few, command), large: timing(many, command) },
      { rounds: 15 },
    );
    figures.push({
      name: `\`${name}\`, with 10,000 stored runs`,
      value: large,
      unit: "ms",
      baseline: { name: "ten", value: small },
      target: "under 1.1x",
      met: large < 1.1 * small,
    });
  }
  return figures;
}

async function quotaAlone(user: User): Promise<Figure> {
  await addHeavyMonth(user, "echo");
  const figure = await besideNode(user, ["quota"], "`quota`, with a month of heavy use");
  const met = figure.value < 4 * Number(figure.baseline?.value);
  return { ...figure, target: "under 4x", met };
}

async function quotaWithClis(user: User): Promise<Figure[]> {
  await addHeavyMonth(user, "codex");
  return [
    await besideNode(user, ["quota"], "The same, with the four CLIs installed"),
    await besideNode(user, ["quota", "--no-refresh"], "The same, with `--no-refresh`"),
  ];
}

async function besideNode(user: User, args: string[], name: string): Promise<Figure> {
  const { ours, node } = await compare(
    { ours: timing(user, [...STITCHWORK, ...args]), node: timing(user, [NODE, "-e", "0"]) },
    { rounds: 15 },
  );
  return { name, value: ours, unit: "ms", baseline: { name: "`node -e 0`", value: node } };
}

/** From `run` to its attempt. A token limit makes it count outside use, which a new ledger has not read. */
async function oldTranscripts(empty: User, full: User): Promise<Figure> {
  addOldTranscripts(full);
  const untilAttempt = async (user: User): Promise<number> => {
    rmSync(ledgerPath(user), { force: true });
    user.configure({ agents: { claude: { limits: { tokens: 1e9 } } } });
    const gateway = createGateway({ env: user.env, cwd: user.cwd });
    const attempt = new Promise((resolve) => gateway.on("attempt", resolve));
    const ms = await time(() =>
      Promise.all([gateway.start({ prompt: PROMPT, agent: "claude" }), attempt]),
    );
    const quota = await gateway.quota({ refresh: false });
    await gateway.close();
    const counted = quota.some(({ outsideTokens }) => outsideTokens > 0);
    if (counted !== (user === full)) throw new Error("The transcripts were not counted.");
    return ms;
  };
  const { none, old } = await compare(
    { none: () => untilAttempt(empty), old: () => untilAttempt(full) },
    { rounds: 5 },
  );
  return {
    name: "A first run's start, with 1 GB of old transcripts",
    value: old,
    unit: "ms",
    baseline: { name: "none", value: none },
    target: "at most 50 ms more",
    met: old - none <= 50,
  };
}
