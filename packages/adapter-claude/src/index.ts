import { join } from "node:path";

import {
  type Adapter,
  type AdapterOptions,
  PERMISSION_MODES,
  projectFiles,
  projectFolders,
} from "@stitchwork/core/adapter";

import { readAccount } from "./account.ts";
import { accountFiles, binaryName, configPath, readState, VERSION } from "./cli.ts";
import { forget } from "./forget.ts";
import { instructionPaths } from "./instructions.ts";
import { accountName, loginEnv, loginId } from "./login.ts";
import { checkSettings, open } from "./open.ts";
import { projectSetup } from "./project.ts";
import { readQuota } from "./quota.ts";
import { rules } from "./rules.ts";
import { isToolSchema } from "./schema.ts";
import { store } from "./store.ts";
import { ui } from "./ui.ts";
import { readUsage } from "./usage.ts";

const EXTENSION_FOLDERS = ["agents", "commands", "skills"];

const TOOLS =
  /^(mcp__.+|Agent|AskUserQuestion|Bash|Edit|Glob|Grep|LSP|PowerShell|Read|Skill|Task|Write|[A-Z][a-z]+[A-Z]\w+)$/;

const PROJECT_CONFIG = [
  ".mcp.json",
  ...["settings.json", "settings.local.json", ...EXTENSION_FOLDERS].map(
    (name) => `.claude/${name}`,
  ),
];

/** Anthropic's Claude Code, run as one `claude -p` a conversation under the user's own login. */
export function claude({ id = "claude", env }: AdapterOptions = {}): Adapter {
  return {
    specVersion: 1,
    id,
    env,
    vendor: "claude",
    name: "Claude Code",
    help: { install: "npm install -g @anthropic-ai/claude-code", login: "claude auth login" },
    capabilities: {
      permissions: PERMISSION_MODES,
      model: true,
      effort: true,
      systemPrompt: true,
      images: true,
      mcpServers: true,
      allowedTools: "by-name",
      hasTool: (name) => TOOLS.test(name),
      asksFirst: true,
      maxTurns: true,
      schema: isToolSchema,
    },
    projectConfig: PROJECT_CONFIG,
    rules,
    privatePaths: (host) => [configPath(host, ""), join(host.home, ".claude.json")],
    isInstalled: (host) => host.findBinary(binaryName(host)) !== undefined,
    autoDetected: true,
    account: readAccount,
    loginEnv,
    loginId,
    accountName,
    version: VERSION.read,
    checkSettings,
    open,
    store,
    ui,
    forget,
    projectSetup,
    readQuota,
    readUsage,
    settingsReadAtOpen({ cwd }, host) {
      const { mcpServers, projects } = readState(host);
      const lists = [
        mcpServers,
        ...projectFolders(cwd).map((folder) => projects?.[folder]?.mcpServers),
      ];
      return JSON.stringify(lists.map((servers) => servers ?? {}));
    },
    filesReadAtOpen: ({ cwd }, host) => [
      ...accountFiles(host),
      ...["CLAUDE.md", "rules", ...EXTENSION_FOLDERS].map((name) => configPath(host, name)),
      ...instructionPaths(cwd, host),
      ...projectFiles(cwd, PROJECT_CONFIG),
    ],
  };
}
