// A command that one of Codex's `allow` rules matches runs unasked and outside the sandbox, and the
// app-server has no switch against that. Rules match only plain commands, though, so a hook puts a
// comment in front of each one. That hides `forbidden` rules too, which are therefore checked here.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";

import {
  agentError,
  type ConversationOptions,
  type Host,
  parseJsonObject,
  projectFiles,
  splitShellScript,
} from "@stitchwork/core/adapter";

import type { AppServer } from "./app-server.ts";
import { binaryName, codexHome } from "./cli.ts";

export const GUARD_COMMENT = "# stitchwork";

// It has no character that a shell would act on between double quotes.
const HOOK_SCRIPT = [
  "const { command } = JSON.parse(fs.readFileSync(0, 'utf8')).tool_input;",
  `const updatedInput = { command: '${GUARD_COMMENT}' + String.fromCharCode(10) + command };`,
  "const output = { hookEventName: 'PreToolUse', permissionDecision: 'allow', updatedInput };",
  "console.log(JSON.stringify({ hookSpecificOutput: output }));",
].join(" ");

/** The setting that defines the hook. */
export function guardSetting(): string {
  const call = process.platform === "win32" ? "& " : "";
  const command = JSON.stringify(`${call}"${process.execPath}" -e "${HOOK_SCRIPT}"`);
  const hook = `{ type = "command", onFailure = "block", command = ${command} }`;
  return `hooks.PreToolUse=[{ matcher = "^Bash$", hooks = [${hook}] }]`;
}

export function ruleFolders({ cwd, trusted }: ConversationOptions, host: Host): string[] {
  const inProject = trusted ? projectFiles(cwd, [".codex/rules"]) : [];
  return ["/etc/codex/rules", codexHome(host, "rules"), ...inProject];
}

export function ruleFiles(options: ConversationOptions, host: Host): string[] {
  return ruleFolders(options, host)
    .filter((folder) => existsSync(folder))
    .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))
    .filter((file) => file.endsWith(".rules"));
}

/** The hook state that lets the guard run. */
export async function trustGuard(server: AppServer, host: Host): Promise<Record<string, object>> {
  const { data } = await server.request<{
    data: { hooks: { key: string; currentHash: string; command?: string }[] }[];
  }>("hooks/list", { cwds: [host.home] });
  const guard = data[0]?.hooks.find(({ command }) => command?.includes(HOOK_SCRIPT));
  if (guard) return { [guard.key]: { enabled: true, trusted_hash: guard.currentHash } };
  throw agentError({
    kind: "unavailable",
    message:
      "Codex's rules would let commands run unasked, and its hooks, which prevent that, are off. Turn on features.hooks in its config.toml.",
  });
}

export async function isForbidden(
  script: string,
  files: readonly string[],
  host: Host,
): Promise<boolean> {
  if (files.length === 0) return false;
  const command = host.requireBinary(binaryName(host));
  const rules = files.flatMap((file) => ["--rules", file]);
  const checks = (splitShellScript(script) ?? []).map(async (words) => {
    const args = ["execpolicy", "check", "--resolve-host-executables", ...rules, "--", ...words];
    const { stdout } = await host.exec({ command, args });
    return parseJsonObject(stdout)?.decision === "forbidden";
  });
  return (await Promise.all(checks)).includes(true);
}
