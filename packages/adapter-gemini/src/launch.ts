import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

import type { Launch } from "@stitchwork/adapter-acp";
import { type ConversationOptions, type Host, projectFiles } from "@stitchwork/core/adapter";

import { projectInstructions } from "./instructions.ts";
import { policyFiles, projectPolicyFiles, writePolicies } from "./policy.ts";
import { readContext, readSettings, userFile } from "./settings.ts";
import { confiningEnvironment } from "./shell.ts";

/** Gemini cannot close a session. Each keeps about 10 MB, and its MCP servers, until the end. */
const SESSIONS_PER_PROCESS = 40;
const SESSIONS_WITH_SERVERS = 4;

/** What Gemini takes from a project's .env even when it does not trust the project. */
export const LOGIN_VARIABLES = [
  "GEMINI_API_KEY",
  "GOOGLE_API_KEY",
  "GOOGLE_CLOUD_PROJECT",
  "GOOGLE_CLOUD_LOCATION",
];

export function launch(options: ConversationOptions, host: Host): Launch {
  const { cwd, trusted, mcpServers } = options;
  const settings = readSettings(host, options);
  const args = writePolicies(settings, options, host).map((file) => `--policy=${file}`);
  if (!options.inheritMcpServers) {
    // An empty list would allow every server.
    const names = mcpServers.map(({ name }) => name).join() || "(none)";
    args.push(`--allowed-mcp-server-names=${names}`);
  }

  args.push(...options.addDirs.map((folder) => `--include-directories=${folder}`));
  const { env, ...untrusted } = trusted
    ? { env: { GEMINI_CLI_TRUST_WORKSPACE: "true" } }
    : distrust(cwd, host);

  const startsServers = trusted && Object.keys(settings.mcpServers).length > 0;
  const shared = {
    // A project's .env reaches every session of the process.
    key: cwd,
    watch: startupFiles(options, host),
    maxUses: startsServers ? SESSIONS_WITH_SERVERS : SESSIONS_PER_PROCESS,
  };
  return {
    args,
    // A server that the caller gave ends with the conversation only if the process does.
    shared: mcpServers.some((server) => "command" in server) ? undefined : shared,
    ...untrusted,
    env: { ...env, ...(options.confines && confiningEnvironment(host)) },
  };
}

export function filesReadAtOpen(options: ConversationOptions, host: Host): string[] {
  const settings = readSettings(host, options);
  return [
    ...startupFiles(options, host),
    ...policyFiles(settings),
    ...projectPolicyFiles(options.cwd),
    ...projectInstructions(options.cwd, host).paths,
    ...readContext(host, options.cwd).names.map((name) => userFile(host, name)),
  ];
}

function distrust(cwd: string, host: Host): Launch {
  const env = { GEMINI_CLI_TRUST_WORKSPACE: "false" };
  const { text: instructions, warnings } = projectInstructions(cwd, host);
  // Untrusted, Gemini finds the user's own key only if it starts beside the file that holds it.
  const own = usersEnvFiles(host).find(existsSync);
  const text = own ? readFileSync(own, "utf8") : "";
  const others = LOGIN_VARIABLES.filter(
    (name) => !new RegExp(`^\\s*(export )?${name}\\b`, "m").test(text),
  );
  // A variable that is set, even to nothing, is not taken from the project.
  const pinned = Object.fromEntries(others.map((name) => [name, host.env[name] ?? ""]));
  return { env: { ...pinned, ...env }, instructions, warnings, ...(own && { cwd: dirname(own) }) };
}

export function usersEnvFiles(host: Host): string[] {
  return [userFile(host, ".env"), join(host.home, ".env")];
}

function startupFiles({ cwd }: ConversationOptions, host: Host): string[] {
  return [
    ...["settings.json", "google_accounts.json", "extensions"].map((name) => userFile(host, name)),
    ...usersEnvFiles(host),
    ...projectFiles(cwd, [".gemini/settings.json", ".gemini/.env", ".env"]),
  ];
}
