import { EXIT } from "../exit.ts";
import { type CommonFlags, configFor, withGateway } from "../open-gateway.ts";
import { stdout } from "../terminal/output.ts";

/** `stitchwork quota clear [agent]` */
export default function quotaClear(flags: CommonFlags, agent?: string): Promise<number> {
  return withGateway(configFor(flags), async (gateway) => {
    await gateway.clearHolds(agent);
    if (flags.json) stdout.json({ cleared: agent ?? "all" });
    else stdout.line(`Cleared the holds on ${agent ?? "every agent"}. What was used still counts.`);
    return EXIT.ok;
  });
}
