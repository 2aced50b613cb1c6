// How much work the router gets out of the same plans. The plans' sizes and the demand are made up.
import { type Candidate, type QuotaWindow, Router } from "@stitchwork/core";

import { MISSED, type Table } from "./figure.ts";

const HOUR = 3_600_000;
const WEEK = 168 * HOUR;
const WEEKS = 12;
const SEEDS = 30;
/** For each plan, the tasks that fit into five hours and into a week. */
const SETS: (readonly [short: number, week: number])[][] = [
  [
    [40, 280],
    [40, 280],
  ],
  [
    [80, 560],
    [20, 100],
  ],
  [
    [40, 280],
    [40, 140],
    [20, 200],
  ],
  [
    [15, 250],
    [60, 200],
  ],
];

interface Window {
  readonly name: string;
  readonly size: number;
  readonly durationMs: number;
  used: number;
  resetsAt: number;
}

type Plan = [short: Window, week: Window];
type Rule = (open: readonly Plan[], now: number) => Plan | undefined;

const leftOf = ({ used, size }: Window): number => 1 - used / size;
const router = new Router();

const RULES = {
  headroom: (open) =>
    open.toSorted((a, b) => Math.min(...b.map(leftOf)) - Math.min(...a.map(leftOf)))[0],
  router: (open, now) =>
    open[
      Number(
        router.route(
          { agent: "auto", now },
          open.map((plan, index) => candidateOf(plan, index, now)),
        ).agent,
      )
    ],
  soonest: (open) => open.toSorted((a, b) => a[1].resetsAt - b[1].resetsAt)[0],
} satisfies Record<string, Rule>;

export async function measure(): Promise<Table> {
  const rows = [0.7, 0.85, 1].flatMap((load) => {
    const shares = SETS.map((sizes) => [
      refused(RULES.headroom, sizes, load),
      refused(RULES.router, sizes, load),
      // With no short windows, the soonest reset first is the best that any rule can do, even in hindsight.
      refused(
        RULES.soonest,
        sizes.map(([, week]) => [Infinity, week]),
        load,
      ),
    ]);
    const mean = [0, 1, 2].map(
      (column) => shares.reduce((sum, row) => sum + row[column]!, 0) / SETS.length,
    );
    const names = SETS.map((sizes) => sizes.map((size) => size.join("/")).join(" + "));
    return [
      ...shares.map((row, index) => rowOf(names[index]!, load, row, 1)),
      rowOf("All four", load, mean, load === 0.7 ? 0.5 : 1),
    ];
  });
  return [["Plans", "Load", "Most headroom", "Router", "Bound", "Ratio", "Target"], ...rows];
}

function rowOf(name: string, load: number, shares: readonly number[], most: number): string[] {
  const ratio = shares[1]! / shares[0]!;
  const target = `at most ${most}x${ratio > most ? `: ${MISSED}` : ""}`;
  return [
    name,
    `${load * 100}%`,
    ...shares.map((share) => `${(share * 100).toFixed(2)}%`),
    `${ratio.toFixed(2)}x`,
    target,
  ];
}

/** The share of tasks that no plan could take. */
function refused(rule: Rule, sizes: (typeof SETS)[number], load: number): number {
  let share = 0;
  for (let seed = 0; seed < SEEDS; seed++) {
    const random = dice(seed * 104_729 + 7);
    const plans = sizes.map(([short, week]): Plan => [
      { name: "5-hour", size: short, durationMs: 5 * HOUR, used: 0, resetsAt: 0 },
      { name: "weekly", size: week, durationMs: WEEK, used: 0, resetsAt: random() * WEEK },
    ]);
    const tasks = demand(random, load * sizes.reduce((sum, [, week]) => sum + week, 0));
    share += tasks.filter((now) => !serve(rule, plans, now)).length / tasks.length / SEEDS;
  }
  return share;
}

function serve(rule: Rule, plans: readonly Plan[], now: number): boolean {
  for (const [short, week] of plans) {
    if (now >= short.resetsAt) short.used = 0;
    while (now >= week.resetsAt) Object.assign(week, { used: 0, resetsAt: week.resetsAt + WEEK });
  }
  const plan = rule(
    plans.filter((windows) => windows.every(({ used, size }) => used < size)),
    now,
  );
  // A short window opens at its first use.
  if (plan && now >= plan[0].resetsAt) plan[0].resetsAt = now + plan[0].durationMs;
  for (const window of plan ?? []) window.used++;
  return plan !== undefined;
}

/** Working days of uneven weight, in weeks of uneven weight. */
function demand(random: () => number, perWeek: number): number[] {
  const days = Array.from({ length: 7 * WEEKS }, (_, day) => {
    const ofWeek = 0.6 + 0.8 * dice(1 + Math.floor(day / 7) * 7919)();
    const count = Math.round(
      (perWeek / 7) * (day % 7 < 5 ? 1.3 : 0.25) * (0.3 + 1.4 * random()) * ofWeek,
    );
    return Array.from({ length: count }, () => (24 * day + 8 + 11 * random()) * HOUR);
  });
  return days.flat().sort((a, b) => a - b);
}

function candidateOf(plan: Plan, index: number, now: number): Candidate {
  const windows = plan
    .filter(({ resetsAt }) => resetsAt > now)
    .map(({ name, used, size, resetsAt, durationMs }): QuotaWindow => ({
      name,
      source: "vendor",
      usedFraction: used / size,
      resetsAt,
      durationMs,
      observedAt: now,
    }));
  const unused = {
    usedTokens: 0,
    outsideTokens: 0,
    usedRequests: 0,
    tokenLimit: null,
    requestLimit: null,
  };
  const free = { exhausted: false, overage: false, resetsAt: null, coolingUntil: null, hold: null };
  const id = String(index);
  const quota = { agent: id, ...unused, ...free, headroom: Math.min(...plan.map(leftOf)), windows };
  return { id, enabled: true, installed: true, billing: "subscription", quota };
}

function dice(seed: number): () => number {
  return () => (seed = (seed * 1_664_525 + 1_013_904_223) % 2 ** 32) / 2 ** 32;
}
