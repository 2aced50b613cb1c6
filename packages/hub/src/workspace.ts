// Where a workspace's state lives. `serve` loads this file, so it imports nothing heavy.
import { hash, randomUUID } from "node:crypto";
import {
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmdirSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";

import type { Environment } from "@stitchwork/core";
import { stitchworkHome } from "@stitchwork/core/base";

/** The files of one set of roots. */
export interface Workspace {
  /** The hash of its roots, as a UUID. MCP clients know it as the root agent's id. */
  readonly id: string;
  readonly folder: string;
  /** `isLocked` on this path tells whether the hub runs. */
  readonly journalPath: string;
  readonly recordPath: string;
  readonly logPath: string;
}

/** What `hub.json` says about the latest hub. It stays when that hub stops. */
export interface HubRecord {
  /** New for every start. */
  readonly instanceId: string;
  readonly pid: number;
  readonly version: string;
  readonly roots: readonly string[];
}

/** The workspace of these real paths, in any order. Nothing is created. */
export function workspaceOf(roots: readonly string[], env: Environment = process.env): Workspace {
  return workspaceAt(join(workspacesFolder(env), idOf(roots)));
}

/** A new name for the folder of a hub that serves one client. Nothing is created. */
export function privateHubFolder(): string {
  return join(tmpdir(), `stitchwork-hub-${randomUUID()}`);
}

/** Whether Stitchwork named this folder for the hub of these roots, or with none for a private one. */
export function isHubFolder(folder: string, roots: readonly string[]): boolean {
  const name = basename(folder);
  return roots.length > 0 ? name === idOf(roots) : /^stitchwork-hub-[\da-f-]{36}$/.test(name);
}

/** Removes a private hub's own files, and then its folder if they were all that it held. */
export function removeHubFolder({ folder, recordPath, logPath }: Workspace): void {
  for (const file of [recordPath, logPath]) rmSync(file, { force: true });
  if (readdirSync(folder).length === 0) rmdirSync(folder);
}

/** The workspace whose files are in this folder. */
export function workspaceAt(folder: string): Workspace {
  return {
    id: basename(folder),
    folder,
    journalPath: join(folder, "journal.db"),
    recordPath: join(folder, "hub.json"),
    logPath: join(folder, "hub.log"),
  };
}

/** Every workspace of this user that has a journal. */
export function listWorkspaces(env: Environment = process.env): Workspace[] {
  const parent = workspacesFolder(env);
  const names = existsSync(parent) ? readdirSync(parent).sort() : [];
  const workspaces = names.map((name) => workspaceAt(join(parent, name)));
  return workspaces.filter(({ journalPath }) => existsSync(journalPath));
}

/** Undefined when the file is missing or cut short. */
export function readHubRecord({ recordPath }: Workspace): HubRecord | undefined {
  try {
    return JSON.parse(readFileSync(recordPath, "utf8")) as HubRecord;
  } catch {
    return undefined;
  }
}

/** Readers see the old record or the new one, never a part. */
export function writeHubRecord({ recordPath }: Workspace, record: HubRecord): void {
  writeFileSync(`${recordPath}.new`, JSON.stringify(record), { mode: 0o600 });
  renameSync(`${recordPath}.new`, recordPath);
}

/** STITCHWORK_HOME as a full path, if it is set, for a process that starts in another folder. */
export function homeVariable(env: Environment): Environment {
  return env.STITCHWORK_HOME ? { STITCHWORK_HOME: stitchworkHome(env) } : {};
}

function idOf(roots: readonly string[]): string {
  const digest = hash("sha256", JSON.stringify([...new Set(roots)].sort()));
  return digest.replace(/^(.{8})(.{4})(.{3})(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5");
}

function workspacesFolder(env: Environment): string {
  return join(stitchworkHome(env), "workspaces");
}
