import { lstatSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, sep } from "node:path";

/** Whether `path` is `folder` or lies below it. Neither may contain links. */
export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/**
 * Where a write to `path` would land: links are followed, even dangling ones, and the end of the
 * path need not exist. It throws on a loop of links.
 */
export function resolveLinks(cwd: string, path: string): string {
  // Joined by hand, because normalising "link/.." would skip the link.
  const absolute = isAbsolute(path) ? path : cwd + sep + path;
  try {
    return realpathSync.native(absolute);
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    if (!missing || dirname(absolute) === absolute) throw error;
  }
  const parent = resolveLinks(cwd, dirname(absolute));
  const target = join(parent, basename(absolute));
  const isLink = lstatSync(target, { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink ? resolveLinks(parent, readlinkSync(target)) : target;
}

/** A text that changes whenever one of the files is written, created or removed. */
export function fingerprint(files: readonly string[]): string {
  const marks = files.map((file) => {
    try {
      const stats = statSync(file, { throwIfNoEntry: false });
      return stats && `${stats.ino}:${stats.size}:${stats.mtimeMs}`;
    } catch {
      return "unreadable";
    }
  });
  return marks.join();
}
