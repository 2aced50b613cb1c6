import type { FailureKind } from "@stitchwork/core";
import { traitsOf } from "@stitchwork/core/transcript";

export { formatDuration, formatTime } from "@stitchwork/core/transcript";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** "950", "12.4K", "3.1M". */
export function formatCount(count: number): string {
  return compact.format(count);
}

/** "1 request", "12.4K tokens". */
export function counted(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** With a `~` before a count that was estimated from characters. */
export function formatTokens(tokens: number, estimated: boolean): string {
  return (estimated ? "~" : "") + tokens.toLocaleString("en");
}

/** A kind of failure, in a word or three. */
export function describeFailure(kind: FailureKind): string {
  return traitsOf(kind).label;
}
