import type { ChangeReport } from "@stitchwork/core";
import { nameSome } from "@stitchwork/core/base";

import { stderr } from "../terminal/output.ts";

const MAX_NAMED = 20;

/** Says what a diff or an undo leaves out. */
export function warnOfGaps({ skipped, isPartial }: ChangeReport): void {
  if (skipped.length > 0) {
    stderr.warn(
      `This leaves out ${nameSome(skipped, MAX_NAMED)}, which also changed, because no copy was kept.`,
    );
  }
  if (isPartial) stderr.warn("The turn may have changed more files than these.");
}
