// OpenCode asks about a shell line only if it finds a command in it, so "> notes.txt" empties the
// file unasked. This plugin puts a harmless command before such lines, and names each one's ticket.
import { pathToFileURL } from "node:url";

import {
  agentError,
  type Host,
  shellQuote,
  supportFile,
  ticketScript,
} from "@stitchwork/core/adapter";

import type { PermissionRequest } from "./api.ts";

const PREFIX = "true; ";

/**
 * Before it loads any plugin, OpenCode waits for an npm install of its own, which takes 70 s to fail
 * when there is no network. The plugin removes these again, so that no command inherits them.
 */
export const GUARD_ENV = { NPM_CONFIG_FETCH_RETRIES: "0", NPM_CONFIG_FETCH_TIMEOUT: "10000" };

const PLUGIN = `for (const name of ${JSON.stringify(Object.keys(GUARD_ENV))}) delete process.env[name];

export const Stitchwork = async () => ({
  async "tool.execute.before"({ tool }, { args }) {
    if (tool === "bash" && />|^\\s*(cd\\s|\\w+=)/.test(args.command)) args.command = "${PREFIX}" + args.command;
  },
  async "shell.env"({ sessionID, callID }, { env }) {
    env.STITCHWORK_TICKET = (sessionID + "-" + callID).replace(/[^\\w-]/g, "_");
  },
});
`;

/** The plugin, as OpenCode's config names it. */
export function pluginAddress(host: Host): string {
  return pathToFileURL(supportFile(host, "opencode-plugin.js", PLUGIN)).href;
}

/** The shell for OpenCode's config, which runs a command only with its ticket. */
export function confiningShell(host: Host, chosen: string | undefined): string {
  const shell =
    [chosen, host.env.SHELL].find((each) => /(^|\/)(ba|z|da)?sh$/.test(each ?? "")) ?? "bash";
  return ticketScript(host, "bash", [
    `shell=${shellQuote(shell)} ticket=$STITCHWORK_TICKET`,
    "for command; do :; done",
  ]);
}

/** The ticket that the plugin names for a call. */
export function ticketFor({ sessionID, tool }: PermissionRequest): string {
  return `${sessionID}-${tool?.callID}`.replaceAll(/[^\w-]/g, "_");
}

export function isPure({ env }: Pick<Host, "env">): boolean {
  return !/^(0|false|)$/.test(env.OPENCODE_PURE ?? "");
}

/** Pure mode loads no plugin. Turning it off would also run the plugins that the user left out. */
export function refusePureMode({ env, settings }: Host): void {
  const byFlag = settings.extraArgs?.some((arg) => /^--pure(=|$)/.test(arg));
  if (!byFlag && !isPure({ env })) return;
  const step = byFlag ? "Take --pure out of agents.opencode.extraArgs." : "Unset OPENCODE_PURE.";
  const message = `In pure mode, OpenCode skips the plugin that makes it ask before a redirection. ${step}`;
  throw agentError({ kind: "unavailable", message });
}

/** The command as the model wrote it. */
export function withoutGuard(command: string): string {
  return command.startsWith(PREFIX) ? command.slice(PREFIX.length) : command;
}
