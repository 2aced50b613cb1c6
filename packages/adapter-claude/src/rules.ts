import { join } from "node:path";

import {
  type Host,
  parseJsonObject,
  projectFolders,
  readProjectFile,
  type VendorRule,
} from "@stitchwork/core/adapter";

import { configPath, readJson, type Settings } from "./cli.ts";

const MANAGED =
  process.platform === "darwin" ? "/Library/Application Support/ClaudeCode" : "/etc/claude-code";

/** The deny and ask rules of an administrator's, the user's and the project's settings. */
export function rules(host: Host, cwd: string): VendorRule[] {
  const own = [join(MANAGED, "managed-settings.json"), configPath(host, "settings.json")];
  const ofProject = projectFolders(cwd).flatMap((folder) =>
    ["settings.json", "settings.local.json"].flatMap((name) => {
      const file = join(folder, ".claude", name);
      return rulesIn(parseJsonObject(readProjectFile(cwd, file) ?? "") ?? {}, { file, folder });
    }),
  );
  return [...own.flatMap((file) => rulesIn(readJson(file), { file })), ...ofProject];
}

function rulesIn(
  { permissions, sandbox }: Settings,
  place: Pick<VendorRule, "file" | "folder">,
): VendorRule[] {
  const texts = (list: unknown): string[] =>
    Array.isArray(list) ? list.filter((each) => typeof each === "string") : [];
  const denied = [
    ...texts(permissions?.deny),
    ...texts(sandbox?.filesystem?.denyRead).map((path) => `Read(${path})`),
    ...texts(sandbox?.filesystem?.denyWrite).map((path) => `Edit(${path})`),
  ];
  return [
    ...denied.map((rule): VendorRule => ({ rule, effect: "deny", ...place })),
    ...texts(permissions?.ask).map((rule): VendorRule => ({ rule, effect: "ask", ...place })),
  ];
}
