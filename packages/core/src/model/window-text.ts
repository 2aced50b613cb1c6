import { formatReturn } from "../base/format.ts";
import type { QuotaWindow } from "./quota.ts";

/** When a window has more room: "resets in 2h", or for a limit that rolls "1 more in 18m". */
export function renewalText({ source, name }: QuotaWindow, when: string): string {
  if (source === "vendor") return `resets ${when}`;
  return `${name === "requests" ? "1 more" : "more"} ${when}`;
}

/** Where a window is heading, if that is known. */
export function forecastText({ forecast }: QuotaWindow, now: number): string | undefined {
  if (!forecast) return undefined;
  if (forecast.runsOutAt !== undefined) {
    return `at this pace, runs out ${formatReturn(forecast.runsOutAt, now)}`;
  }
  return `at this pace, ${Math.round(forecast.unusedFraction * 100)}% goes unused`;
}
