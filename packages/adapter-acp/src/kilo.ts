import { existsSync } from "node:fs";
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
import { usageEvent } from "./turn.ts";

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

/** It does not say which file it asks about, so it is to ask only about those that hold secrets. */
const READS = {
  "*": "allow",
  ...Object.fromEntries(
    ["*.env", "*.env.*", "*.envrc", "*.netrc", "*.pgpass", "*.git-credentials"].map((name) => [
      name,
      "ask",
    ]),
  ),
  "*.env.example": "allow",
};

type Rule = string | Record<string, string>;
type Permissions = string | Record<string, Rule>;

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
  habits: {
    launch,
    mode: () => AGENT,
    // It counts only the last request. Each tool call is taken to have followed one as large.
    readResponse({ usage }, { toolCalls }) {
      if (!usage) return [];
      const last = usageEvent(usage);
      const earlier = {
        ...last,
        inputTokens: last.inputTokens * toolCalls,
        outputTokens: last.outputTokens * toolCalls,
        cachedTokens: (last.cachedTokens ?? 0) * toolCalls,
        estimated: true,
      };
      return toolCalls > 0 ? [earlier, last] : [last];
    },
    readTool: ({ kind, locations, status }) =>
      kind === "read" && status === "pending" && !locations?.length
        ? { kind: "other", title: "Read a file that may hold secrets" }
        : {},
  },
};

async function launch(options: ConversationOptions, host: Host): Promise<Launch> {
  refuseUntrustedConfig(KILO, options, host);
  // Asking takes seconds, and one answer serves every project that has no config.
  const hasOwnConfig = projectFiles(options.cwd, PROJECT_CONFIG).some(existsSync);
  const { permission, agent } = await readConfig(hasOwnConfig ? options.cwd : host.home, host);
  const rules: Record<string, Rule> = {
    "*": "ask",
    todowrite: "allow",
    ...(options.permissions !== "deny-all" && { read: READS }),
    // The questions of its subagents never reach the client.
    task: "deny",
  };
  for (const [tool, rule] of [permission, agent?.code?.permission].flatMap(denialsOf)) {
    const before = rules[tool];
    rules[tool] =
      typeof rule === "object" && typeof before === "object" ? { ...before, ...rule } : rule;
  }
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

/** The user's rules that deny, by tool. What follows a denial may be an exception to it, and is asked about. */
function denialsOf(permissions: Permissions = {}): [string, Rule][] {
  const rules = typeof permissions === "string" ? { "*": permissions } : permissions;
  return Object.entries(fromFirstDenial(rules)).filter(([tool]) => tool !== "task");
}

function fromFirstDenial<Value extends Rule>(rules: Record<string, Value>): Record<string, Value> {
  const entries = Object.entries(rules);
  const first = entries.findIndex(([, rule]) =>
    (typeof rule === "string" ? [rule] : Object.values(rule)).includes("deny"),
  );
  const strict = (rule: Rule): Rule => {
    if (typeof rule !== "string") return fromFirstDenial(rule);
    return rule === "deny" ? rule : "ask";
  };
  return Object.fromEntries(
    entries
      .slice(first < 0 ? Infinity : first)
      .map(([name, rule]) => [name, strict(rule) as Value]),
  );
}
