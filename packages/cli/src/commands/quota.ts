import type { Gateway } from "@stitchwork/core";

import { EXIT } from "../exit.ts";
import { type CommonFlags, configFor, withGateway } from "../open-gateway.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { quotaTable, worthShowing } from "../terminal/quota-table.ts";

/** `stitchwork quota` */
export default function quota(flags: CommonFlags & { refresh: boolean }): Promise<number> {
  return withGateway(configFor(flags), async (gateway) => {
    const { windowMinutes } = gateway.settings;
    const isWatched = flags.refresh && stdout.isLive && !flags.json;
    const erase = isWatched ? await previewKnown(gateway) : undefined;
    const snapshots = await gateway.quota({ refresh: flags.refresh }).finally(erase);
    for (const warning of gateway.ledger.warnings) stderr.warn(warning);
    if (flags.json) {
      stdout.json({ windowMinutes, agents: snapshots });
      return EXIT.ok;
    }

    const shown = worthShowing(snapshots, await gateway.agents());
    if (shown.length > 0) stdout.line(quotaTable(shown, windowMinutes));
    else {
      stdout.line("No agent is installed and enabled. `stitchwork doctor` shows how to add one.");
    }
    return EXIT.ok;
  });
}

/** A fresh reading may have to start the CLIs, so a person first sees what the ledger knows. */
async function previewKnown(gateway: Gateway): Promise<() => void> {
  const agents = await gateway.agents();
  const known = worthShowing(
    agents.map((agent) => agent.quota),
    agents,
  );
  const table = quotaTable(known, gateway.settings.windowMinutes);
  return stdout.preview(
    `${table.trimEnd()}\n${stdout.paint("dim", "Checking for newer figures…")}`,
  );
}
