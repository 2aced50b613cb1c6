import { realpathSync, statSync } from "node:fs";
import { sep } from "node:path";
import { fileURLToPath } from "node:url";

import { StitchworkError } from "@stitchwork/core/base";

/** The real folders that a client's answer to `roots/list` names. */
export function foldersOf(answer: Record<string, unknown> | undefined): string[] {
  const roots = Array.isArray(answer?.roots) ? (answer.roots as { uri: string }[]) : [];
  if (roots.length === 0) {
    throw invalid("The client has no workspace roots. Open a folder in it, and try again.");
  }
  return [...new Set(roots.map((root) => realFolder(root?.uri, fileURLToPath)))].sort();
}

/** A folder with its links resolved. */
export function realFolder(name: string, toPath: (name: string) => string = String): string {
  try {
    const path = realpathSync.native(toPath(name));
    if (statSync(path).isDirectory()) return path;
  } catch {
    // Missing, unreadable or not on this machine: the next step is the same.
  }
  throw invalid(`The workspace root ${name} is no folder on this machine. Choose one that is.`);
}

/** The folder whose config applies: the one that the server started in, if the roots hold it. */
export function configFolder(start: string, roots: readonly string[]): string {
  return roots.some((root) => (start + sep).startsWith(root + sep)) ? start : (roots[0] ?? start);
}

export function invalid(message: string): StitchworkError {
  return new StitchworkError("WORKSPACE_ROOT_INVALID", message);
}
