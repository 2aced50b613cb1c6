// Taking a conversation over from a vendor's own UI.
import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { getPastDialogs } from "../e2e/support/dialogs.ts";
import { type AgentId, AGENTS, DIALECTS } from "../e2e/support/fleet.ts";
import {
  compare,
  type Figure,
  median,
  medianTime,
  type Table,
  tableOf,
  time,
  under,
} from "./figure.ts";
import { addAttempts, addHeavyMonth } from "./history.ts";
import { NODE, STITCHWORK, User } from "./user.ts";

const PRINT = [...STITCHWORK, "continue", "--print"];
const OUTPUT = "a line of a test's output\n".repeat(160);

export async function measure(): Promise<Table> {
  return tableOf([
    await User.with([], amongMany),
    ...(await User.with([], largeOne)),
    await moveOn("claude", "codex"),
    await moveOn("codex", "claude"),
    await moveOn("opencode", "codex"),
    ...(await User.with([], statusLine)),
  ]);
}

async function amongMany(user: User): Promise<Figure> {
  const rollouts = join(user.sandbox.home, ".codex/sessions/2026/01/01");
  mkdirSync(rollouts, { recursive: true });
  for (let left = 2500; left > 0; left--) {
    const id = randomUUID();
    const meta = { type: "session_meta", payload: { id, cwd: "/elsewhere", instructions: OUTPUT } };
    writeFileSync(
      join(rollouts, `rollout-2026-01-01T00-00-00-${id}.jsonl`),
      `${JSON.stringify(meta)}\n`,
    );
    addTranscript(user, 1);
  }
  return under(
    300,
    "`continue --print`, among 5,000 conversations",
    await medianTime(9, () => user.exec(PRINT)),
  );
}

async function largeOne(user: User): Promise<Figure[]> {
  addTranscript(user, Math.ceil(50e6 / (OUTPUT.length + 700)));
  const peak = join(user.home, "peak.cjs");
  writeFileSync(
    peak,
    'process.on("exit", () => fs.writeSync(1, `\\n${process.resourceUsage().maxRSS}`)); const fs = require("fs");',
  );
  const printed = await user.exec([NODE, "--require", peak, ...PRINT.slice(1)]);
  return [
    under(1000, "The same, on one of 50 MB", await medianTime(5, () => user.exec(PRINT))),
    { name: "Its peak memory", value: Number(printed.split("\n").at(-1)) / 1024, unit: "MiB" },
  ];
}

/** A transcript of Claude Code's, with one command in each turn. */
function addTranscript({ sandbox, cwd }: User, turns: number): void {
  const folder = join(sandbox.home, ".claude/projects", cwd.replaceAll(/[^a-z\d]/gi, "-"));
  let last: string | null = null;
  function row(type: string, content: unknown): string {
    const [parentUuid, uuid] = [last, randomUUID()];
    last = uuid;
    return `${JSON.stringify({ parentUuid, type, message: { role: type, content }, uuid })}\n`;
  }
  const rows = Array.from({ length: turns }, (_, turn) => [
    row("user", `Run test ${turn}`),
    row("assistant", [
      { type: "tool_use", id: `${turn}`, name: "Bash", input: { command: "npm test" } },
    ]),
    row("user", [{ type: "tool_result", tool_use_id: `${turn}`, content: OUTPUT }]),
  ]);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, `${randomUUID()}.jsonl`), rows.flat().join(""));
}

/** From the model server's refusal until the next CLI's process is there. */
async function moveOn(from: AgentId, to: AgentId): Promise<Figure> {
  async function once(user: User): Promise<number> {
    const { sandbox, cwd } = user;
    getPastDialogs(sandbox.home, cwd, [from, to]);
    user.configure({
      agents: Object.fromEntries(AGENTS.map((id) => [id, { enabled: id === from || id === to }])),
    });
    let refusedAt = 0;
    sandbox.model(from).script(({ raw }) => {
      if (/exec_command|"bash"/i.test(raw)) refusedAt ||= performance.now();
      return { type: "error", error: "usage-limit" };
    });
    user.env.TERM = "xterm";
    const line = `stty rows 40 cols 120; exec ${STITCHWORK.join(" ")} chat --yes --agent ${from} --prefer ${to} Go`;
    const terminal = user.start(["/usr/bin/script", "-qfc", line, "/dev/null"]);
    terminal.stdout.resume();
    try {
      for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(5)) {
        if (
          refusedAt &&
          sandbox.pids((command) => command.includes("Continue the work")).length > 0
        ) {
          return performance.now() - refusedAt;
        }
      }
      throw new Error(`${to} never took over from ${from}.`);
    } finally {
      terminal.kill("SIGKILL");
    }
  }
  const times: number[] = [];
  while (times.length < 3) times.push(await User.with([DIALECTS[from](), DIALECTS[to]()], once));
  return under(
    500,
    `\`chat --yes\`, from the refusal in ${from} to the start of ${to}`,
    median(times),
  );
}

async function statusLine(user: User): Promise<Figure[]> {
  await addHeavyMonth(user, "echo");
  const ours = (): Promise<number> => time(() => user.exec([...STITCHWORK, "statusline"]));
  const { changed, same, node } = await compare(
    {
      changed: () => addAttempts(user, 1).then(ours),
      same: ours,
      node: () => time(() => user.exec([NODE, "-e", "0"])),
    },
    { rounds: 15 },
  );
  const baseline = { name: "`node -e 0`", value: node };
  return [
    {
      name: "`statusline`",
      value: same,
      unit: "ms",
      baseline,
      target: "under 3x",
      met: same < 3 * node,
    },
    { name: "The same, when the ledger has changed", value: changed, unit: "ms", baseline },
  ];
}
