import { EXIT } from "../exit.ts";
import { warnOfGaps } from "../history/gaps.ts";
import { printPatch } from "../history/print-patch.ts";
import { withHistory } from "../history/with-history.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { stdout } from "../terminal/output.ts";

/** `stitchwork diff` */
export default function diff(flags: CommonFlags, id: string | undefined): Promise<number> {
  return withHistory(flags, id, async (history) => {
    const { bytes, ...found } = await history.diff(id);
    warnOfGaps(found);
    if (flags.json) stdout.json(found);
    else printPatch({ patch: found.patch, bytes });
    return EXIT.ok;
  });
}
