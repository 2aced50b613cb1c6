import { relative } from "node:path";

import { isInside } from "../base/paths.ts";
import type { ChangeSet, Difference } from "../model/change-set.ts";
import type { FileChange } from "../model/result.ts";

/** The files' changes as a result lists them. */
export function changesOf({ cwd, files }: Pick<ChangeSet, "cwd" | "files">): FileChange[] {
  return files
    .map((file) => ({
      path: isInside(cwd, file.path) ? relative(cwd, file.path) : file.path,
      kind: kindOf(file),
    }))
    .sort((a, b) => (a.path < b.path ? -1 : 1));
}

function kindOf({ before, after }: Difference): FileChange["kind"] {
  if (!before) return "added";
  return after ? "modified" : "deleted";
}
