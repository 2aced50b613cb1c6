import { pathToFileURL } from "node:url";

import { agentError, type Host, supportFile } from "@stitchwork/core/adapter";

import { guardSource, type Syntax, TICKET_SOURCE } from "../shell.ts";

/**
 * Before it loads any plugin, OpenCode waits for an npm install of its own, which takes 70 s to fail
 * when there is no network. The plugin removes these again, so that no command inherits them.
 */
export const GUARD_ENV = { NPM_CONFIG_FETCH_RETRIES: "0", NPM_CONFIG_FETCH_TIMEOUT: "10000" };

const PLUGIN = `for (const name of ${JSON.stringify(Object.keys(GUARD_ENV))}) delete process.env[name];
${TICKET_SOURCE}

export const Stitchwork = async () => ({
  async "tool.execute.before"({ tool }, { args }) {
    if (tool === "bash") args.command = guarded(args.command);
  },
  async "shell.env"({ sessionID, callID }, { env }) {
    env.STITCHWORK_TICKET = ticketFor(sessionID, callID);
  },
});
`;

/** The plugin that guards shell lines, as OpenCode's config names it. */
export function pluginAddress(host: Host, syntax: Syntax): string {
  const source = `${guardSource(syntax)}\n${PLUGIN}`;
  return pathToFileURL(supportFile(host, "opencode-plugin.js", source)).href;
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
