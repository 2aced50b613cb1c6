import { type Config, demoAgents, gatewayOptions } from "@stitchwork/config";
import {
  type Adapter,
  createGateway,
  type Gateway,
  Ledger,
  type UsageRecord,
} from "@stitchwork/core";

import type { DemoProject } from "./demo-project.ts";

const MINUTE = 60_000;

type PastAttempt = [minutesAgo: number, agent: string, tokens: number, isLimited?: true];

const PAST_ATTEMPTS: readonly PastAttempt[] = [
  [281, "claude", 18_240],
  [266, "codex", 31_905],
  [258, "opencode", 44_120],
  [231, "claude", 26_733],
  [224, "codex", 52_418],
  [196, "opencode", 38_560],
  [171, "claude", 41_087],
  [163, "gemini", 22_951],
  [148, "codex", 47_302],
  [122, "claude", 15_664],
  [114, "gemini", 6212, true],
  [113, "opencode", 58_440],
  [87, "claude", 33_170],
  [72, "codex", 61_849],
  [58, "opencode", 41_280],
  [41, "claude", 24_506],
  [27, "codex", 37_713],
  [13, "claude", 29_388],
];

/** Spells of work with a CLI by hand, each from and to so many minutes ago. */
const PAST_OUTSIDE_USE = {
  claude: [
    [252, 204],
    [66, 22],
  ],
  codex: [[186, 134]],
} as const;

/** A gateway of stand-in agents, with a morning's work in a ledger that lives in memory. */
export async function demoGateway(config: Config, project: DemoProject): Promise<Gateway> {
  let lagMs = 0;
  const ledger = new Ledger({ now: () => Date.now() - lagMs });
  let fallbacks = 0;
  for (const [minutesAgo, agent, tokens, isLimited] of PAST_ATTEMPTS) {
    lagMs = minutesAgo * MINUTE;
    const reservation = await ledger.reserve({ agent });
    await reservation?.settle({
      inputTokens: tokens,
      outputTokens: 0,
      estimated: agent === "gemini",
      ok: !isLimited,
      failure: isLimited && "rate_limit",
      durationMs: tokens * 3,
      fallbacks,
      billing: "subscription",
    });
    fallbacks = isLimited ? 1 : 0;
  }
  lagMs = 0;
  for (const [agent, spells] of Object.entries(PAST_OUTSIDE_USE)) {
    await ledger.importUsage({ agent }, async function* () {
      yield { source: agent, position: 1, records: spells.flatMap(outsideRecords) };
    });
  }

  const standIns = demoAgents({ onEdit: (cwd) => project.fix(cwd) });
  const absent = { ...standIns[0], id: "cursor", name: "Cursor", isInstalled: () => false };
  return createGateway(
    gatewayOptions(config, {
      adapters: [...standIns, absent as Adapter],
      ledger,
      roots: [project.root],
      agents: { codex: { reserve: 0.2 } },
    }),
  );
}

function outsideRecords([from, to]: readonly [number, number]): UsageRecord[] {
  return Array.from({ length: from - to }, (_, minute) => ({
    id: String(from - minute),
    conversation: String(from),
    at: Date.now() - (from - minute) * MINUTE,
    tokens: Math.round(3200 + 2400 * Math.sin((from + minute) / 3.1)),
  }));
}
