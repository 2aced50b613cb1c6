// OpenCode asks about a shell line only if it finds a command in it, so "> notes.txt" empties the
// file unasked. This plugin puts a harmless command before every line that could redirect.
import { pathToFileURL } from "node:url";

import { agentError, type Host, supportFile } from "@stitchwork/core/adapter";

const PREFIX = "true; ";

/**
 * Before it loads any plugin, OpenCode waits for an npm install of its own, which takes 70 s to fail
 * when there is no network. The plugin removes these again, so that no command inherits them.
 */
export const GUARD_ENV = { NPM_CONFIG_FETCH_RETRIES: "0", NPM_CONFIG_FETCH_TIMEOUT: "10000" };

const PLUGIN = `for (const name of ${JSON.stringify(Object.keys(GUARD_ENV))}) delete process.env[name];

export const RedirectGuard = async () => ({
  async "tool.execute.before"({ tool }, { args }) {
    if (tool === "bash" && args.command.includes(">")) args.command = "${PREFIX}" + args.command;
  },
});
`;

/** The plugin, as OpenCode's config names it. */
export function redirectGuard(host: Host): string {
  return pathToFileURL(supportFile(host, "opencode-plugin.js", PLUGIN)).href;
}

/** Pure mode loads no plugin. Turning it off would also run the plugins that the user left out. */
export function refusePureMode({ env, settings }: Host): void {
  const byFlag = settings.extraArgs?.some((arg) => /^--pure(=|$)/.test(arg));
  if (!byFlag && /^(0|false|)$/.test(env.OPENCODE_PURE ?? "")) return;
  const step = byFlag ? "Take --pure out of agents.opencode.extraArgs." : "Unset OPENCODE_PURE.";
  const message = `In pure mode, OpenCode skips the plugin that makes it ask before a redirection. ${step}`;
  throw agentError({ kind: "unavailable", message });
}

/** The command as the model wrote it. */
export function withoutGuard(command: string): string {
  return command.startsWith(PREFIX) ? command.slice(PREFIX.length) : command;
}
