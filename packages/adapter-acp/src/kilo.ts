import { join } from "node:path";

import {
  agentError,
  type ConversationOptions,
  type Host,
  parseJsonObject,
  projectFiles,
} from "@stitchwork/core/adapter";

import { type AcpOptions, refuseUntrustedConfig } from "./acp.ts";
import type { Launch } from "./habits.ts";

/** An agent's rules come after the user's own, and so win over any that allow. */
const AGENT = "stitchwork";
const OWN_FILES = ["kilo.json", "kilo.jsonc", "opencode.json", "opencode.jsonc", "config.json"];
/** As a fork of OpenCode, it reads that CLI's files too. */
const PROJECT_CONFIG = [
  "kilo.json",
  "kilo.jsonc",
  ".kilo",
  ".kilocode",
  "opencode.json",
  "opencode.jsonc",
  ".opencode",
];

type Permissions = string | Record<string, string | Record<string, string>>;

interface Config {
  readonly permission?: Permissions;
  readonly agent?: Record<string, { readonly permission?: Permissions }>;
}

/** Kilo Code. By itself it asks about almost nothing. */
export const KILO: AcpOptions = {
  id: "kilocode",
  name: "Kilo Code",
  command: "kilocode",
  args: ["acp"],
  help: { install: "npm install -g @kilocode/cli", login: "kilo auth login" },
  projectConfig: PROJECT_CONFIG,
  habits: { launch, mode: () => AGENT },
};

async function launch(options: ConversationOptions, host: Host): Promise<Launch> {
  refuseUntrustedConfig(KILO, options, host);
  const { permission, agent } = await readConfig(options.cwd, host);
  const rules = {
    "*": "ask",
    todowrite: "allow",
    // The questions of its subagents never reach the client.
    task: "deny",
    ...denialsOf(permission),
    ...denialsOf(agent?.code?.permission),
  };
  const given = parseJsonObject(host.env.KILO_CONFIG_CONTENT ?? "") as Config | undefined;
  const own = { mode: "primary", description: "Asks before it acts.", permission: rules };
  return {
    env: {
      KILO_CONFIG_CONTENT: JSON.stringify({ ...given, agent: { ...given?.agent, [AGENT]: own } }),
    },
  };
}

async function readConfig(cwd: string, host: Host): Promise<Config> {
  const folder = join(host.env.XDG_CONFIG_HOME || join(host.home, ".config"), "kilo");
  const { stdout, summary } = await host.probe({
    command: host.requireBinary(KILO.command),
    args: ["debug", "config"],
    cwd,
    watch: [
      ...OWN_FILES.map((name) => join(folder, name)),
      ...projectFiles(
        cwd,
        OWN_FILES.flatMap((name) => [name, `.kilo/${name}`]),
      ),
    ],
  });
  const config = parseJsonObject(stdout);
  if (config) return config;
  throw agentError({
    kind: "unavailable",
    message: `Kilo Code did not say what its config denies (${summary}). Run "kilo debug config" to see why.`,
  });
}

/** The user's rules that deny, with their exceptions turned into questions. */
function denialsOf(permissions: Permissions = {}): Record<string, unknown> {
  const entries = Object.entries(
    typeof permissions === "string" ? { "*": permissions } : permissions,
  );
  const strict = (action: string): string => (action === "deny" ? action : "ask");
  const hasDenial = JSON.stringify(permissions).includes('"deny"');
  return Object.fromEntries(
    entries
      .filter(([tool]) => hasDenial && tool !== "task")
      .map(([tool, rule]) => [
        tool,
        typeof rule === "string"
          ? strict(rule)
          : Object.fromEntries(
              Object.entries(rule).map(([pattern, action]) => [pattern, strict(action)]),
            ),
      ]),
  );
}
