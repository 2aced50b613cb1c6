// Finds out whether an agent started this process, even through a CLI that filters the environment.
import { readFileSync } from "node:fs";

import type { Environment } from "@stitchwork/core";

const INHERITED = ["DEPTH", "CEILING", "PARENT", "HOME"].map((name) => `STITCHWORK_${name}`);

/** How a subagent's own `stitchwork` gets back to the hub that runs that subagent. */
export interface Parent {
  readonly folder: string;
  readonly token: string;
}

/** The variable that leads a subagent's descendants to its hub. */
export function parentVariable({ folder, token }: Parent, depth: number): Environment {
  return { STITCHWORK_PARENT: `${depth}:${token}:${encodeURIComponent(folder)}` };
}

/** The subagent that started this process, if one did. */
export function parentOf(env: Environment): Parent | undefined {
  const [depth, token, folder] = env.STITCHWORK_PARENT?.split(":") ?? [];
  // An agent further down inherits the variable, but not the identity.
  if (!token || !folder || depth !== env.STITCHWORK_DEPTH) return undefined;
  return { token, folder: decodeURIComponent(folder) };
}

/** Whether an agent started this process. */
export function isNested(env: Environment): boolean {
  return Number(env.STITCHWORK_DEPTH) > 0;
}

/** Copies into this process's environment what the nearest agent above it was given. */
export function adoptLineage(): void {
  if (isNested(process.env) || process.platform === "win32") return;
  const read = process.platform === "linux" ? readFromProc : readFromPs;
  for (let pid = process.ppid; pid > 1;) {
    const { parent, variables } = read(pid);
    const env = Object.fromEntries(
      variables
        .map((variable) => variable.split(/=(.*)/s, 2) as [string, string])
        .filter(([name]) => INHERITED.includes(name)),
    );
    if (isNested(env)) return void Object.assign(process.env, env);
    pid = parent;
  }
}

interface Ancestor {
  readonly parent: number;
  readonly variables: string[];
}

function readFromProc(pid: number): Ancestor {
  const file = (name: string): string => orNothing(() => readFileSync(`/proc/${pid}/${name}`));
  const parent = Number(/^PPid:\s*(\d+)/m.exec(file("status"))?.[1]);
  return { parent, variables: file("environ").split("\0") };
}

function readFromPs(pid: number): Ancestor {
  const { execFileSync } = process.getBuiltinModule("node:child_process");
  const args = ["-wwE", "-o", "ppid=,command=", "-p", String(pid)];
  const line = orNothing(() => execFileSync("/bin/ps", args)).trim();
  return { parent: Number.parseInt(line), variables: line.split(/ (?=\w+=)/) };
}

/** A process that has ended, or is another user's, has nothing to say. */
function orNothing(read: () => Buffer): string {
  try {
    return read().toString();
  } catch {
    return "";
  }
}
