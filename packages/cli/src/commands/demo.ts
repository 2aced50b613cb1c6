import { setTimeout as sleep } from "node:timers/promises";

import { demoAgents, spentConversation } from "@stitchwork/config";
import { createGateway, type Gateway, type RunRequest, type RunResult } from "@stitchwork/core";
import { GO_ON } from "@stitchwork/core/transcript";

import { EXIT } from "../exit.ts";
import { Progress } from "../run/progress.ts";
import { summarize } from "../run/summary.ts";
import { describeLimit, withHeadroom } from "../takeover/attend.ts";
import { stdout } from "../terminal/output.ts";
import { quotaTable } from "../terminal/quota-table.ts";

interface Scene {
  readonly caption: string;
  readonly request: RunRequest & { prompt: string };
  /** The agent that should finish it, or null for a refusal. */
  readonly expected: string | null;
}

const STORY: readonly Scene[] = [
  {
    caption: "Later, Claude is back, with a limit of two requests. Here is the first,",
    request: { agent: "claude", prompt: "Explain retry.ts" },
    expected: "claude",
  },
  {
    caption: "and here is the second.",
    request: { agent: "claude", prompt: "Review retry.ts" },
    expected: "claude",
  },
  {
    caption: "The ledger refuses a third before any agent starts.",
    request: { agent: "claude", prompt: "Review it again" },
    expected: null,
  },
  {
    caption: "With no agent named, the task goes to the one whose quota would be lost soonest.",
    request: { prompt: "Review it again" },
    expected: "codex",
  },
  {
    caption: "Gemini meets a 429 halfway, and OpenCode finishes the job.",
    request: { prefer: ["gemini", "opencode"], permissions: "approve-all", prompt: "Fix the test" },
    expected: "opencode",
  },
  {
    caption: "While Gemini cools down, it is passed over even when it is preferred.",
    request: { prefer: ["gemini"], prompt: "Explain the change" },
    expected: "codex",
  },
];

/** `stitchwork demo`: the real gateway, with stand-in agents and a ledger in memory. */
export default async function demo({ pace }: { pace: number }): Promise<number> {
  const gateway = createGateway({
    adapters: demoAgents({ paceMs: pace }).map((agent) =>
      agent.id === "claude" ? { ...agent, store: spentConversation() } : agent,
    ),
    agents: { claude: { limits: { requests: 2 } } },
    env: {},
  });
  let wentAsTold: boolean;
  try {
    stdout.line(
      stdout.paint("dim", "Stand-in agents play this. No file changes, and no quota is used."),
    );
    await gateway.quota();

    wentAsTold = await rescue(gateway, pace);
    for (const [index, { caption, request, expected }] of STORY.entries()) {
      introduce(`${index + 2}. ${caption}`, commandFor(request));
      await sleep(pace);
      const result = await play(gateway, request);
      wentAsTold &&= result.agent === expected && result.ok === (expected !== null);
      await sleep(pace);
    }

    introduce("This is what is left.", "quota");
    stdout.line(quotaTable(await gateway.quota(), gateway.settings.windowMinutes));
    stdout.line("\nNext, `stitchwork doctor` checks your own agents.");
  } finally {
    await gateway.close();
  }
  return wentAsTold ? EXIT.ok : EXIT.failed;
}

/** The first scene: a conversation that stopped in a vendor's own UI goes on elsewhere. */
async function rescue(gateway: Gateway, pace: number): Promise<boolean> {
  const [from] = await gateway.conversations();
  if (!from) return false;
  introduce(
    "1. An hour into a conversation in Claude Code's own UI, the plan runs out.",
    "continue",
  );
  const exclude = [from.agent];
  const { agent } = await gateway.explain({ exclude });
  stdout.line(
    `${describeLimit(from)}. Continuing "${from.firstLine}" in ${await withHeadroom(gateway, agent ?? "")}, which is told:`,
  );
  const { text } = await gateway.handover({ from });
  stdout.line(
    stdout.paint(
      "dim",
      text.slice(text.indexOf("<conversation>")).replaceAll(/\n+/g, "\n").replaceAll(/^/gm, "  "),
    ),
  );
  await sleep(pace);
  const { ok } = await play(gateway, { from, exclude, prompt: GO_ON, permissions: "approve-all" });
  await gateway.clearHolds(from.agent);
  return ok;
}

async function play(gateway: Gateway, request: RunRequest): Promise<RunResult> {
  const progress = new Progress(stdout);
  const stop = gateway.on("event", (event) => progress.show(event));
  const result = await gateway.run(request).finally(() => progress.close());
  stop();
  stdout.line(summarize(result, stdout));
  return result;
}

function introduce(caption: string, command: string): void {
  stdout.line(`\n${stdout.paint("bold", caption)}`);
  stdout.line(stdout.paint("cyan", `$ stitchwork ${command}`));
}

function commandFor({ prompt, agent, prefer, permissions }: Scene["request"]): string {
  const flags = Object.entries({ agent, prefer: prefer?.join(","), permissions })
    .filter(([, value]) => value !== undefined)
    .map(([flag, value]) => `--${flag} ${value}`);
  return ["run", ...flags, `"${prompt}"`].join(" ");
}
