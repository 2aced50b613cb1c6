import { inCopy } from "../base/folder-copy.ts";
import { isInside, resolveLinks } from "../base/paths.ts";
import { type Protection, STARTUP_FILES } from "../permissions/modes.ts";
import type { CallerOptions } from "./options.ts";

/** The start of a config file's path that is the vendor's alone. Most of `.github` is not. */
const VENDORS_PART = /^(\.github\/)?[^/]+/;

/** The names and paths that `approve-edits` never covers for a caller. */
export function protectionOf(options: CallerOptions): Protection {
  const vendorConfig = options.adapters.flatMap(({ projectConfig = [] }) => projectConfig);
  const names = vendorConfig.map((path) => VENDORS_PART.exec(path.toLowerCase())?.[0] ?? "");
  return {
    names: new Set([".stitchwork", "stitchwork.config.json", ...STARTUP_FILES, ...names]),
    paths: protectedPathsOf(options),
  };
}

/** A copy may lie in a protected folder, such as Stitchwork's own. It has the protection of its original instead. */
function protectedPathsOf({ protectedPaths = [], copy }: CallerOptions): string[] {
  return protectedPaths
    .map((path) => resolveLinks(process.cwd(), path))
    .flatMap((path) => [...(copy && isInside(path, copy.at) ? [] : [path]), ...inCopy(copy, path)]);
}
