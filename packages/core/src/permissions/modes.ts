// What the modes say about one file.
import { basename, relative, resolve, sep } from "node:path";

import { isInside, resolveLinks } from "../base/paths.ts";
import type { PermissionMode } from "../model/permissions.ts";

/** `.env` and its kin, but not the samples that show their form, nor code that is named after them. */
const SECRET_FILE = /^(\.env([.-].+)?|.+\.env|\.envrc|\.netrc|\.git-credentials|\.pgpass)$/i;
const NO_SECRET =
  /(^|[.-])(example|sample|template|dist|defaults|schema)(\.|$)|\.([cm]?[jt]sx?|md|py)$/i;
const SECRET_FOLDER = /[/\\]\.(ssh|gnupg|aws)([/\\]|$)/i;

/** A later shell, or a later `git status`, runs what these hold. */
export const STARTUP_FILES = [
  ".bashrc",
  ".bash_profile",
  ".bash_login",
  ".bash_logout",
  ".bash_aliases",
  ".profile",
  ".envrc",
  ".zshrc",
  ".zshenv",
  ".zprofile",
  ".zlogin",
  ".zlogout",
  ".config/fish",
  ".gitconfig",
  ".config/git",
  ".husky",
  ".ripgreprc",
];

/** What `approve-edits` never covers, because changing it would widen what agents may do. */
export interface Protection {
  /** Files and folders, such as `a` or `a/b`, in lower case, anywhere below a working folder. */
  readonly names: ReadonlySet<string>;
  readonly paths: readonly string[];
}

export function isSecret(path: string): boolean {
  const name = basename(path);
  return (SECRET_FILE.test(name) && !NO_SECRET.test(name)) || SECRET_FOLDER.test(path);
}

/**
 * Every place that a path may lead to, or undefined if there is no telling. Agents differ on whether
 * `~` is home, and on whether `..` goes before or after a link.
 */
export function destinationsOf(path: string): string[] | undefined {
  try {
    return path.startsWith("~")
      ? undefined
      : [...new Set([path, resolve(path)].map((each) => resolveLinks("/", each)))];
  } catch {
    return undefined;
  }
}

export function liesIn(folders: readonly string[], path: string): boolean {
  return folders.some((folder) => isInside(folder, path));
}

/** The strictest mode that approves changing a file, for an agent that works in these folders. */
export function modeToChange(
  path: string,
  folders: readonly string[],
  guard: Protection,
): PermissionMode {
  const destinations = destinationsOf(path);
  if (!destinations?.every((each) => liesIn(folders, each))) return "approve-all";
  // A vendor follows a link named like its config, wherever that leads.
  const isOrdinary = [...destinations, resolve(path)].every(
    (each) => !isProtected(each, folders, guard),
  );
  return isOrdinary ? "approve-edits" : "approve-all";
}

function isProtected(
  path: string,
  folders: readonly string[],
  { names, paths }: Protection,
): boolean {
  const folded = path.toLowerCase();
  const folder = folders.find((each) => isInside(each, path)) ?? "/";
  const below = relative(folder, path).toLowerCase().split(sep);
  const way = `/${below.join("/")}/`;
  return (
    path === folder ||
    folded.split(sep).includes(".git") ||
    names
      .values()
      .some((name) => way.includes(`/${name}/`) || name.startsWith(`${below.at(-1)}/`)) ||
    paths
      .map((guarded) => guarded.toLowerCase())
      .some((guarded) => isInside(guarded, folded) || isInside(folded, guarded))
  );
}
