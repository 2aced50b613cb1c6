import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import type { Environment } from "@stitchwork/core";
import { stitchworkHome } from "@stitchwork/core/base";

import { findProject, inMainCheckout, type Project } from "./places.ts";
import { parseConfig, readConfigText } from "./read-file.ts";

/** Which project, for which user. */
interface TrustSource {
  readonly cwd: string;
  readonly env: Environment;
}

/** What trust was given to, or taken from. */
export interface TrustGrant {
  readonly project: string;
  /** The config file whose present content the trust is bound to. */
  readonly file: string | undefined;
}

/** `changed`: it was trusted, and then its config file was edited. */
export type TrustState = "trusted" | "changed" | "untrusted";

/** Lets a project's config, vendor hooks and MCP servers apply until its config file changes. */
export function grantTrust({ cwd, env }: TrustSource): TrustGrant {
  const project = findProject(cwd);
  const text = textOf(project);
  if (project.file) parseConfig(project.file, text, env);
  const record = recordFile(project, env);
  mkdirSync(dirname(record), { recursive: true, mode: 0o700 });
  writeFileSync(record, recordOf(project, text), { mode: 0o600 });
  return { project: project.root, file: project.file };
}

/** Undoes {@link grantTrust}. */
export function revokeTrust({ cwd, env }: TrustSource): TrustGrant {
  const project = findProject(cwd);
  rmSync(recordsOf(project, env), { recursive: true, force: true });
  return { project: project.root, file: project.file };
}

/** Pass the `text` that is being applied, so that no edit can slip in after the check. */
export function trustState(project: Project, env: Environment, text?: string): TrustState {
  if (!existsSync(join(stitchworkHome(env), "trust"))) return "untrusted";
  const record = recordFile(project, env);
  const main = existsSync(dirname(record)) ? undefined : inMainCheckout(project);
  if (main) return trustState(main, env, text ?? textOf(project));
  if (!existsSync(record)) return existsSync(dirname(record)) ? "changed" : "untrusted";
  const isSame = readFileSync(record, "utf8") === recordOf(project, text ?? textOf(project));
  return isSame ? "trusted" : "changed";
}

function textOf({ file }: Project): string {
  return file === undefined ? "" : readConfigText(file);
}

function recordsOf({ root }: Project, env: Environment): string {
  return join(stitchworkHome(env), "trust", digest(root));
}

// One file for each grant, so that two commands never overwrite each other.
export function recordFile(project: Project, env: Environment): string {
  return join(recordsOf(project, env), `${digest(project.file ?? "")}.json`);
}

function recordOf({ root, file }: Project, text: string): string {
  return `${JSON.stringify({ project: root, file, sha256: digest(text) })}\n`;
}

export function digest(text: string): string {
  return process.getBuiltinModule("node:crypto").hash("sha256", text);
}
