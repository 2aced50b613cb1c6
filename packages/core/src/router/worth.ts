// Which quota to spend first: that which would be lost first.
import { formatDuration } from "../base/format.ts";
import { isBilled, type QuotaWindow } from "../model/quota.ts";
import { SHARE_OF_AN_ATTEMPT } from "./consent.ts";
import type { Candidate } from "./route.ts";

const HOUR_MS = 3_600_000;
const WEEK_HOURS = 168;
/** A window that states no reset is taken to be a short one. */
const UNDATED_HOURS = 5;
const UNKNOWN_HEADROOM = 0.5;

/** The kinds of agent, in the order in which they are used. */
const TIERS = ["plan", "limit", "unknown", "nearly spent", "billed"] as const;

/** What the router makes of an agent's quota. */
export interface Worth {
  /** Lower comes first. */
  readonly tier: number;
  /** Within a tier, higher comes first. */
  readonly score: number;
  /** Why, in words that read on from the agent's id. */
  readonly notes: string[];
}

export function worthOf({ quota, billing, reserve = 0 }: Candidate, now: number): Worth {
  const { headroom, running = 0 } = quota;
  const notes = [headroom === null ? "has unknown headroom" : `has ${percent(headroom)} headroom`];
  const worth = (
    tier: (typeof TIERS)[number],
    score: number,
    ...more: (string | false)[]
  ): Worth => ({
    tier: TIERS.indexOf(tier),
    // Squared, so that parallel work spreads even when one plan is far more urgent.
    score: score / (1 + running) ** 2,
    notes: [...notes, ...more, running > 0 && `has ${running} under way`].filter(
      (note) => note !== false,
    ),
  });
  const room = (headroom ?? UNKNOWN_HEADROOM) - reserve;
  if (isBilled(billing) || quota.overage) return worth("billed", room);

  const hoursTo = ({ resetsAt, durationMs }: QuotaWindow): number =>
    resetsAt !== null && resetsAt > now
      ? (resetsAt - now) / HOUR_MS
      : (durationMs ?? UNDATED_HOURS * HOUR_MS) / HOUR_MS;
  const lengthOf = (window: QuotaWindow): number => window.durationMs ?? hoursTo(window) * HOUR_MS;
  const [long, ...short] = quota.windows
    .filter(({ source, model }) => source === "vendor" && model === undefined)
    .sort((a, b) => lengthOf(b) - lengthOf(a));
  // A plan whose windows have all been reset shows none until it is used again.
  if (!long && quota.billing === "subscription") {
    return worth("plan", (2 * (1 - reserve)) / WEEK_HOURS);
  }
  if (!long) return worth(headroom === null ? "unknown" : "limit", room);

  const leftOf = ({ usedFraction }: QuotaWindow): number => 1 - usedFraction - reserve;
  const tight = (short.length > 0 ? short : [long]).find(
    (window) => leftOf(window) <= SHARE_OF_AN_ATTEMPT * (1 + running),
  );
  if (tight) return worth("nearly spent", room, `is about to run out of its ${tight.name} window`);

  // A short window starts with its first use, so an early start fits more of them into a day.
  const isWaiting = short.every(({ usedFraction }) => usedFraction === 0);
  const loss = `would lose ${percent(leftOf(long))} of its ${long.name} window in ${formatDuration(hoursTo(long) * HOUR_MS)}`;
  return worth(
    "plan",
    ((isWaiting ? 2 : 1) * leftOf(long)) / hoursTo(long),
    loss,
    isWaiting && "has no short window running",
  );
}

function percent(fraction: number): string {
  return `${Math.round(fraction * 100)}%`;
}
