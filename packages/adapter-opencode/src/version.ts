import { agentError, type Host, printedVersion, requireVersion } from "@stitchwork/core/adapter";

import { refusePureMode } from "./v1/plugin.ts";

const OLDEST = { 1: "1.18.33", 2: "2.2.5" };

/** OpenCode 1 and 2 have one command, and differ in their server, plugins and records. */
export type Major = keyof typeof OLDEST;

/** The installed version. It throws for an OpenCode that a run would refuse. */
export async function readVersion(host: Host): Promise<string> {
  const printed = await printedVersion(host, "opencode");
  if (majorIn(printed) === 1) refusePureMode(host);
  return checkVersion(printed);
}

export async function installedMajor(host: Host): Promise<Major> {
  return majorIn(await printedVersion(host, "opencode"));
}

/** Judges what OpenCode says of its version. */
export function checkVersion(printed: string): string {
  const version = requireVersion("OpenCode", printed, OLDEST[majorIn(printed)]);
  if (version === "unknown" || Number.parseInt(version) in OLDEST) return version;
  const message = `Stitchwork cannot drive OpenCode ${version}. Update Stitchwork, or install OpenCode 1 or 2.`;
  throw agentError({ kind: "unavailable", message });
}

export function majorIn(printed: string): Major {
  return /(\d+)\.\d+\.\d+/.exec(printed)?.[1] === "2" ? 2 : 1;
}
