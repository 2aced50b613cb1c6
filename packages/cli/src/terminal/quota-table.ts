import type { AgentInfo, QuotaSnapshot, QuotaWindow } from "@stitchwork/core";
import { formatDuration, formatReturn } from "@stitchwork/core/base";
import { forecastText, renewalText } from "@stitchwork/core/transcript";

import { stdout, type Style } from "./output.ts";
import { formatCount, oneLine, plural, table } from "./text.ts";

const BAR_CELLS = 10;
/** In a narrower terminal, a reset goes without its clock time. */
const WIDE_COLUMNS = 100;

/** The quota of the agents that can run, and of those that have been used. */
export function worthShowing(
  snapshots: readonly QuotaSnapshot[],
  agents: readonly AgentInfo[],
): QuotaSnapshot[] {
  const usable = agents.filter(({ available, enabled }) => available && enabled);
  return snapshots.filter(
    ({ agent, usedRequests }) => usedRequests > 0 || usable.some(({ id }) => id === agent),
  );
}

/** A bar for each window of each agent, with its source, its age and its reset. */
export function quotaTable(snapshots: readonly QuotaSnapshot[], windowMinutes: number): string {
  const now = Date.now();
  const rows = snapshots.flatMap((snapshot) => {
    const lines = snapshot.windows.flatMap((window) => {
      const forecast = forecastText(window, now);
      return [
        windowRow(window, snapshot, now),
        ...(forecast
          ? [["", stdout.paint(window.forecast?.runsOutAt ? "yellow" : "dim", forecast)]]
          : []),
      ];
    });
    if (lines.length === 0) {
      lines.push([stdout.paint("dim", "unknown: no window is reported or configured")]);
    }
    for (const note of notes(snapshot, windowMinutes, now)) lines.push([note]);
    return lines.map((cells, index) => [
      index ? "" : stdout.paint("bold", snapshot.agent),
      ...cells,
    ]);
  });
  return table(rows, [3]);
}

/** What is left of an agent's fullest window. */
export function formatHeadroom(headroom: number | null): string {
  if (headroom === null) return stdout.paint("dim", "unknown");
  return stdout.paint(colourOf(headroom), `${percentLeft(headroom)}% left`);
}

/** Rounding must never show room that is not there, or hide the last of it. */
export function percentLeft(headroom: number): number {
  return headroom > 0 ? Math.max(1, Math.floor(headroom * 100 + 1e-9)) : 0;
}

/** Why an agent is held, and for how long. */
export function formatHold({ hold }: QuotaSnapshot, now: number): string | undefined {
  if (!hold) return undefined;
  const cause = hold.kind.replace("_", " ") + (hold.model ? ` for ${oneLine(hold.model)}` : "");
  return stdout.paint("yellow", `on hold (${cause}), back ${formatReturn(hold.until, now)}`);
}

function windowRow(window: QuotaWindow, snapshot: QuotaSnapshot, now: number): string[] {
  const left = Math.min(1, Math.max(0, 1 - window.usedFraction));
  const full = Math.ceil(left * BAR_CELLS - 1e-9);
  const bar =
    stdout.paint(colourOf(left), "█".repeat(full)) +
    stdout.paint("dim", "░".repeat(BAR_CELLS - full));
  const source =
    window.source === "vendor"
      ? `vendor, ${formatDuration(now - window.observedAt)} ago`
      : `config, ${configuredUse(window, snapshot)}`;
  const reset =
    window.resetsAt === null ? "" : renewalText(window, formatReset(window.resetsAt, now));
  return [oneLine(window.name), bar, formatHeadroom(left), stdout.paint("dim", source), reset];
}

function formatReset(time: number, now: number): string {
  const isWide = stdout.columns >= WIDE_COLUMNS;
  return isWide ? formatReturn(time, now) : `in ${formatDuration(time - now)}`;
}

function configuredUse({ name }: QuotaWindow, snapshot: QuotaSnapshot): string {
  const [used, limit] =
    name === "tokens"
      ? [snapshot.usedTokens, snapshot.tokenLimit]
      : [snapshot.usedRequests, snapshot.requestLimit];
  return `${shortCount(used)}/${shortCount(limit ?? 0)}`;
}

function shortCount(count: number): string {
  if (count >= 1e6) return `${Math.floor(count / 1e5) / 10}M`;
  return count >= 1e4 ? `${Math.floor(count / 1e3)}k` : String(count);
}

function notes(snapshot: QuotaSnapshot, windowMinutes: number, now: number): string[] {
  const { usedTokens, usedRequests, outsideTokens, overage } = snapshot;
  const outside = outsideTokens > 0 ? ` (${formatCount(outsideTokens)} outside Stitchwork)` : "";
  const use = `${plural(usedRequests, "request")} and ${plural(usedTokens, "token")}${outside}`;
  const period = formatDuration(windowMinutes * 60_000);
  return [
    formatHold(snapshot, now),
    overage && stdout.paint("yellow", "past its plan: more use is billed per token"),
    usedTokens + usedRequests > 0 && stdout.paint("dim", `${use} in the last ${period}`),
  ].filter((note) => typeof note === "string");
}

function colourOf(left: number): Style {
  if (left < 0.1) return "red";
  return left < 0.3 ? "yellow" : "green";
}
