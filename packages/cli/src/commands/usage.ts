import type { UsageReport, UsageTotals } from "@stitchwork/core";
import { formatTime, StitchworkError } from "@stitchwork/core/base";

import { EXIT } from "../exit.ts";
import { type CommonFlags, configFor, withGateway } from "../open-gateway.ts";
import { stdout } from "../terminal/output.ts";
import { formatCount, oneLine, plural, table } from "../terminal/text.ts";

const BAR_CELLS = 20;
const KEPT_SECONDS = 35 * 86_400;
const KINDS = [
  ["prepaidTokens", "█", "green"],
  ["billedTokens", "▓", "yellow"],
  ["outsideTokens", "░", "dim"],
] as const;

/** `stitchwork usage` */
export default function usage(
  flags: CommonFlags & Pick<UsageReport, "by"> & { since?: number | false },
): Promise<number> {
  const { by, since: seconds = 7 * 86_400 } = flags;
  if (seconds === false || seconds > KEPT_SECONDS) {
    throw new StitchworkError(
      "INVALID_ARGUMENT",
      "The ledger keeps 35 days. Give --since 35d or less.",
    );
  }
  return withGateway(configFor(flags), async (gateway) => {
    const report = await gateway.usage({ by, since: Date.now() - seconds * 1000 });
    if (flags.json) stdout.json(report);
    else stdout.line(describe(report));
    return EXIT.ok;
  });
}

function describe({ since, by, rows, total }: UsageReport): string {
  const start = formatTime(since, Date.now());
  if (rows.length === 0) return `Nothing has been used since ${start}.`;
  const most = Math.max(1, ...rows.map((row) => KINDS.reduce((sum, [name]) => sum + row[name], 0)));
  const counts = (row: UsageTotals): string[] => KINDS.map(([name]) => formatCount(row[name]));
  const bar = (row: UsageTotals): string =>
    KINDS.map(([name, cell, style]) =>
      stdout.paint(style, cell.repeat(Math.ceil((BAR_CELLS * row[name]) / most))),
    ).join("");
  const header = [by.toUpperCase(), "█ PREPAID", "▓ BILLED", "░ OUTSIDE"].map((cell) =>
    stdout.paint("dim", cell),
  );
  return [
    table(
      [
        header,
        ...rows.map((row) => [oneLine(row.key), ...counts(row), bar(row)]),
        ["total", ...counts(total)],
      ],
      [1, 2, 3],
    ),
    `Tokens since ${start}, with ${plural(total.requests, "request")} through Stitchwork. A failover saved ${plural(total.savedByFailover, "run")}.`,
  ].join("\n");
}
