// How each client is told about Stitchwork.
import type { Environment } from "@stitchwork/core";

const TIMEOUT_SECONDS = 86_400;
const timeout = TIMEOUT_SECONDS * 1000;

/** For a client whose timeout cannot be set, and is about a minute. */
const waitSeconds = 50;

/** Codex gives a server only the variables that are named, and the other agents need these. */
const AGENT_VARIABLES = [
  "ANTHROPIC_API_KEY",
  "ANTHROPIC_AUTH_TOKEN",
  "ANTHROPIC_BASE_URL",
  "ANTHROPIC_VERTEX_PROJECT_ID",
  "AWS_ACCESS_KEY_ID",
  "AWS_BEARER_TOKEN_BEDROCK",
  "AWS_CONFIG_FILE",
  "AWS_DEFAULT_REGION",
  "AWS_PROFILE",
  "AWS_REGION",
  "AWS_ROLE_ARN",
  "AWS_SECRET_ACCESS_KEY",
  "AWS_SESSION_TOKEN",
  "AWS_SHARED_CREDENTIALS_FILE",
  "AWS_WEB_IDENTITY_TOKEN_FILE",
  "CLAUDE_CODE_EXECUTABLE",
  "CLAUDE_CODE_OAUTH_TOKEN",
  "CLAUDE_CODE_USE_BEDROCK",
  "CLAUDE_CODE_USE_VERTEX",
  "CLAUDE_CONFIG_DIR",
  "CLOUD_ML_REGION",
  "CODEX_API_KEY",
  "CODEX_HOME",
  "CODEX_PATH",
  "GEMINI_API_KEY",
  "GOOGLE_API_KEY",
  "GOOGLE_APPLICATION_CREDENTIALS",
  "GOOGLE_CLOUD_LOCATION",
  "GOOGLE_CLOUD_PROJECT",
  "GOOGLE_GEMINI_BASE_URL",
  "OPENAI_API_KEY",
  "OPENAI_BASE_URL",
  "STITCHWORK_HOME",
  "ALL_PROXY",
  "HTTP_PROXY",
  "HTTPS_PROXY",
  "NO_PROXY",
  "all_proxy",
  "http_proxy",
  "https_proxy",
  "no_proxy",
  "XDG_CONFIG_HOME",
  "XDG_DATA_HOME",
];

/** How to start the server. */
interface ServerCommand {
  readonly command: string;
  readonly args: readonly string[];
  readonly env?: Environment;
}

interface Client {
  readonly instruction: string;
  /** What its users need to know beside that. */
  readonly notes?: readonly string[];
  /** It starts servers in no project, and without the shell's PATH. */
  readonly isDesktopApp?: boolean;
  /** It takes Stitchwork as an agent, and not as an MCP server. */
  readonly speaksAcp?: boolean;
  readonly waitSeconds?: number;
  render(launch: ServerCommand): string;
}

/** A client that `stitchwork connect` knows. */
export type ClientName =
  | "claude"
  | "codex"
  | "gemini"
  | "opencode"
  | "cursor"
  | "kiro"
  | "claude-desktop"
  | "vscode"
  | "zed";

export const CLIENTS: Record<ClientName, Client> = {
  claude: {
    instruction: "Run this in a POSIX shell:",
    render(launch) {
      const server = JSON.stringify({ type: "stdio", ...launch, timeout });
      return `claude mcp add-json --scope user stitchwork '${server.replaceAll("'", "'\\''")}'`;
    },
  },
  codex: {
    instruction: "Add this to ~/.codex/config.toml:",
    notes: [
      '`codex exec` has nobody to ask, so it needs the tools approved beforehand: add default_tools_approval_mode = "approve" to this table.',
      "agent_run can write to the project even when that Codex is read-only. To prevent it, set maxPermissions to approve-reads in Stitchwork's config.",
    ],
    render({ command, args, env = {} }) {
      const settings = {
        command,
        args,
        env_vars: AGENT_VARIABLES,
        tool_timeout_sec: TIMEOUT_SECONDS,
      };
      const variables = Object.entries(env).map(([name, value]) => [`env.${name}`, value] as const);
      // For strings, numbers and lists of them, JSON is also TOML.
      const lines = [...Object.entries(settings), ...variables].map(
        ([key, value]) => `${key} = ${JSON.stringify(value)}`,
      );
      // The empty line makes it safe to append to a file that ends without one.
      return ["", "[mcp_servers.stitchwork]", ...lines].join("\n");
    },
  },
  gemini: {
    instruction: "Merge this into ~/.gemini/settings.json:",
    render: (launch) => mcpServers({ ...launch, timeout }),
  },
  opencode: {
    instruction: "Merge this into ~/.config/opencode/opencode.json:",
    render({ command, args, env: environment }) {
      const stitchwork = { type: "local", command: [command, ...args], environment, timeout };
      return JSON.stringify({ mcp: { stitchwork } }, null, 2);
    },
  },
  cursor: { instruction: "Merge this into ~/.cursor/mcp.json:", waitSeconds, render: mcpServers },
  kiro: {
    instruction: "Merge this into ~/.kiro/settings/mcp.json:",
    waitSeconds,
    render: mcpServers,
  },
  "claude-desktop": {
    instruction: "Merge this into claude_desktop_config.json (Settings, Developer, Edit Config):",
    isDesktopApp: true,
    waitSeconds,
    render: mcpServers,
  },
  vscode: {
    instruction: 'Merge this into mcp.json (the command "MCP: Open User Configuration"):',
    waitSeconds,
    render: (launch) =>
      JSON.stringify({ servers: { stitchwork: { type: "stdio", ...launch } } }, null, 2),
  },
  zed: {
    instruction: 'Merge this into settings.json (the command "zed: open settings file"):',
    speaksAcp: true,
    render: (launch) =>
      JSON.stringify({ agent_servers: { Stitchwork: { type: "custom", ...launch } } }, null, 2),
  },
};

function mcpServers(stitchwork: object): string {
  return JSON.stringify({ mcpServers: { stitchwork } }, null, 2);
}
