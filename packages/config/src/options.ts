import { join } from "node:path";

import type { AgentSettings, GatewayOptions } from "@stitchwork/core";
import { agentSettingsSchema, gatewaySettingsSchema } from "@stitchwork/core/schemas";
import { systemSandbox } from "@stitchwork/sandbox";

import { createAdapters } from "./adapters.ts";
import { type Config, type ConfigSource, readConfig } from "./config.ts";
import { createStore } from "./ledger.ts";
import { merge } from "./merge.ts";
import { findProject, PROJECT_FILE } from "./places.ts";
import type { AgentEntry } from "./schema.ts";
import { trustState } from "./trust.ts";

/** Options of {@link loadConfig}. */
export interface LoadOptions extends ConfigSource {
  /** Is told of each key or file that does not apply. Default: `process.emitWarning`. */
  readonly onNotice?: (message: string) => void;
}

/** The options for `createGateway` that the user's config and the project's add up to. */
export function loadConfig(options: LoadOptions = {}): GatewayOptions {
  const { onNotice = (message) => process.emitWarning(message, "StitchworkWarning") } = options;
  const config = readConfig(options);
  for (const notice of config.notices) onNotice(notice);
  return gatewayOptions(config);
}

/** Loads a config's adapters and chooses its ledger. Settings in `overrides` merge key by key. */
export function gatewayOptions(
  config: Config,
  overrides: Partial<GatewayOptions> = {},
): GatewayOptions {
  const { cwd, env, home, project, layers, values } = config;
  const fileOf = (id: string): string =>
    layers.findLast((layer) => layer.values.agents?.[id]?.adapter)?.file ?? home;
  const adapters = overrides.adapters ?? createAdapters(values, fileOf);
  const agents = Object.entries(values.agents ?? {})
    .filter(([id]) => adapters.some((adapter) => adapter.id === id))
    .map(([id, entry]): [string, AgentSettings] => [
      id,
      {
        ...inherited(values.agents?.[entry.extends ?? ""]),
        ...pick(entry, agentSettingsSchema.shape),
      },
    ]);
  // A ledger that the program has made brings its own window.
  const hasOwnWindow = overrides.ledger !== undefined && "reserve" in overrides.ledger;
  const configured = hasOwnWindow ? { ...values, windowMinutes: undefined } : values;
  const settings = merge(
    { ...pick(configured, gatewaySettingsSchema.shape), agents: Object.fromEntries(agents) },
    pick(overrides, gatewaySettingsSchema.shape) as object,
  );

  return {
    ...overrides,
    ...settings,
    adapters,
    env,
    // With roots, the gateway derives its default folder from them.
    cwd: overrides.roots ? overrides.cwd : cwd,
    ledger: overrides.ledger ?? createStore(values),
    sandboxProvider: overrides.sandboxProvider ?? systemSandbox(),
    trustProject: overrides.trustProject ?? trustOf(config),
    skillFolders: overrides.skillFolders ?? config.skillFolders,
    protectedPaths: [
      home,
      ...project.folders.map((folder) => join(folder, PROJECT_FILE)),
      ...layers.map(({ file }) => file),
      ...(values.ledgerPath ? [values.ledgerPath] : []),
      ...(overrides.protectedPaths ?? []),
    ],
  };
}

/** An account has its agent's program and model, and its own limits and consent. */
function inherited(base: AgentEntry = {}): AgentSettings {
  return pick(base, { binary: true, extraArgs: true, model: true });
}

/** A run may work in another project than the config's, so each folder is judged by itself. */
function trustOf({ env, project, trustProject }: Config): (cwd: string) => boolean {
  return (cwd) => {
    const other = findProject(cwd);
    if (trustProject === false) return false;
    if (trustProject && other.folders.includes(project.root)) return true;
    return trustState(other, env) === "trusted";
  };
}

function pick<Source extends object, Shape extends object>(
  source: Source,
  shape: Shape,
): Pick<Source, keyof Shape & keyof Source> {
  const entries = Object.entries(source).filter(([key]) => key in shape);
  return Object.fromEntries(entries) as Pick<Source, keyof Shape & keyof Source>;
}
