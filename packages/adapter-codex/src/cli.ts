import { join } from "node:path";

import { type Host, versionCheck } from "@stitchwork/core/adapter";

export const MINIMUM_VERSION = "0.160.0";
export const VERSION = versionCheck({
  name: "Codex",
  minimum: MINIMUM_VERSION,
  command: binaryName,
});

export function binaryName(host: Host): string {
  return host.env.CODEX_PATH || "codex";
}

export function codexHome(host: Host, ...path: string[]): string {
  return join(host.env.CODEX_HOME || join(host.home, ".codex"), ...path);
}

/** The files whose change calls for a new process. */
export function accountFiles(host: Host): string[] {
  return [codexHome(host, "auth.json"), codexHome(host, "config.toml")];
}
