// OpenCode drops a project's instructions along with its config, so in an untrusted project they are
// gathered here, by its own rules. It still loads those of a subfolder by itself.
import { existsSync, globSync } from "node:fs";
import { isAbsolute, join } from "node:path";

import { type Host, Instructions, isInside, resolvePath } from "@stitchwork/core/adapter";

import { listedInstructions, searchedFolders } from "./config.ts";

const URL = /^https?:\/\//;

export function projectInstructions(cwd: string, host: Host): Instructions {
  const found = new Instructions(cwd);
  const isSet = (name: string): boolean =>
    /^(1|true)$/i.test(host.env[`OPENCODE_DISABLE_${name}`] ?? "");
  if (isSet("PROJECT_CONFIG")) return found;
  const folders = searchedFolders(cwd).reverse();
  const add = (file: string, folder?: string): void => found.add(file, found.read(file, folder));

  const ofClaude = isSet("CLAUDE_CODE") || isSet("CLAUDE_CODE_PROMPT") ? [] : ["CLAUDE.md"];
  const name = ["AGENTS.md", ...ofClaude, "CONTEXT.md"].find((each) =>
    folders.some((folder) => existsSync(join(folder, each))),
  );
  if (name) for (const folder of folders) add(join(folder, name), folder);

  const { ofUser, ofProject } = listedInstructions(cwd, host);
  const isRelative = (entry: string): boolean =>
    !URL.test(entry) && !isAbsolute(entry) && !entry.startsWith("~/");
  // OpenCode still finds the rest of the user's list.
  for (const entry of [...ofUser.filter(isRelative), ...ofProject]) {
    if (URL.test(entry)) {
      found.leaveOut(entry, "they would have to be fetched");
      continue;
    }
    const patterns = new Set(folders.map((folder) => resolvePath(folder, entry, host.env)));
    for (const pattern of patterns) {
      // A project could otherwise have the whole disk searched.
      if (isInside(found.root, pattern)) for (const file of globSync(pattern).sort()) add(file);
      else if (existsSync(pattern)) found.leaveOut(pattern, "it lies outside the project");
    }
  }
  return found;
}
