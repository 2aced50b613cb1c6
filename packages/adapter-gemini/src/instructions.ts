// Gemini drops a project's instructions along with its settings, so in an untrusted project they are
// gathered here, by its own rules.
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

import {
  foldersDownTo,
  type Host,
  Instructions,
  isInside,
  projectFolders,
} from "@stitchwork/core/adapter";

import { readContext, userFile } from "./settings.ts";

const MAX_IMPORT_DEPTH = 5;
/** Code is matched first, so that an `@path` inside it is passed over. */
const CODE_OR_IMPORT = /(`{1,20}).*?\1|(?<=^|\s)@([./a-z]\S*)/gis;

export function projectInstructions(cwd: string, host: Host): Instructions {
  const found = new Instructions(cwd);
  const { names, boundaries } = readContext(host, cwd);
  const folders = projectFolders(cwd, boundaries).filter((folder) => folder !== userFile(host));
  const [top = cwd] = folders;

  function expand(file: string, depth: number): string | undefined {
    const text = found.read(file, top);
    if (depth === MAX_IMPORT_DEPTH) return text;
    return text?.replaceAll(CODE_OR_IMPORT, (written, _ticks, path: string | undefined) => {
      return (path && expand(resolve(dirname(file), path), depth + 1)) ?? written;
    });
  }

  for (const file of folders.flatMap((folder) => names.map((name) => join(folder, name)))) {
    found.add(file, expand(file, 0));
  }
  return found;
}

/** A warning for each subfolder's file that Gemini would load, in a trusted project, on using these paths. */
export function missedInstructions(paths: readonly string[], cwd: string, host: Host): string[] {
  const missed = new Instructions(cwd);
  const { names } = readContext(host, cwd);
  const files = paths
    .flatMap((path) => foldersDownTo(resolve(cwd, path)))
    .filter((folder) => folder !== cwd && isInside(cwd, folder))
    .flatMap((folder) => names.map((name) => join(folder, name)));
  for (const file of files.filter(existsSync)) {
    missed.leaveOut(file, "Gemini CLI loads a subfolder's instructions only in a trusted project");
  }
  return missed.warnings;
}
