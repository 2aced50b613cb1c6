import type { QuotaReading } from "@stitchwork/core/adapter";

import type { RateLimitInfo } from "./protocol.ts";

type Windows = QuotaReading["windows"];

type Label = Pick<Windows[number], "name" | "durationMs" | "model">;

const WEEK_MS = 7 * 86_400_000;

interface ReportedWindow {
  /** A percentage. */
  readonly utilization: number | null;
  readonly resets_at: string | null;
}

/** The `rate_limits` of a `get_usage` answer. */
export interface UsageReport {
  readonly five_hour?: ReportedWindow | null;
  readonly seven_day?: ReportedWindow | null;
  readonly seven_day_opus?: ReportedWindow | null;
  readonly seven_day_sonnet?: ReportedWindow | null;
  readonly model_scoped?: (ReportedWindow & { display_name: string })[];
  readonly extra_usage?: { is_enabled: boolean; utilization: number | null } | null;
}

/** The vendor's other windows bind particular apps or spending, not the plan. */
const WINDOWS: Record<string, Label> = {
  five_hour: { name: "5-hour", durationMs: 5 * 3_600_000 },
  seven_day: { name: "weekly", durationMs: WEEK_MS },
  seven_day_opus: weeklyFor("opus"),
  seven_day_sonnet: weeklyFor("sonnet"),
  seven_day_overage_included: weeklyFor("fable"),
};

function weeklyFor(model: string): Label {
  return { name: `weekly ${model}`, durationMs: WEEK_MS, model };
}

export function modelOfWindow(type = ""): string | undefined {
  return WINDOWS[type]?.model;
}

/** The reading in a `rate_limit_event`. */
export function quotaOfEvent(info: RateLimitInfo): QuotaReading {
  const { rateLimitType = "", resetsAt, status, overageStatus, isUsingOverage } = info;
  const reported = { ...info.unifiedWindows };
  const utilization = status === "rejected" ? 1 : info.utilization;
  if (utilization !== undefined) reported[rateLimitType] = { utilization, resetsAt };

  const windows = Object.entries(reported).flatMap(([type, window]): Windows => {
    const known = WINDOWS[type];
    const reset = window.resetsAt ? window.resetsAt * 1000 : null;
    return known ? [{ ...known, usedFraction: window.utilization, resetsAt: reset }] : [];
  });
  return {
    windows,
    overage: Boolean(isUsingOverage || info.overageInUse || overageStatus?.startsWith("allowed")),
  };
}

export function quotaOfReport(report: UsageReport): QuotaReading {
  const windows = new Map<string, Windows[number]>();
  function add(label: Label, window?: ReportedWindow | null): void {
    if (typeof window?.utilization !== "number") return;
    const resetsAt = window.resets_at ? Date.parse(window.resets_at) : null;
    windows.set(label.name, { ...label, usedFraction: window.utilization / 100, resetsAt });
  }
  for (const [type, label] of Object.entries(WINDOWS)) add(label, report[type as "five_hour"]);
  for (const window of report.model_scoped ?? []) {
    const model = window.display_name.toLowerCase().replaceAll(/[ .]/g, "-");
    add(weeklyFor(model), window);
  }
  const extra = report.extra_usage;
  const overage = extra ? extra.is_enabled && (extra.utilization ?? 0) < 100 : undefined;
  return { windows: [...windows.values()], overage };
}
