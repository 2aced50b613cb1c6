import { lstatSync } from "node:fs";
import { dirname, join } from "node:path";

import type { Environment } from "@stitchwork/core";
import { resolvePath, stitchworkHome } from "@stitchwork/core/base";

import { builtInAdapters } from "./adapters.ts";
import { DEMO_SETTINGS } from "./demo/agents.ts";
import { merge } from "./merge.ts";
import { findProject, type Project, realPath, USER_FILE } from "./places.ts";
import { nearest } from "./problems.ts";
import { configError, parseConfig, readConfigText } from "./read-file.ts";
import type { ConfigFile } from "./schema.ts";
import { trustState } from "./trust.ts";
import { unreadFiles } from "./unread-files.ts";
import { restrict } from "./untrusted.ts";

/** Whose config to read, and for which project. */
export interface ConfigSource {
  /** Default: this process's. */
  readonly cwd?: string;
  /** It locates the user's files, and is the agents' environment. Default: this process's. */
  readonly env?: Environment;
  /** A trusted file to read in place of the project's, or false to read only the user's. */
  readonly configFile?: string | false;
  /** Overrules what `stitchwork trust` has recorded. */
  readonly trustProject?: boolean;
  /** Stand-in agents and a ledger in memory. No file is read. */
  readonly demo?: boolean;
}

/** One file's part of a {@link Config}. */
interface Layer {
  readonly file: string;
  readonly values: ConfigFile;
}

/** What the files say. It is plain data: reading it has loaded no adapter and opened no ledger. */
export interface Config {
  readonly cwd: string;
  readonly env: Environment;
  /** STITCHWORK_HOME. */
  readonly home: string;
  readonly project: Project;
  readonly trusted: boolean;
  /** As the caller gave it. */
  readonly trustProject: boolean | undefined;
  /** The files that were read, the user's first, each with the part that applies. */
  readonly layers: readonly Layer[];
  /** The layers merged. */
  readonly values: ConfigFile;
  readonly skillFolders: readonly string[];
  /** What was skipped, and how to change that. Show these to the user. */
  readonly notices: readonly string[];
}

/** Reads the user's config, then the project's as far as it is trusted. */
export function readConfig(source: ConfigSource = {}): Config {
  const { env = process.env, configFile, trustProject } = source;
  const cwd = realPath(source.cwd ?? process.cwd());
  const home = stitchworkHome(env);
  const project = findProject(cwd);
  const base = { cwd, env, home, project, trustProject };
  if (source.demo) {
    const skillFolders = findSkillFolders(base, []);
    return {
      ...base,
      trusted: false,
      layers: [],
      values: DEMO_SETTINGS,
      skillFolders,
      notices: [],
    };
  }

  const read = (file: string, text = readConfigText(file)): Layer => ({
    file,
    values: parseConfig(file, text, env),
  });
  const userFile = join(home, USER_FILE);
  // A broken link is an error: passing over it would drop the user's limits without a word.
  const user = lstatSync(userFile, { throwIfNoEntry: false }) ? read(userFile) : undefined;
  const text = configFile === undefined && project.file ? readConfigText(project.file) : undefined;
  const state = trustState(project, env, text);
  const trusted = trustProject ?? state === "trusted";
  const notices: string[] = [];

  let local = configFile ? read(resolvePath(cwd, configFile, env)) : undefined;
  if (project.file && text !== undefined) local = read(project.file, text);
  if (local && !configFile && !trusted) {
    const own = user?.values ?? {};
    const agents = knownAgents(own);
    const { allowed, skipped } = restrict(local.values, { user: own, root: project.root, agents });
    local = { file: local.file, values: allowed };
    if (skipped.length > 0) notices.push(skipNotice(local.file, skipped, state === "changed"));
  }

  if (local && !configFile) refuseAccounts(local, userFile);

  // A demo takes nothing from the user's file, so that it can never reach their real ledger.
  const layers = [local?.values.demo ? undefined : user, local].filter((layer) => !!layer);
  const values = combine(layers, home);
  if (configFile === undefined) notices.push(...unreadFiles({ ...base, layers }));
  return {
    ...base,
    trusted,
    layers,
    values,
    skillFolders: findSkillFolders(base, layers),
    notices,
  };
}

/** Even a trusted project must not say whose login works on it. */
function refuseAccounts({ file, values }: Layer, userFile: string): void {
  for (const [id, entry] of Object.entries(values.agents ?? {})) {
    const key = ["extends", "env", "folders"].find((name) => name in entry);
    if (key) {
      throw configError(
        file,
        `agents.${id}.${key} belongs in your own config. Move it to ${userFile}.`,
      );
    }
  }
}

function combine(layers: readonly Layer[], home: string): ConfigFile {
  const isDemo = layers.findLast(({ values }) => values.demo !== undefined)?.values.demo;
  let merged: ConfigFile = { ledgerPath: join(home, isDemo ? "demo-ledger.db" : "ledger.db") };
  if (isDemo) merged = merge(DEMO_SETTINGS, merged);

  for (const { file, values } of layers) {
    merged = merge(merged, withDenialsOf(merged, values));
    if (values.ledgerPath) merged.ledgerUrl = undefined;
    checkAgents(file, merged);
  }
  return merged;
}

/** A later file adds to what is denied, and takes nothing away. */
function withDenialsOf({ permissionPolicy: earlier }: ConfigFile, later: ConfigFile): ConfigFile {
  const added = later.permissionPolicy?.autoDeny;
  if (!added) return later;
  return merge(later, { permissionPolicy: { autoDeny: [...(earlier?.autoDeny ?? []), ...added] } });
}

function checkAgents(file: string, config: ConfigFile): void {
  const known = [...knownAgents(config).keys()];
  const unknown = (id: string): string =>
    `is not a known agent. Did you mean "${nearest(id, known)}"?`;

  for (const [id, entry] of Object.entries(config.agents ?? {})) {
    const { command, args, adapter, extends: base } = entry;
    if (base !== undefined && !known.includes(base)) {
      throw configError(file, `agents.${id}.extends "${base}" ${unknown(base)}`);
    }
    if (
      base !== undefined &&
      (command ??
        adapter ??
        config.agents?.[base]?.extends ??
        builtInAdapters().some((each) => each.id === id))
    ) {
      throw configError(
        file,
        `agents.${id}.extends makes another account of an agent. Give it a new id, no command or adapter, and an agent that is no account itself.`,
      );
    }
    if (entry.env && base === undefined) {
      throw configError(file, `agents.${id}.env needs "extends".`);
    }
    if (!known.includes(id)) {
      throw configError(
        file,
        `"agents.${id}" ${unknown(id)} A new one needs a command, adapter or extends.`,
      );
    }
    if (command && adapter) {
      throw configError(file, `agents.${id} has both a command and an adapter. Remove one.`);
    }
    if (args && !command) {
      throw configError(file, `agents.${id}.args needs a command. Did you mean "extraArgs"?`);
    }
  }
  for (const key of ["prefer", "exclude"] as const) {
    const stranger = config[key]?.find((id) => !known.includes(id));
    if (stranger) throw configError(file, `${key}: "${stranger}" ${unknown(stranger)}`);
  }
  const { defaultAgent = "auto" } = config;
  if (defaultAgent !== "auto" && !known.includes(defaultAgent)) {
    throw configError(file, `defaultAgent "${defaultAgent}" ${unknown(defaultAgent)}`);
  }
}

/** Each agent's id, and whether it is on unless a setting says otherwise. */
function knownAgents({ agents = {} }: ConfigFile): Map<string, boolean> {
  const known = new Map(builtInAdapters().map(({ id, optIn }) => [id, !optIn]));
  for (const [id, { command, adapter, extends: base }] of Object.entries(agents)) {
    if (command ?? adapter ?? base) known.set(id, true);
  }
  return known;
}

function skipNotice(file: string, keys: readonly string[], hasChanged: boolean): string {
  const why = hasChanged ? "has changed since you trusted it" : "is not trusted";
  const list = keys.slice(0, 12).join(", ") + (keys.length > 12 ? " and more" : "");
  return `${file} ${why}, so these were skipped: ${list}. Read it, then run \`stitchwork trust\`.`;
}

/** Where people keep skills for the agents themselves, in a project and at home. */
const USUAL_SKILL_FOLDERS = [".agents", ".claude", ".codex", ".gemini"].map(
  (name) => `${name}/skills`,
);

function findSkillFolders(
  { project, home, env }: Pick<Config, "project" | "home" | "env">,
  layers: readonly Layer[],
): string[] {
  const user = layers.find(({ file }) => dirname(file) === home);
  const chosen = layers.find((layer) => layer !== user)?.values.skillsDir;
  const ofUser = [
    user?.values.skillsDir ?? join(home, "skills"),
    ...USUAL_SKILL_FOLDERS.map((name) => resolvePath(home, `~/${name}`, env)),
    resolvePath(home, "~/.config/opencode/skills", env),
  ];
  return [
    ...(chosen ? [chosen] : project.folders.map((folder) => join(folder, "skills"))),
    ...project.folders.flatMap((folder) =>
      [...USUAL_SKILL_FOLDERS, ".opencode/skills"].map((name) => join(folder, name)),
    ),
    // The user's own folders may be links to anywhere.
    ...ofUser.map(realPath),
  ];
}
