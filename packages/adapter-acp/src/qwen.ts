import { parse } from "node:path";

import type { Usage } from "@stitchwork/core";
import {
  type ConversationOptions,
  type Host,
  readInstructions,
  supportFile,
} from "@stitchwork/core/adapter";

import { type AcpOptions, findUntrustedConfig } from "./acp.ts";
import type { Launch } from "./habits.ts";
import { usageEvent } from "./turn.ts";

const PROJECT_CONFIG = [".qwen/settings.json", ".qwen/.env", ".mcp.json"];

/** Qwen Code. */
export const QWEN: AcpOptions = {
  id: "qwen",
  name: "Qwen Code",
  command: "qwen",
  args: ["--acp"],
  env: { QWEN_CODE_NO_RELAUNCH: "true" },
  help: { install: "npm install -g @qwen-code/qwen-code" },
  projectConfig: PROJECT_CONFIG,
  instructionFiles: ["QWEN.md"],
  habits: {
    launch,
    // Each model call's usage comes on an empty message chunk.
    readUpdate: ({ _meta }) => (_meta?.usage ? [usageEvent(_meta.usage as Usage)] : undefined),
    readResponse: () => [],
    readTool: ({ _meta }) => (typeof _meta?.toolName === "string" ? { name: _meta.toolName } : {}),
  },
};

/** Qwen Code trusts every folder by default. Safe mode stops hooks and servers, but not `.env`. */
function launch(options: ConversationOptions, host: Host): Launch {
  if (!findUntrustedConfig([".qwen", ".env", ...PROJECT_CONFIG], options, host)) return {};
  const file = (name: string, value: object): string =>
    supportFile(host, `qwen-${name}.json`, JSON.stringify(value));
  const defaults = { security: { folderTrust: { enabled: true } } };
  return {
    args: ["--safe-mode"],
    env: {
      QWEN_CODE_SYSTEM_DEFAULTS_PATH: file("defaults", defaults),
      QWEN_CODE_TRUSTED_FOLDERS_PATH: file("trust", { [parse(options.cwd).root]: "DO_NOT_TRUST" }),
    },
    instructions: readInstructions(options.cwd, ["QWEN.md", "AGENTS.md"]),
  };
}
