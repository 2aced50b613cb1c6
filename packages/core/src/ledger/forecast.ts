import type { Forecast } from "../model/quota.ts";
import type { StoredWindow } from "./vendor-limits.ts";

/** Readings must span this share of a window, and this long, to show a pace. */
const SHORTEST_SPAN = { share: 0.05, ms: 600_000 };

/** Where a window is heading at the pace between its first reading and its latest. */
export function forecastOf(window: StoredWindow, now: number, skew: number): Forecast | undefined {
  const { first = window, at, usedFraction, resetsAt, durationMs } = window;
  const spanMs = at - first.at;
  if (resetsAt === null || usedFraction >= 1) return undefined;
  if (
    spanMs < Math.max(SHORTEST_SPAN.ms, SHORTEST_SPAN.share * (durationMs ?? resetsAt - first.at))
  ) {
    return undefined;
  }

  const pace = (usedFraction - first.usedFraction) / spanMs;
  const unusedFraction = 1 - usedFraction - pace * (resetsAt - at);
  if (unusedFraction >= 0) return { unusedFraction };
  const runsOutAt = Math.round(at + (1 - usedFraction) / pace);
  // That time has passed with no reading, so nothing is known of the pace since.
  return runsOutAt > now ? { runsOutAt: runsOutAt - skew } : undefined;
}
