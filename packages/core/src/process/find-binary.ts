import { accessSync, constants, statSync } from "node:fs";
import { basename, delimiter, isAbsolute, join, resolve } from "node:path";

import type { Environment } from "../base/home.ts";

/** Resolves a path, or finds a name on PATH. */
export function findBinary(name: string, env: Environment): string | undefined {
  // A relative PATH entry would run a program from whatever repository is open.
  const folders = (env.PATH ?? env.Path ?? "").split(delimiter).filter(isAbsolute);
  const places = basename(name) === name ? folders.map((at) => join(at, name)) : [resolve(name)];
  const endings =
    process.platform === "win32" ? [...(env.PATHEXT ?? ".EXE;.CMD").split(";"), ""] : [""];
  return places.flatMap((place) => endings.map((ending) => place + ending)).find(isExecutable);
}

function isExecutable(file: string): boolean {
  try {
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return false;
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
