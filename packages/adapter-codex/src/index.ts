import {
  type Adapter,
  type AdapterOptions,
  PERMISSION_MODES,
  projectFiles,
} from "@stitchwork/core/adapter";

import { loginEnv, loginId, readAccount, readUserConfig } from "./account.ts";
import { accountFiles, binaryName, codexHome, VERSION } from "./cli.ts";
import { INSTRUCTION_FILES, instructionPlaces } from "./instructions.ts";
import { forget, open } from "./open.ts";
import { projectSetup } from "./project.ts";
import { readQuota } from "./quota.ts";
import { ruleFiles, ruleFolders, rules } from "./rules.ts";
import { isStrictSchema } from "./schema.ts";
import { store } from "./store.ts";
import { ui } from "./ui.ts";
import { readUsage } from "./usage.ts";

const CONFIG_FILES = [".codex/config.toml", ".codex/hooks.json"];

/** OpenAI's Codex CLI, run as one shared `codex app-server` under the user's own login. */
export function codex({ id = "codex", env }: AdapterOptions = {}): Adapter {
  return {
    specVersion: 1,
    id,
    env,
    vendor: "codex",
    name: "Codex",
    help: { install: "npm install -g @openai/codex", login: "codex login" },
    capabilities: {
      permissions: PERMISSION_MODES,
      model: true,
      effort: true,
      systemPrompt: true,
      images: true,
      mcpServers: true,
      asksFirst: true,
      schema: isStrictSchema,
    },
    projectConfig: [...CONFIG_FILES, ".codex/rules", ".codex/agents"],
    rules,
    privatePaths: (host) => [codexHome(host)],
    isInstalled: (host) => host.findBinary(binaryName(host)) !== undefined,
    autoDetected: true,
    account: readAccount,
    loginEnv,
    loginId,
    version: VERSION.read,
    open,
    store,
    ui,
    forget,
    projectSetup,
    readQuota,
    readUsage,
    filesReadAtOpen: (options, host) => [
      ...accountFiles(host),
      ...[...INSTRUCTION_FILES, "hooks.json"].map((name) => codexHome(host, name)),
      ...instructionPlaces(options.cwd, readUserConfig(host)).flatMap(({ files }) => files),
      ...projectFiles(options.cwd, CONFIG_FILES),
      ...ruleFolders(options.cwd, host),
      ...ruleFiles(options.cwd, host),
    ],
  };
}
