import { EXIT } from "../exit.ts";
import { withHistory } from "../history/with-history.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { stderr, stdout } from "../terminal/output.ts";

/** `stitchwork history delete` */
export default function remove(flags: CommonFlags, id: string): Promise<number> {
  return withHistory(flags, id, async (history) => {
    const deleted = await history.delete(id);
    for (const warning of deleted.warnings) stderr.warn(warning);
    if (flags.json) stdout.json(deleted);
    else stdout.line(`Deleted ${deleted.id}.`);
    return EXIT.ok;
  });
}
