import { realpathSync, statSync } from "node:fs";
import { basename } from "node:path";

import {
  agentError,
  describeExit,
  type Host,
  remember,
  requireVersion,
} from "@stitchwork/core/adapter";

import { refusePureMode } from "./v1/plugin.ts";

const OLDEST = { 1: "1.18.33", 2: "2.2.5" };
const LARGEST_LAUNCHER_BYTES = 1_000_000;

/** OpenCode 1 and 2 have one command, and differ in their server, plugins and records. */
export type Major = keyof typeof OLDEST;

/** The installed version. It throws for an OpenCode that a run would refuse. */
export async function readVersion(host: Host): Promise<string> {
  const printed = await printedVersion(host);
  if (majorIn(printed) === 1) refusePureMode(host);
  return checkVersion(printed);
}

export async function installedMajor(host: Host): Promise<Major> {
  return majorIn(await printedVersion(host));
}

/** Judges what OpenCode says of its version. */
export function checkVersion(printed: string): string {
  const version = requireVersion("OpenCode", printed, OLDEST[majorIn(printed)]);
  if (version === "unknown" || Number.parseInt(version) in OLDEST) return version;
  const message = `Stitchwork cannot drive OpenCode ${version}. Update Stitchwork, or install OpenCode 1 or 2.`;
  throw agentError({ kind: "unavailable", message });
}

function majorIn(printed: string): Major {
  return /(\d+)\.\d+\.\d+/.exec(printed)?.[1] === "2" ? 2 : 1;
}

function printedVersion(host: Host): Promise<string> {
  const command = host.requireBinary("opencode");
  async function ask(): Promise<string> {
    const exit = await host.probe({ command, args: ["--version"], watch: [command] });
    if (exit.exitCode !== 0) throw new Error(describeExit(exit));
    return exit.stdout;
  }
  // Asking takes up to a second. A launcher stays the same when the program behind it is replaced.
  const file = realpathSync(command);
  const isProgram =
    basename(file).startsWith("opencode") && statSync(file).size > LARGEST_LAUNCHER_BYTES;
  return isProgram ? remember(host, [file], ask) : ask();
}
