import type { RunResult } from "@stitchwork/core";
import { formatDuration } from "@stitchwork/core/base";
import { isBilled, traitsOf } from "@stitchwork/core/transcript";

import type { Output } from "../terminal/output.ts";
import { clean, oneLine, plural } from "../terminal/text.ts";

const MAX_FILES_NAMED = 3;

/** "0.4s", "12.0s", "3m 20s". */
export function formatElapsed(ms: number): string {
  return ms < 60_000 ? `${(ms / 1000).toFixed(1)}s` : formatDuration(ms);
}

/** Prints a run's warnings and what nobody could approve, then one line on how it ended. */
export function reportResult(result: RunResult, output: Output, { isKept = true } = {}): void {
  const unasked = result.denied.filter(({ by }) => by === "unattended" || by === "expired");
  const denials = unasked.map(({ message }) => message);
  for (const warning of new Set([...result.warnings, ...denials])) output.warn(warning);
  // A terminal has already shown the end of the check's output.
  const [, ...printed] =
    result.failure?.kind === "verify_failed" && !output.isLive
      ? result.failure.message.split("\n")
      : [];
  for (const line of printed) output.line(`  ${clean(line)}`);
  output.line(summarize(result, output, { isKept }));
}

/** How a run ended, in one line. Only a run that lacked and lost nothing gets a tick. */
export function summarize(result: RunResult, output: Output, { isKept = true } = {}): string {
  const { failure, usage, fallbacks, changedFiles, denied, billing } = result;
  const [reason = ""] = (
    failure?.kind === "verify_failed" ? failure.message.split("\n", 1) : [failure?.message ?? ""]
  ).map(oneLine);
  if (result.refused) return `${output.paint("red", "Refused:")} ${reason}`;

  const left = fallbacks.map(({ agent, failure }) => `${agent} (${traitsOf(failure.kind).label})`);
  const files =
    changedFiles.length > MAX_FILES_NAMED
      ? plural(changedFiles.length, "file")
      : oneLine(changedFiles.join(", "));
  const facts = [
    result.agent && result.agent + (result.routedBy === "auto" ? " (auto)" : ""),
    left.length > 0 && `after ${left.join(", ")}`,
    (usage.estimated ? "~" : "") + plural(usage.totalTokens, "token"),
    isBilled(billing) && "billed per token",
    formatElapsed(result.durationMs),
    files && `changed ${result.changesPartial ? "at least " : ""}${files}`,
    result.verified && "verified",
    denied.length > 0 && `${denied.length} denied`,
  ];
  const details = output.paint("dim", facts.filter(Boolean).join(" · "));
  if (!failure && (denied.length > 0 || !isKept)) {
    return `${output.paint("yellow", "!")} ${details}`;
  }
  if (!failure) return `${output.paint("green", "✓")} ${details}`;
  if (failure.kind === "cancelled") return `${output.paint("yellow", "Cancelled.")} ${details}`;
  return `${output.paint("red", `Failed (${failure.kind}):`)} ${reason} · ${details}`;
}
