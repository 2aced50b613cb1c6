import type { Host, QuotaReading } from "@stitchwork/core/adapter";

import { readAccount } from "./account.ts";
import { AppServer } from "./app-server.ts";
import type { RateLimits } from "./protocol.ts";

const PERIODS: Record<number, string> = { 1440: "daily", 10_080: "weekly", 43_200: "monthly" };

const CAP = "spend limit";
const REFUSAL = "included usage";
const SEATS_BILLED_BY_USE = /usage_based|consumption|automation/;

export function quotaOf(limits: RateLimits): QuotaReading {
  const { limitId, limitName, primary, secondary, credits, planType } = limits;
  const isGeneral = limitId === null || limitId === "codex";
  const model = isGeneral ? undefined : (limitName ?? limitId).toLowerCase();
  const windows = Object.entries({ primary, secondary }).flatMap(([slot, window]) => {
    if (!window) return [];
    const minutes = window.windowDurationMins;
    const period = minutes ? (PERIODS[minutes] ?? `${Math.round(minutes / 6) / 10}-hour`) : slot;
    return {
      name: model ? `${period} ${model}` : period,
      usedFraction: window.usedPercent / 100,
      resetsAt: window.resetsAt && window.resetsAt * 1000,
      ...(minutes && { durationMs: minutes * 60_000 }),
      ...(model && { model }),
    };
  });
  const hasCredits = (credits?.hasCredits || credits?.unlimited) && !limits.spendControlReached;
  // With no window to use up first, every request is paid for with credits.
  const isByUse =
    isGeneral && windows.length === 0 && (hasCredits || SEATS_BILLED_BY_USE.test(planType ?? ""));
  return {
    windows: [...windows, ...(isGeneral ? capOf(limits) : [])],
    ...(credits && { overage: hasCredits }),
    ...(isByUse && { billing: "api" }),
  };
}

function capOf({ individualLimit: cap, spendControlReached }: RateLimits): QuotaReading["windows"] {
  const usedFraction = spendControlReached
    ? 1
    : cap && cap.limit !== "unlimited" && 1 - cap.remainingPercent / 100;
  return typeof usedFraction === "number"
    ? [{ name: CAP, usedFraction, resetsAt: cap ? cap.resetsAt * 1000 : null }]
    : [];
}

export async function readQuota(host: Host): Promise<QuotaReading | undefined> {
  if ((await readAccount(host)).billing !== "subscription") return undefined;
  const server = await AppServer.join(host);
  const { rateLimits, rateLimitsByLimitId, ordinaryUsageAllowed } = await server.request<{
    ordinaryUsageAllowed?: boolean | null;
    rateLimits: RateLimits;
    rateLimitsByLimitId: Record<string, RateLimits> | null;
  }>("account/rateLimits/read", { excludeResetCreditDetails: true });
  const all = Object.values(rateLimitsByLimitId ?? { rateLimits });
  const windows = all.flatMap((limits) => quotaOf(limits).windows);
  // The vendor may refuse for a reason that no window shows.
  const isRefused =
    ordinaryUsageAllowed === false &&
    !windows.some(({ usedFraction, model }) => usedFraction >= 1 && !model);
  if (isRefused) windows.push({ name: REFUSAL, usedFraction: 1, resetsAt: null });
  // A window that has ended takes the place of one that was spent at the last reading.
  const lifted = [CAP, REFUSAL].filter((name) => !windows.some((window) => window.name === name));
  return {
    ...quotaOf(rateLimits),
    windows: [
      ...windows,
      ...(windows.length > 0 ? lifted : []).map((name) => ({ name, usedFraction: 0, resetsAt: 1 })),
    ],
  };
}
