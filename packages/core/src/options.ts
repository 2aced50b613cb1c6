import * as z from "zod";

import type { Adapter } from "./adapter/adapter.ts";
import {
  agentSettingsSchema,
  type McpServer,
  mcpServerSchema,
  permissionModeSchema,
} from "./adapter/settings.ts";
import { parseInput, StitchworkError } from "./errors.ts";
import type { Journal } from "./journal/journal.ts";
import type { Ledger, LedgerStore } from "./ledger/index.ts";
import type { Environment } from "./process/host.ts";
import type { WarmOptions } from "./process/warm-shelf.ts";
import type { Router } from "./router/index.ts";
import type { PermissionHandler, SessionInfo } from "./sessions/records.ts";
import {
  nonInteractivePermissionsSchema,
  permissionPolicySchema,
  secondsSchema,
} from "./sessions/request.ts";

const count = z.int().positive();
const minutes = z.number().positive().max(527_040, "give at most a year, in minutes");

export const gatewaySettingsSchema = z.strictObject({
  /** The rolling window for configured limits. */
  windowMinutes: minutes.default(300),
  /** A run's time limit, or null for none. Default: an hour while it is billed per token, else none. */
  timeoutSeconds: secondsSchema.nullable().optional(),
  /** How long an agent may be silent while no tool or request is open. */
  idleSeconds: secondsSchema.default(600),
  permissionTimeoutSeconds: secondsSchema.default(600),
  /** How long a limit holds an agent when the vendor states no reset. */
  cooldownMinutes: minutes.default(15),
  /** How many other agents an `auto` turn may try. */
  maxFallbacks: z.int().min(0).max(3).default(2),
  /** Whether the CLIs' local records count towards token limits. */
  outsideUsage: z.boolean().default(true),
  defaultAgent: z.string().min(1).default("auto"),
  defaultPermissions: permissionModeSchema.default("approve-reads"),
  /** The widest mode that a caller which is itself an agent may ask for. */
  maxPermissions: permissionModeSchema.default("approve-edits"),
  nonInteractivePermissions: nonInteractivePermissionsSchema.default("deny"),
  permissionPolicy: permissionPolicySchema.optional(),
  mcpServers: z.array(mcpServerSchema).default([]),
  agents: z.record(z.string(), agentSettingsSchema).default({}),
  limits: z
    .strictObject({
      maxDepth: count.default(4),
      maxSubagents: count.default(16),
      maxQueuedTurns: count.default(32),
      /** A turn whose subagents are running lends them its place. */
      maxRunningTurns: count.default(8),
    })
    .prefault({}),
});

/** A gateway's plain-data options, with their defaults filled in. */
export type GatewaySettings = z.output<typeof gatewaySettingsSchema>;

/** What differs between the callers that share one tree of sessions. */
export interface CallerOptions extends z.input<typeof gatewaySettingsSchema> {
  /** In order: the first wins a tie. */
  readonly adapters: readonly Adapter[];
  /** A store, which closes with the gateway, or a ledger, which does not. Default: memory. */
  readonly ledger?: LedgerStore | Ledger;
  readonly router?: Router;
  /** The agents' environment. Default: this process's. */
  readonly env?: Environment;
  /** The default folder to work in. Default: the only root, or else this process's. */
  readonly cwd?: string;
  /** When given, every `cwd` must lie inside one of these. */
  readonly roots?: readonly string[];
  /** Whether a project's vendor hooks, MCP servers and config may run. Default false. */
  readonly trustProject?: boolean | ((cwd: string) => boolean);
  /** Folders of skills. Of two skills with one name, the first wins. */
  readonly skillFolders?: readonly string[];
  /** Files and folders, beside `.git` and the vendors' config, that `approve-edits` never covers. */
  readonly protectedPaths?: readonly string[];
  /** Answers what a session's own `onPermission` does not. */
  readonly onPermission?: PermissionHandler;
  /** A lasting name. After a restart, queued turns run when a caller of their name is back. */
  readonly caller?: string;
  /** True when the caller is an agent: `maxPermissions` and `maxSubagents` then bind it. */
  readonly callerIsAgent?: boolean;
  /** Gives each session's agent a way to start subagents. Runs get none. */
  readonly delegation?: (session: SessionInfo) => Delegation | Promise<Delegation>;
}

/** One agent's connection back to the gateway. */
export interface Delegation {
  /** Its tools need no approval. */
  readonly mcpServer: McpServer;
  readonly env?: Environment;
  /** Called when the agent's conversation closes. */
  revoke(): void;
}

/** Everything that `createGateway` takes. */
export interface GatewayOptions extends CallerOptions {
  /** It closes with the gateway. Default: memory. */
  readonly journal?: Journal;
  readonly warm?: WarmOptions;
}

const WIRING_OPTIONS: readonly string[] = [
  "adapters",
  "ledger",
  "router",
  "env",
  "cwd",
  "roots",
  "trustProject",
  "skillFolders",
  "protectedPaths",
  "onPermission",
  "caller",
  "callerIsAgent",
  "delegation",
] satisfies (keyof CallerOptions)[];

/** Checks a caller's options, so that a misspelt one is an error rather than a missing limit. */
export function settingsFrom(options: CallerOptions): GatewaySettings {
  if (!Array.isArray(options.adapters)) {
    const message =
      'Give createGateway its adapters, or import it from "stitchwork" for the usual ones.';
    throw new StitchworkError("INVALID_ARGUMENT", message);
  }
  const settings = Object.entries(options).filter(([key]) => !WIRING_OPTIONS.includes(key));
  return parseInput(gatewaySettingsSchema, Object.fromEntries(settings));
}
