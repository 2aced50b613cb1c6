import { setTimeout as sleep } from "node:timers/promises";

import type { Gateway } from "@stitchwork/core";
import { messageOf } from "@stitchwork/core/base";

import { type CommonFlags, configFor, withGateway } from "../open-gateway.ts";
import { worthShowing } from "../terminal/quota-table.ts";
import type { Quota } from "./render-quota.ts";

const REFRESH_MS = 3000;

/**
 * Reports what the ledger knows until `signal` aborts, and starts no agent. A config or a ledger
 * that cannot be read is reported as text. The first report comes after this has returned.
 */
export async function watchQuota(
  flags: CommonFlags,
  signal: AbortSignal,
  report: (quota: Quota | string) => void,
): Promise<void> {
  const watch = async (gateway: Gateway): Promise<void> => {
    while (!signal.aborted) {
      report(await readQuota(gateway).catch(explain));
      await sleep(REFRESH_MS, undefined, { signal }).catch(() => {});
    }
  };
  const open = async (): Promise<void> => withGateway(configFor(flags), watch);
  await open().catch((error: unknown) => report(explain(error)));
}

async function readQuota(gateway: Gateway): Promise<Quota> {
  const snapshots = worthShowing(await gateway.quota({ refresh: false }), await gateway.agents());
  return { snapshots, windowMinutes: gateway.settings.windowMinutes };
}

function explain(error: unknown): string {
  return `No quota to show. ${messageOf(error)}`;
}
