import { createRequire } from "node:module";

import { acp, type PresetOptions, acpPresets } from "@stitchwork/adapter-acp";
import { claude } from "@stitchwork/adapter-claude";
import { codex } from "@stitchwork/adapter-codex";
import { gemini } from "@stitchwork/adapter-gemini";
import { opencode } from "@stitchwork/adapter-opencode";
import type { Adapter, Environment } from "@stitchwork/core";
import { messageOf } from "@stitchwork/core/base";
import { resolveModulePath } from "exsolve";

import { demoAgents } from "./demo/agents.ts";
import { configError } from "./read-file.ts";
import type { ConfigFile } from "./schema.ts";

/** A login in one of these would take the place of an account's own. */
const WITHOUT_LOGINS = {
  CLAUDE_CODE_OAUTH_TOKEN: undefined,
  CODEX_ACCESS_TOKEN: undefined,
  OPENCODE_AUTH_CONTENT: undefined,
};

/** The four main agents in the order that breaks ties, then the ACP presets. */
export function builtInAdapters(options: PresetOptions = {}): Adapter[] {
  return [codex(), claude(), gemini(), opencode(), ...acpPresets(options)];
}

/** Every agent of a config. `fileOf` gives the config file that names an agent's `adapter`. */
export function createAdapters(config: ConfigFile, fileOf: (id: string) => string): Adapter[] {
  const auth = { auth: config.auth, authPolicy: config.authPolicy };
  const vouchedFor = Object.entries(config.agents ?? {}).flatMap(([id, { asksFirst }]) =>
    asksFirst ? id : [],
  );
  const builtIn = config.demo ? demoAgents() : builtInAdapters({ ...auth, vouchedFor });
  const adapters = new Map(builtIn.map((adapter) => [adapter.id, adapter]));
  for (const [id, { command, args, adapter, enabled }] of Object.entries(config.agents ?? {})) {
    if (command) adapters.set(id, acp({ id, command, args, ...auth }));
    // Disabling an adapter is the way out when its package is broken.
    if (adapter && enabled !== false) adapters.set(id, loadAdapter(id, adapter, fileOf(id)));
  }
  for (const [id, entry] of Object.entries(config.agents ?? {})) {
    const base = adapters.get(entry.extends ?? "");
    if (base) adapters.set(id, accountOf(base, id, entry.env));
  }
  return [...adapters.values()];
}

function accountOf(base: Adapter, id: string, env: Environment | undefined): Adapter {
  const name = `${base.name ?? base.id} (${id})`;
  return {
    ...base,
    id,
    name,
    vendor: base.vendor ?? base.id,
    optIn: false,
    env: { ...base.env, ...WITHOUT_LOGINS, ...env },
  };
}

function loadAdapter(id: string, name: string, file: string): Adapter {
  const fail = (problem: string, cause?: unknown): Error =>
    configError(file, `agents.${id}.adapter: "${name}" ${problem}`, cause);

  // `require` loads an ES module with no await, but does not find one that is only for `import`.
  const conditions = ["node", "import", "require"];
  const path = resolveModulePath(name, { from: file, conditions, cache: false, try: true });
  if (!path) throw fail("was not found. Install it in the folder of this file.");

  let adapter: Partial<Adapter> | undefined;
  try {
    const exports = createRequire(file)(path) as { default?: unknown };
    const main = exports.default ?? exports;
    adapter = (typeof main === "function" ? main({ id }) : main) as typeof adapter;
  } catch (error) {
    throw fail(`failed to load: ${messageOf(error).split("\n")[0]}`, error);
  }
  if (typeof adapter?.open !== "function") {
    throw fail("must have an adapter, or a function that returns one, as its default export.");
  }
  if (adapter.id !== id) throw fail(`is the agent "${adapter.id}". Rename the entry to that.`);
  return adapter as Adapter;
}
