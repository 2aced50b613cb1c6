// Codex drops a project's instructions along with its config, so in an untrusted project they are
// gathered here, by its own rules and the user's settings.
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";

import { Instructions, projectFolders } from "@stitchwork/core/adapter";

import type { Config } from "./protocol.ts";

export const INSTRUCTION_FILES = ["AGENTS.override.md", "AGENTS.md"];
const DEFAULT_MAX_BYTES = 32 * 1024;

/** For each folder of the project, the files that Codex looks for. It takes the first that is there. */
export function instructionPlaces(
  cwd: string,
  config: Config,
): { folder: string; files: string[] }[] {
  const names = [...INSTRUCTION_FILES, ...(config.project_doc_fallback_filenames ?? [])];
  return projectFolders(cwd, config.project_root_markers ?? undefined).map((folder) => ({
    folder,
    files: names.map((name) => join(folder, name)),
  }));
}

export function projectInstructions(cwd: string, config: Config): Instructions {
  const found = new Instructions(cwd);
  let bytesLeft = config.project_doc_max_bytes ?? DEFAULT_MAX_BYTES;
  for (const { folder, files } of instructionPlaces(cwd, config)) {
    const file = files.find(isFile);
    if (file === undefined) continue;
    const bytes = Buffer.from(found.read(file, folder) ?? "").subarray(0, bytesLeft);
    bytesLeft -= bytes.length;
    found.add(file, bytes.toString());
  }
  return found;
}

function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}
