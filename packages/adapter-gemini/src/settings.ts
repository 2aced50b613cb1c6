import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

import {
  type Host,
  type PlannedWork,
  projectFiles,
  readProjectFile,
} from "@stitchwork/core/adapter";
import { parse } from "jsonc-parser";

/** What the adapter needs from Gemini's `settings.json` files. */
export interface Settings {
  readonly authType: string | undefined;

  /** Whether the user has Gemini run in its own sandbox. */
  readonly wantsSandbox: boolean;
  /** Whether it goes on with paid credits, unasked, once the quota is spent. */
  readonly spendsCredits: boolean;
  readonly policyPaths: readonly string[];
  readonly mcpServers: Readonly<Record<string, { readonly trust?: boolean }>>;
}

interface SettingsFile {
  readonly security?: { readonly auth?: { readonly selectedType?: string } };
  readonly context?: {
    readonly fileName?: string | string[];
    readonly memoryBoundaryMarkers?: string[];
  };
  readonly policyPaths?: string[];
  readonly tools?: { readonly exclude?: unknown; readonly sandbox?: unknown };
  readonly billing?: { readonly overageStrategy?: string };
  readonly excludeTools?: unknown;
  readonly mcpServers?: Settings["mcpServers"];
}

/** A path in the folder where Gemini keeps the user's settings, login and chats. */
export function userFile(host: Host, ...path: string[]): string {
  return join(host.env.GEMINI_CLI_HOME || host.home, ".gemini", ...path);
}

/** The user's settings, and over them those of the conversation's project if it is trusted. */
export function readSettings(host: Host, options?: PlannedWork): Settings {
  const user = readFile(userFile(host, "settings.json"));
  const project = options?.trusted ? readFile(join(options.cwd, ".gemini", "settings.json")) : {};
  const policyPaths = [user, project].flatMap((file) => file.policyPaths ?? []);
  const sandbox =
    host.env.GEMINI_SANDBOX?.trim().toLowerCase() ||
    (project.tools?.sandbox ?? user.tools?.sandbox);
  const isOn =
    typeof sandbox === "object" ? (sandbox as { enabled?: unknown } | null)?.enabled : sandbox;
  return {
    // Inside its sandbox already, it starts no other.
    wantsSandbox: Boolean(isOn) && isOn !== "0" && isOn !== "false" && !host.env.SANDBOX,
    spendsCredits: (project.billing?.overageStrategy ?? user.billing?.overageStrategy) === "always",
    authType: project.security?.auth?.selectedType ?? user.security?.auth?.selectedType,

    policyPaths:
      policyPaths.length > 0
        ? policyPaths.map((path) => path.replace(/^~(?=\/|$)/, () => host.home))
        : [userFile(host, "policies")],
    mcpServers: { ...user.mcpServers, ...project.mcpServers },
  };
}

/** The names of the instruction files, and of what marks a project's root. Names alone run nothing. */
export function readContext(host: Host, cwd: string): { names: string[]; boundaries?: string[] } {
  const ofProject = parse(readProjectFile(cwd, join(cwd, ".gemini", "settings.json")) ?? "") as
    | SettingsFile
    | undefined;
  const context = { ...readFile(userFile(host, "settings.json")).context, ...ofProject?.context };
  const names = [context.fileName, "GEMINI.md"].flat().filter((name) => typeof name === "string");
  const markers = context.memoryBoundaryMarkers;
  return {
    names: [...new Set(names)],
    boundaries: Array.isArray(markers) ? markers.map(String) : undefined,
  };
}

/** The tools, and the commands, that the user's and the project's settings leave out, by file. */
export function readExclusions(host: Host, cwd: string): [file: string, entries: string[]][] {
  const own = userFile(host, "settings.json");
  const ofProject = projectFiles(cwd, [".gemini/settings.json"]).map(
    (file) => [file, parse(readProjectFile(cwd, file) ?? "") as SettingsFile | undefined] as const,
  );
  return [[own, readFile(own)] as const, ...ofProject].map(([file, settings]) => [
    file,
    [settings?.tools?.exclude, settings?.excludeTools]
      .flat()
      .filter((entry) => typeof entry === "string"),
  ]);
}

/** A broken file is for Gemini to complain about. */
function readFile(file: string): SettingsFile {
  if (!existsSync(file)) return {};
  return (parse(new TextDecoder().decode(readFileSync(file))) as SettingsFile | undefined) ?? {};
}
