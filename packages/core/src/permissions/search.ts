// Whether a search through a folder would show something of a file that is not to be read.
import { readFileSync, statSync } from "node:fs";
import { dirname } from "node:path";

import picomatch from "picomatch";

import type { Environment } from "../base/home.ts";
import { projectFolders } from "../base/project.ts";
import type { ContentSearch } from "../model/action.ts";
import { Git } from "../workspace/git.ts";
import { destinationsOf, liesIn } from "./modes.ts";

const MAX_FILE_BYTES = 1024 * 1024;

/** The first of the hidden files that the search may show. */
export async function firstExposed(
  folder: string,
  search: ContentSearch,
  hidden: readonly string[],
  env: Environment,
): Promise<string | undefined> {
  const { globs = [], readsIgnored } = search;
  const isNamed = picomatch(
    globs.filter((glob) => /^[^!]/.test(glob)).map((glob) => `/**/${glob}`),
    { dot: true, nocase: true },
  );
  for (const file of hidden.filter((path) => liesIn(destinationsOf(folder) ?? [], path))) {
    if (!mayMatch(search.pattern, file)) continue;
    if (readsIgnored || isNamed(file) || !(await isIgnored(file, env))) return file;
  }
  return undefined;
}

/** Dialects differ, so only the plain word with which each alternative starts is looked for. */
function mayMatch(pattern: string, file: string): boolean {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) return false;
  if (!stats.isFile() || stats.size > MAX_FILE_BYTES) return true;
  const text = readFileSync(file, "utf8").toLowerCase();
  return pattern.split(/\\?\||\n/).some((alternative) => {
    const [, word = ""] = /^(?:\^|\\b)?(\w*)(?![?*{]|\\[?{])/.exec(alternative) ?? [];
    return text.includes(word.toLowerCase());
  });
}

async function isIgnored(file: string, env: Environment): Promise<boolean> {
  try {
    await new Git(projectFolders(dirname(file))[0] ?? "", env).text([
      "check-ignore",
      "-q",
      "--",
      file,
    ]);
    return true;
  } catch {
    return false;
  }
}
