import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { type Host, parseJsonObject, versionCheck } from "@stitchwork/core/adapter";

export const VERSION = versionCheck({
  name: "Claude Code",
  minimum: "2.1.287",
  command: binaryName,
});

/** Bare mode ignores the login, and skips the hook that enforces permissions. */
export const NOT_BARE = { CLAUDE_CODE_SIMPLE: "" };

export function binaryName(host: Host): string {
  return host.env.CLAUDE_CODE_EXECUTABLE || "claude";
}

export function configPath(host: Host, name: string): string {
  return join(host.env.CLAUDE_CONFIG_DIR || join(host.home, ".claude"), name);
}

/** What the adapter needs from a `settings.json`. */
export interface Settings {
  readonly env?: Readonly<Record<string, string>>;
  readonly permissions?: Partial<Record<"deny" | "ask", unknown>>;
  readonly sandbox?: { readonly filesystem?: Partial<Record<"denyRead" | "denyWrite", unknown>> };
  readonly claudeMdExcludes?: readonly string[];
  readonly pluginConfigs?: Readonly<Record<string, { options?: { instructionFiles?: string } }>>;
}

/** What the adapter needs from `.claude.json`, which Claude Code rewrites at every start. */
export interface State {
  readonly oauthAccount?: Partial<
    Record<"accountUuid" | "organizationUuid" | "emailAddress", string>
  >;
  readonly mcpServers?: object;
  readonly projects?: Readonly<Record<string, { readonly mcpServers?: object }>>;
}

export function readUserSettings(host: Host): Settings {
  return readJson(configPath(host, "settings.json"));
}

export function readState(host: Host): State {
  return readJson(join(host.env.CLAUDE_CONFIG_DIR || host.home, ".claude.json"));
}

/** A broken file is for Claude Code to complain about. */
export function readJson(file: string): object {
  return (existsSync(file) && parseJsonObject(new TextDecoder().decode(readFileSync(file)))) || {};
}

/** The files that decide how Claude Code is billed. */
export function accountFiles(host: Host): string[] {
  return [configPath(host, ".credentials.json"), configPath(host, "settings.json")];
}
