import { resolve } from "node:path";

import { readConfig } from "@stitchwork/config";
import type { QuotaSnapshot } from "@stitchwork/core";
import { formatTime } from "@stitchwork/core/base";

import { type CommonFlags, withGateway } from "../open-gateway.ts";
import { percentLeft } from "./quota-table.ts";
import "../quick-start.ts";

/** A rolling window moves by itself, and another machine's entry changes no file here. */
const GOOD_FOR_MS = { file: 60_000, server: 5000 };

/** Every plan's headroom in one line, and how long that holds. */
export interface StatusLine {
  readonly text: string;
  readonly until: number;
  /** The files that it was read from. */
  readonly sources: string[];
}

/** It starts no agent, and gives no notices: they would land in the user's prompt. */
export async function readStatusLine({ config: configFile }: CommonFlags): Promise<StatusLine> {
  const config = readConfig({ configFile: configFile && resolve(configFile) });
  const { ledgerUrl, ledgerPath = "", agents } = config.values;
  const all = await withGateway(config, (gateway) => gateway.quota({ refresh: false }));
  const snapshots = all.filter(({ agent }) => agents?.[agent]?.enabled !== false);
  const now = Date.now();
  const changes = snapshots.flatMap(({ windows, hold }) => [
    hold?.until,
    ...windows.map(({ resetsAt }) => resetsAt),
  ]);
  return {
    text: snapshots.flatMap((snapshot) => entryOf(snapshot, now)).join(" · ") || "no quota known",
    until: Math.min(
      now + GOOD_FOR_MS[ledgerUrl ? "server" : "file"],
      ...changes.map((time) => time ?? Infinity),
    ),
    sources: ledgerUrl ? [] : [ledgerPath, `${ledgerPath}-wal`],
  };
}

function entryOf(
  { agent, headroom, hold, exhausted, overage, resetsAt }: QuotaSnapshot,
  now: number,
): string[] {
  const back = hold?.until ?? (exhausted ? resetsAt : null);
  if (back !== null) return [`${agent} out until ${formatTime(back, now)}`];
  if (overage) return [`${agent} billed per token`];
  return headroom === null ? [] : [`${agent} ${percentLeft(headroom)}%`];
}
