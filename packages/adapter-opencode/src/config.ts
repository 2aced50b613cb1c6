import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

import {
  agentError,
  type ConversationOptions,
  foldersDownTo,
  type Host,
  type PlannedWork,
  readProjectFile,
} from "@stitchwork/core/adapter";
import { parse } from "jsonc-parser";

/** What a server is set up for. */
export type ServerOptions = PlannedWork &
  Pick<ConversationOptions, "inheritMcpServers" | "confines">;

/** A rule, as OpenCode 2 writes it. */
export interface PermissionRule {
  readonly action: string;
  readonly resource: string;
  readonly effect: "allow" | "ask" | "deny";
}

/** What the adapter reads or sets of OpenCode's config. OpenCode 2 reads the plural keys as well. */
export interface Config {
  readonly model?: string | { readonly providerID: string; readonly model: string };
  readonly shell?: string;
  readonly default_agent?: string;
  readonly permission?: unknown;
  readonly permissions?: readonly PermissionRule[];
  readonly tools?: Readonly<Record<string, unknown>>;
  readonly agent?: Readonly<Record<string, Pick<Config, "permission" | "tools">>>;
  readonly agents?: Readonly<Record<string, Pick<Config, "permissions">>>;
  readonly instructions?: readonly string[];
  readonly provider?: Readonly<
    Record<string, { readonly options?: { readonly apiKey?: unknown } }>
  >;
  readonly providers?: Readonly<
    Record<string, { readonly settings?: { readonly apiKey?: unknown } }>
  >;
  readonly mcp?: Readonly<Record<string, object>>;
  readonly experimental?: object;
  readonly plugin?: readonly unknown[];
  readonly plugins?: readonly unknown[];
}

const CONFIG_NAMES = ["opencode.json", "opencode.jsonc"];
const DEFINITION_FOLDERS = ["agent", "mode", "plugin", "tool", "skill"].flatMap((name) => [
  name,
  `${name}s`,
]);

/** A path in the folder where OpenCode keeps its logins and its database. */
export function dataFile({ env, home }: Host, name: string): string {
  return join(env.XDG_DATA_HOME || join(home, ".local", "share"), "opencode", name);
}

/** The existing files that a server reads once, when it loads the conversation's directory. */
export function startupFiles(host: Host, options: PlannedWork): string[] {
  const definitions = entriesOf(configFolders(host, options), DEFINITION_FOLDERS);
  return [...configFiles(host, options), ...definitions];
}

/** The model that OpenCode is set to use, as `provider/model`. */
export function configuredModel(host: Host, options?: PlannedWork): string | undefined {
  const chosen = readConfigs(host, options).findLast(({ model }) => model)?.model;
  return typeof chosen === "object" ? `${chosen.providerID}/${chosen.model}` : chosen;
}

/** The names of the agents, in the order in which OpenCode looks for its default one. */
export function definedAgents(host: Host, options: PlannedWork): string[] {
  const configs = readConfigs(host, options);
  const chosen = configs.flatMap(({ default_agent: name }) => name ?? []).slice(-1);
  return [
    ...chosen,
    "build",
    "plan",
    "general",
    "explore",
    ...configs.flatMap(({ agent, agents }) => Object.keys({ ...agent, ...agents })),
  ];
}

export function databaseFile(host: Host): string {
  return resolve(dataFile(host, ""), host.env.OPENCODE_DB || "opencode.db");
}

/** A file or folder of the project through which OpenCode would run code. */
export function projectCode(cwd: string, host: Host): string | undefined {
  // OpenCode 2 does not stop at the repository's root.
  return foldersDownTo(cwd)
    .filter((folder) => folder !== host.home)
    .flatMap((folder) => [...CONFIG_NAMES, ".opencode"].map((name) => join(folder, name)))
    .find(existsSync);
}

/** The config that the user gives in the environment. */
export function inlineConfig(host: Host): Config {
  return parseConfig(host.env.OPENCODE_CONFIG_CONTENT);
}

export function configuredShell(host: Host, work: PlannedWork): string | undefined {
  return readConfigs(host, work).findLast(({ shell }) => shell)?.shell;
}

export function mcpServerNames(host: Host, work: PlannedWork): string[] {
  return readConfigs(host, work).flatMap(({ mcp = {} }) =>
    Object.entries(mcp).flatMap(([name, value]) => {
      // OpenCode 2 has two keys of its own here, and OpenCode 1 may have servers of those names.
      if (!["servers", "timeout"].includes(name) || "type" in Object(value)) return [name];
      return name === "servers" ? Object.keys(value ?? {}) : [];
    }),
  );
}

/** Whether the config gives a provider a key, which comes before any login. */
export function hasConfiguredKey(host: Host, provider: string, work?: PlannedWork): boolean {
  return readConfigs(host, work).some(
    (config) =>
      config.provider?.[provider]?.options?.apiKey ||
      config.providers?.[provider]?.settings?.apiKey,
  );
}

/** The entries of `instructions` in the user's config, and in that of an untrusted project. */
export function listedInstructions(
  cwd: string,
  host: Host,
): Record<"ofUser" | "ofProject", string[]> {
  const ofProject = projectConfigs(cwd, host).map(([, config]) => config);
  const entries = (configs: Config[]): string[] =>
    configs
      .flatMap(({ instructions }) => instructions ?? [])
      .filter((entry) => typeof entry === "string");
  return { ofUser: entries(readConfigs(host)), ofProject: entries(ofProject) };
}

/** The user's configs and then the project's, each with its file, whether or not the project is trusted. */
export function allConfigs(cwd: string, host: Host): [file: string, config: Config][] {
  return [
    ...configFiles(host).map((file): [string, Config] => [file, readConfig(file)]),
    ...projectConfigs(cwd, host),
  ];
}

function projectConfigs(cwd: string, host: Host): [file: string, config: Config][] {
  const folders = searchedFolders(cwd).flatMap((folder) =>
    folder === host.home ? [folder] : [folder, join(folder, ".opencode")],
  );
  return folders
    .flatMap(configsIn)
    .filter((file) => existsSync(file))
    .map((file) => [file, parseConfig(readProjectFile(cwd, file))]);
}

/** Where OpenCode keeps its skills, and the long outputs of its tools. */
export function ownFolders(host: Host): string[] {
  const skills = [...configFolders(host), join(host.home, ".claude"), join(host.home, ".agents")];
  return [
    dataFile(host, "tool-output"),
    dataFile(host, "shell"),
    ...skills.flatMap((folder) => [join(folder, "skills"), join(folder, "skill")]),
  ];
}

/** OpenCode 1 imports a project's plugins even with its project config off, and has no switch. */
export function refuseUntrustedPlugins({ cwd, trusted }: ConversationOptions, host: Host): void {
  if (trusted) return;
  const folders = searchedFolders(cwd).filter((folder) => folder !== host.home);
  const dotFolders = folders.map((folder) => join(folder, ".opencode"));
  const found =
    entriesOf(dotFolders, ["plugin", "plugins"]).find((file) => /\.[jt]s$/i.test(file)) ??
    [...folders, ...dotFolders].flatMap(configsIn).filter(existsSync).find(namesPlugins);
  if (found === undefined) return;
  const message = `OpenCode would run plugin code from ${found}, and this project is not trusted. Read the file, then run "stitchwork trust" (in the SDK, set trustProject).`;
  throw agentError({ kind: "unavailable", message });
}

function namesPlugins(file: string): boolean {
  const { plugin, plugins } = readConfig(file);
  return Boolean(plugin?.length || plugins?.length);
}

function readConfigs(host: Host, options?: PlannedWork): Config[] {
  return [...configFiles(host, options).map(readConfig), inlineConfig(host)];
}

function readConfig(file: string): Config {
  return statSync(file).isFile() ? parseConfig(new TextDecoder().decode(readFileSync(file))) : {};
}

function configsIn(folder: string): string[] {
  return CONFIG_NAMES.map((name) => join(folder, name));
}

function entriesOf(folders: readonly string[], subfolders: readonly string[]): string[] {
  return folders
    .flatMap((folder) => subfolders.map((name) => join(folder, name)))
    .filter((folder) => existsSync(folder) && statSync(folder).isDirectory())
    .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
}

/** Broken text is for OpenCode to complain about. */
export function parseConfig(text = ""): Config {
  return (parse(text) as Config | undefined) ?? {};
}

function configFiles(host: Host, options?: PlannedWork): string[] {
  const [global = "", ...others] = configFolders(host, options);
  return [
    join(global, "config.json"),
    ...configsIn(global),
    host.env.OPENCODE_CONFIG ?? "",
    ...[...trustedFolders(options), ...others].flatMap(configsIn),
  ].filter(existsSync);
}

function configFolders({ env, home }: Host, options?: PlannedWork): string[] {
  return [
    join(env.XDG_CONFIG_HOME || join(home, ".config"), "opencode"),
    ...[...trustedFolders(options), home].map((folder) => join(folder, ".opencode")),
    ...(env.OPENCODE_CONFIG_DIR ? [env.OPENCODE_CONFIG_DIR] : []),
  ];
}

function trustedFolders(options?: PlannedWork): string[] {
  return options?.trusted ? searchedFolders(options.cwd) : [];
}

/** Where OpenCode 1 looks for a project's config: up to the repository's root, or else all the way. */
export function searchedFolders(cwd: string): string[] {
  const isTop = dirname(cwd) === cwd || existsSync(join(cwd, ".git"));
  return isTop ? [cwd] : [...searchedFolders(dirname(cwd)), cwd];
}
