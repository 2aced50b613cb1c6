import { acp } from "@stitchwork/adapter-acp";
import {
  type Adapter,
  type AdapterOptions,
  isAtLeast,
  type McpServer,
  PERMISSION_MODES,
  versionCheck,
} from "@stitchwork/core/adapter";

import {
  accountName,
  accountOf,
  loginEnv,
  loginId,
  NOT_LOGGED_IN,
  requireBilling,
} from "./account.ts";
import { deleteChat, keepChatSafe, readUsage } from "./chats.ts";
import { geminiConversation } from "./conversation.ts";
import { HABITS } from "./habits.ts";
import { projectInstructions } from "./instructions.ts";
import { filesReadAtOpen } from "./launch.ts";
import { rules } from "./rules.ts";
import { readSettings, userFile } from "./settings.ts";
import { store } from "./store.ts";
import { ui } from "./ui.ts";

const NAME = "Gemini CLI";

const TOOLS = /^(\w+_\w+|glob|replace|mcp_.+)$/i;
/** Relaunching itself with a larger heap costs a second and a second process. */
const ENV = { GEMINI_CLI_NO_RELAUNCH: "true" };

/** The oldest version that has been seen to announce retries, and to end a replay before it answers. */
const FIRST_RECENT = "0.72.0";
const LOGIN_PROMPT = "Please visit the following URL to authorize";

const VERSION = versionCheck({ name: NAME, minimum: "0.61.0", command: () => "gemini", env: ENV });

/** The adapter for Gemini CLI. */
export function gemini({ id = "gemini", env }: AdapterOptions = {}): Adapter {
  const base = acp({
    id,
    name: NAME,
    command: "gemini",
    args: ["--acp"],
    // It would open a browser for a missing login, and read stdin to its end before entering its sandbox.
    env: { ...ENV, NO_BROWSER: "true", GEMINI_SANDBOX: "false" },
    help: { install: "npm install -g @google/gemini-cli", login: "gemini" },
    projectConfig: [".gemini/settings.json", ".gemini/.env"],
    readsUnasked: false,
    habits: {
      ...HABITS,
      readStartupLog: (text) => (text.includes(LOGIN_PROMPT) ? NOT_LOGGED_IN : undefined),
      announcesRetries: ({ agentInfo }) => isRecent(agentInfo?.version),
      replaysLate: ({ agentInfo }) => !isRecent(agentInfo?.version),
      onHandshake({ agentInfo }) {
        if (!agentInfo) throw new Error(`${NAME} did not say which version it is.`);
        VERSION.check(agentInfo.version);
      },
    },
  });

  return {
    ...base,
    env,
    vendor: "gemini",

    capabilities: {
      ...base.capabilities,
      permissions: PERMISSION_MODES,
      // Its only knob is in the user's own settings, or in a file that root must own.
      effort: false,
      hasTool: (name) => TOOLS.test(name),
      mcpServers: "trusted",
      allowedTools: "by-name",
      asksFirst: true,
      maxTurns: true,
    },
    filesReadAtOpen,
    readUsage,
    store,
    ui,
    forget: ({ id, cwd }, host) => deleteChat(id, cwd, host),
    projectSetup: (work, host) => ({
      instructions: projectInstructions(work.cwd, host).files,
      // It starts none in a project that it does not trust.
      mcpServers: work.trusted ? Object.keys(readSettings(host, work).mcpServers) : [],
    }),
    rules,
    privatePaths: (host) => [userFile(host)],

    autoDetected: true,
    account: async (host, work) => accountOf(host, readSettings(host, work)),
    loginEnv,
    loginId,
    accountName,
    version: VERSION.read,
    checkSettings: (host) => void requireBilling(host, readSettings(host)),

    async open(options, host) {
      const settings = readSettings(host, options);
      const billing = requireBilling(host, settings);
      // Gemini opens a session on a bare API key, but loads one only with a method selected.
      const resumable = settings.authType !== undefined;
      const mcpServers = options.mcpServers.map(keepLiteral);
      if (options.resume) await keepChatSafe(options.resume, options.cwd, host);
      const inner = await base.open({ ...options, mcpServers }, host);
      return geminiConversation(inner, {
        options,
        host,
        billing,
        resumable,
        wantsSandbox: settings.wantsSandbox,
      });
    },
  };
}

function isRecent(version = ""): boolean {
  return isAtLeast(version, FIRST_RECENT);
}

/** Gemini expands `$NAME` in a server's headers and environment. */
function keepLiteral(server: McpServer): McpServer {
  const escaped = (map: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(
      Object.entries(map).map(([key, text]) => [key, text.replaceAll("$", "\\$")]),
    );
  return "url" in server
    ? { ...server, headers: escaped(server.headers) }
    : { ...server, env: escaped(server.env) };
}
