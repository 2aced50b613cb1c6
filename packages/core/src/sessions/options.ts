import type { AgentOptions } from "../agents/registry.ts";
import type { Delegation } from "../agents/session-conversation.ts";
import { StitchworkError } from "../base/errors.ts";
import type { Journal } from "../journal/journal.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { LedgerStore } from "../ledger/store.ts";
import type { PermissionHandler } from "../model/permissions.ts";
import { gatewaySettingsSchema } from "../model/schemas/gateway-settings.ts";
import { parseInput } from "../model/schemas/parse.ts";
import type { SessionInfo } from "../model/session.ts";
import type { GatewaySettings, GatewaySettingsInput } from "../model/settings.ts";
import type { Sandbox } from "../permissions/sandbox.ts";
import type { WarmOptions } from "../process/idle-cache.ts";
import type { Plugin } from "../turn/plugin.ts";

/** What differs between the callers that share one tree of sessions. */
export interface CallerOptions extends AgentOptions, GatewaySettingsInput {
  /** A store, which closes with the gateway, or a ledger, which does not. Default: memory. */
  readonly ledger?: LedgerStore | Ledger;

  /** The default folder to work in. Default: the only root, or else this process's. */
  readonly cwd?: string;
  /** When given, every `cwd` must lie inside one of these. */
  readonly roots?: readonly string[];

  /** Folders of skills. Of two skills with one name, the first wins. */
  readonly skillFolders?: readonly string[];
  /** Files and folders, beside `.git` and the vendors' config, that `approve-edits` never covers. */
  readonly protectedPaths?: readonly string[];
  /** Confines commands. `approve-sandboxed` needs it. */
  readonly sandboxProvider?: Sandbox;
  /** Answers what a session's own `onPermission` does not. */
  readonly onPermission?: PermissionHandler;
  /** Code round every turn and attempt. The first is the outermost. */
  readonly plugins?: readonly Plugin[];
  /** What each turn is to be warned of as it starts, such as a config file that is broken. */
  readonly warnings?: () => readonly string[];
  /** A lasting name. After a restart, queued turns run when a caller of their name is back. */
  readonly caller?: string;
  /** True when the caller is an agent: `maxPermissions` and `maxSubagents` then bind it. */
  readonly callerIsAgent?: boolean;
  /** Gives each session's agent a way to start subagents. Runs get none. */
  readonly delegation?: (session: SessionInfo) => Delegation | Promise<Delegation>;
}

/** Everything that `createGateway` takes. */
export interface GatewayOptions extends CallerOptions {
  /** Where sessions and runs are kept. It closes with the gateway. Default: memory. */
  readonly journal?: Journal;
  /** How agents are kept warm between turns. */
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
  "copy",
  "skillFolders",
  "protectedPaths",
  "sandboxProvider",
  "onPermission",
  "plugins",
  "warnings",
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
  const { plugins = [] } = options;
  if (!Array.isArray(plugins) || !plugins.every(isPlugin)) {
    const message = "plugins must be a list of objects with a name. If one is a factory, call it.";
    throw new StitchworkError("INVALID_ARGUMENT", message);
  }
  const settings = Object.entries(options).filter(([key]) => !WIRING_OPTIONS.includes(key));
  return parseInput(gatewaySettingsSchema, Object.fromEntries(settings));
}

function isPlugin(given: Partial<Plugin> | undefined): boolean {
  return typeof given === "object" && typeof given?.name === "string";
}
