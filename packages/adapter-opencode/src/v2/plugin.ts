// OpenCode 2 allows every tool by default, and several of its tools never ask. This plugin makes
// each request come to Stitchwork, and shows the model only the tools that its session lists.
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";

import { agentError, type Host, supportFile } from "@stitchwork/core/adapter";

import type { PermissionRule } from "../config.ts";
import type { Call } from "../server.ts";
import { guardSource, type Syntax, TICKET_SOURCE } from "../shell.ts";

const ID = "stitchwork";
const POLL_MS = 25;
const TOOLS_LIMIT_MS = 2000;
const LOADING_LIMIT_MS = 30_000;

/** Code mode runs tools from a script, out of sight. With it off, MCP tools are called directly. */
export const NO_CODE_MODE: PermissionRule = { action: "execute", resource: "*", effect: "deny" };

/** What the plugin reads from a session's metadata, which subagents inherit. */
export interface Brief {
  readonly tools: readonly string[];
  /** How the names of the permitted MCP tools begin. */
  readonly prefixes: readonly string[];
  readonly instructions?: string;
  /** Not for subagents. */
  readonly system?: string;
}

const PLUGIN = `${TICKET_SOURCE}
// Background work outlives its turn, and another model may be billed to another account.
const DROPPED = { shell: ["background"], subagent: ["background", "model"] };

export default {
  id: "${ID}",
  async setup({ permission, session, shell, tool }) {
    await permission.hook("evaluate", (request) => {
      if (request.effect === "allow") request.effect = "ask";
    });
    // An MCP server's tools come a moment after it has connected, and some servers have none.
    const toolless = new Set();
    await session.hook("prompt", async ({ sessionID }) => {
      const { metadata } = await session.get({ sessionID });
      let missing = (metadata?.${ID}?.prefixes ?? []).filter((each) => !toolless.has(each));
      for (let waited = 0; missing.length > 0 && waited < ${TOOLS_LIMIT_MS}; waited += ${POLL_MS}) {
        if (waited > 0) await new Promise((resolve) => setTimeout(resolve, ${POLL_MS}));
        const known = await tool.list();
        missing = missing.filter((each) => !known.some(({ id }) => id.startsWith(each)));
      }
      for (const each of missing) toolless.add(each);
    });
    await session.hook("context", async ({ sessionID, system, tools }) => {
      const { metadata, parentID, permissions } = await session.get({ sessionID });
      const brief = metadata?.${ID} ?? { tools: [], prefixes: [] };
      // A subagent inherits its parent's rules, which would override its own denials.
      if (metadata?.${ID} && parentID && permissions.length > 1) {
        await session.update({ sessionID, permissions: [${JSON.stringify(NO_CODE_MODE)}] });
      }
      for (const name of Object.keys(tools)) {
        const isOfServer = !name.startsWith("opencode_") && brief.prefixes.some((each) => name.startsWith(each));
        if (!isOfServer && !brief.tools.includes(name)) delete tools[name];
      }
      for (const text of [brief.instructions, !parentID && brief.system]) {
        if (text) system.push({ type: "text", text });
      }
    });
    await tool.hook("execute.before", (call) => {
      if (!Object.hasOwn(DROPPED, call.tool)) return;
      call.input = { ...call.input };
      for (const key of DROPPED[call.tool]) delete call.input[key];
      // The shell's hook is not told of the call, so the ticket travels on a line of its own.
      if (typeof call.input.command === "string") {
        call.input.command = "#" + ticketFor(call.sessionID, call.id) + "\\n" + call.input.command;
      }
    });
    await shell.hook("create.before", (start) => {
      const [line = "", ticket = ""] = /^#(ses[\\w-]+)\\n/.exec(start.command) ?? [];
      start.command = guarded(start.command.slice(line.length));
      start.env.STITCHWORK_TICKET = ticket;
    });
  },
};
`;

interface ListedPlugin {
  readonly source: { readonly path?: string };
  readonly state: { readonly status: string; readonly error?: string };
}

export function pluginAddress(host: Host, syntax: Syntax): string {
  return folderAddress(host, "opencode-plugin", `${guardSource(syntax)}\n${PLUGIN}`);
}

/** OpenCode 2 takes a plugin from its config only as a folder. */
export function folderAddress(host: Host, name: string, source: string): string {
  return pathToFileURL(dirname(supportFile(host, `${name}/index.js`, source))).href;
}

/** Waits for a directory's plugins. OpenCode would go on without one that fails, and ask nothing. */
export async function requirePlugin(call: Call): Promise<void> {
  const deadline = performance.now() + LOADING_LIMIT_MS;
  for (;;) {
    const { data } = await call<{ data: ListedPlugin[] }>("GET /plugin");
    const ours = data.find(({ source }) => source.path?.endsWith("-opencode-plugin"));
    if (ours?.state.status === "active") return;
    if (ours || performance.now() > deadline) {
      const reason = ours?.state.error ?? "it is not among its plugins";
      const message = `OpenCode did not load the plugin that makes it ask (${reason}). Check "plugins" in its config.`;
      throw agentError({ kind: "unavailable", message });
    }
    await sleep(POLL_MS);
  }
}
