import type { Effort } from "../model/input.ts";

/** The vendors' words for effort, least first. */
const LADDER = ["minimal", "low", "medium", "high", "xhigh", "max"];

/** Of the levels that a model offers, the most that is not above the effort, or else its least. */
export function nearestEffort(effort: Effort, offered: readonly string[]): string | undefined {
  const known = LADDER.filter((level) => offered.includes(level));
  return known.findLast((level) => LADDER.indexOf(level) <= LADDER.indexOf(effort)) ?? known[0];
}
