import type { PermissionMode, PermissionPolicy } from "./permissions.ts";

/** An MCP server for an agent to use: a command that speaks on stdio, or an address. */
export type McpServer =
  | { type?: "stdio"; name: string; command: string; args?: string[]; env?: Record<string, string> }
  | { type: "http" | "sse"; name: string; url: string; headers?: Record<string, string> };

/** The user's settings for one agent. */
export interface AgentSettings {
  /** False keeps the agent out altogether; true lets a preset join `auto`. */
  enabled?: boolean;
  /** A name on PATH, or a path. */
  binary?: string;
  /** Added to the command that the adapter starts. */
  extraArgs?: string[];
  /** The model to use when a request names none. */
  model?: string;
  /** `auto` is the CLI's own login when it has one, and otherwise the API key. */
  billing?: "auto" | "subscription" | "api";
  /** Whether `auto` may pay per token here. Default: only with `billing: "api"`, or a limit on a key. */
  allowMetered?: boolean;
  /** Machines that give the same name share vendor windows and holds. */
  account?: string;
  /** The share of each window, below 1, that `auto` leaves for the user's own work. */
  reserve?: number;
  /** Work in these folders goes only to the agents that list them, or that the user names. */
  folders?: string[];
  /** The most that it may use in one rolling window. */
  limits?: { tokens?: number; requests?: number };
}

/** The bounds on subagents and turns. */
export interface TreeLimits {
  /** A session with no parent is at depth 1. Default 4. */
  maxDepth: number;
  /** Live sessions that agents made. Default 16. */
  maxSubagents: number;
  /** In each session. Default 32. */
  maxQueuedTurns: number;
  /** A turn whose subagents are running lends them its place. Default 8. */
  maxRunningTurns: number;
}

/** What confined commands may do beside working in their folders. */
export interface SandboxSettings {
  /** The hosts that they may reach, such as `registry.npmjs.org` or `*.github.com`. */
  allowDomains?: string[];
  /** More folders that they may write to. */
  allowWrite?: string[];
  /** Variables that they keep although the names look like those of secrets. */
  allowEnv?: string[];
  /** False runs a request's `verify` command unconfined. */
  verify?: boolean;
}

/** A gateway's plain-data options, with their defaults filled in. */
export interface GatewaySettings {
  /** The rolling window for configured limits. Default 300. */
  windowMinutes: number;
  /** A run's time limit, or null for none. Default: an hour while it is billed per token, else none. */
  timeoutSeconds?: number | null;
  /** How long an agent may be silent while no tool or request is open. Default 600. */
  idleSeconds: number;
  /** How long a permission request waits. Default 600. */
  permissionTimeoutSeconds: number;
  /** How long a limit holds an agent when the vendor states no reset. Default 15. */
  cooldownMinutes: number;
  /** How many other agents an `auto` turn may try, up to 3. Default 2. */
  maxFallbacks: number;
  /** Whether the CLIs' local records count towards token limits. Default true. */
  outsideUsage: boolean;
  /** The agent for a request that names none. Default `"auto"`. */
  defaultAgent: string;
  /** Agents for `auto` to try first, in a request that prefers none. */
  prefer?: string[];
  /** Agents that `auto` leaves out, unless a request prefers them. */
  exclude?: string[];
  /** The mode of a request that names none. Default `approve-reads`. */
  defaultPermissions: PermissionMode;
  /** The widest mode that a caller which is itself an agent may ask for. Default `approve-edits`. */
  maxPermissions: PermissionMode;
  /** With nobody to ask: `deny` (the default) and go on, or `fail` the turn. */
  nonInteractivePermissions: "deny" | "fail";
  /** Rules that come before the mode. */
  permissionPolicy?: PermissionPolicy;
  /** Widens the sandbox. */
  sandbox?: SandboxSettings;
  /** MCP servers for every agent. */
  mcpServers: McpServer[];
  /** The settings of each agent, by its id. */
  agents: Record<string, AgentSettings>;
  limits: TreeLimits;
}

/** A gateway's plain-data options, as they are given. */
export interface GatewaySettingsInput extends Partial<Omit<GatewaySettings, "limits">> {
  /** The bounds on subagents and turns. */
  limits?: Partial<TreeLimits>;
}
