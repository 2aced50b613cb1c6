import type { PermissionMode, PermissionPolicy } from "./permissions.ts";
import type { McpServer } from "./settings.ts";

export const MAX_ATTACHMENTS = 32;
/** All of a turn's attachments travel in one line of JSON. */
export const MAX_ATTACHED_LENGTH = 100_000_000;

/** An image that goes with a prompt. */
export interface Attachment {
  /** Such as `image/png`. */
  mediaType: string;
  /** Base64. */
  data: string;
  name?: string;
}

/** What one turn is asked to do. */
export interface TurnInput {
  /** The task, up to 10,000,000 characters. */
  prompt: string;
  /** Up to 32 images. */
  attachments?: Attachment[];
  /** A second send with the same key and content returns the first one's turn. */
  idempotencyKey?: string;
}

/** Text that replaces the agent's system prompt, or `{ append }` to add to it. */
export type SystemPrompt = string | { append: string };

export const EFFORTS = ["low", "medium", "high", "max"] as const;

/** How hard a model thinks. `max` is the most that it offers. */
export type Effort = (typeof EFFORTS)[number];

/** A JSON Schema document. */
export type JsonSchema = Record<string, unknown>;

/** A caller's own JSON, up to 4,096 characters. */
export type Metadata = Record<string, unknown>;

/** What an agent is kept from. */
export interface Isolation {
  /** False leaves out the MCP servers of the config, and of the vendor's own. */
  inheritMcpServers?: boolean;
  /** False leaves the agent only the variables that start it and locate its login. */
  inheritEnvironment?: boolean;
  /** The stricter of this and `permissions` applies. */
  permissionMode?: PermissionMode;
  /** With nobody to ask: `deny` and go on, or `fail` the turn. */
  nonInteractivePermissions?: "deny" | "fail";
  permissionPolicy?: PermissionPolicy;
}

/** The part of a session's options that is plain data. */
export interface SessionSettings {
  /** An agent's id, or `"auto"` (the default). A named agent never fails over. */
  agent?: string;
  /** Agents for `auto` to try first, even if they bill per token. */
  prefer?: string[];
  /** Agents that `auto` leaves out. A vendor's id stands for all its accounts. */
  exclude?: string[];
  /** Agents that `auto` tries last, such as the one that is asking. An unknown one is no error. */
  avoid?: string[];
  /** A name for people. */
  name?: string;
  /** The folder to work in. */
  cwd?: string;
  /** When its conversation is lost, a `persistent` session fails and a `oneshot` one starts anew. */
  mode?: "persistent" | "oneshot";
  /** A map by agent such as `{ claude: "sonnet" }`, or one name, for the named or first preferred agent. */
  model?: string | Record<string, string>;
  /** How hard the model thinks. Default: as the agent is set up. */
  effort?: Effort;
  /** Text that replaces the agent's own, or `{ append }` to add to it. */
  systemPrompt?: SystemPrompt;
  /** How much the agent may do unasked. Default `approve-reads`. */
  permissions?: PermissionMode;
  /** Rules for what is approved unasked, such as `npm test *` or `Edit(docs/**)`. */
  allow?: string[];
  /** Rules for what is never allowed, whatever the mode, such as `git push` or `Read(./secrets/**)`. */
  deny?: string[];
  /** More folders to work in, beside `cwd`. */
  addDirs?: string[];
  /** True when the caller watches for permission requests and answers with `respond`. */
  interactive?: boolean;
  /** The vendor's tools that may be used. An agent that cannot enforce it is not used. */
  allowedTools?: string[];
  /** The most model requests in one turn. */
  maxTurns?: number;
  /** MCP servers for the agent, beside the configured ones. */
  mcpServers?: McpServer[];
  /** What the agent is kept from. */
  isolation?: Isolation;
  /** The most tokens that the session and all its subagents may use. */
  budget?: number;
  /** The most active time for one attempt, or null for no limit. */
  timeoutSeconds?: number | null;
  /** A command, such as `npm test`, that must pass before a turn is done. */
  verify?: string;
  /** How often the agent may try again after `verify` has failed. Default 2. */
  retries?: number;
  /** When every agent is spent or out of reach, waits for the first to return. */
  waitForQuota?: boolean;
}
