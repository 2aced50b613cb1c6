import { realpathSync, statSync } from "node:fs";
import { sep } from "node:path";

import { StitchworkError } from "../base/errors.ts";
import type { Environment } from "../base/home.ts";
import type { Failure } from "../model/failure.ts";
import { describeExit } from "../process/agent-process.ts";
import type { Host } from "../process/host.ts";
import { remember } from "./support-file.ts";

const LARGEST_LAUNCHER_BYTES = 1_000_000;

/** Finds the version in what a CLI printed, and throws if it is below `minimum`. */
export function requireVersion(name: string, printed: string, minimum: string): string {
  const found = /\d{1,9}\.\d{1,9}\.\d{1,9}/.exec(printed)?.[0];
  if (found === undefined) return "unknown";
  if (isAtLeast(found, minimum)) return found;
  const message = `${name} ${found} is too old. Update it to ${minimum} or later.`;
  const failure: Failure = { kind: "unavailable", message };
  throw new StitchworkError("AGENT_FAILED", message, { details: { failure, minimum } });
}

/** Compares two versions, such as `1.10.0` and `1.9.2`. A collator would take 10 ms to load. */
export function isAtLeast(version: string, minimum: string): boolean {
  const padded = (text: string): string => text.replaceAll(/\d+/g, (part) => part.padStart(9, "0"));
  return padded(version) >= padded(minimum);
}

/** A CLI whose version matters. */
export interface VersionedCli {
  /** Its name for people. */
  readonly name: string;
  readonly minimum: string;
  /** The name of its program. */
  readonly command: (host: Host) => string;
  readonly env?: Environment;
}

/** The two ways to learn a CLI's version. Both throw for one that is too old. */
export interface VersionCheck {
  /** Asks the program with `--version`. It serves as an adapter's `version`. */
  readonly read: (host: Host) => Promise<string>;
  /** Judges what the program said in a handshake. */
  readonly check: (printed: string) => string;
}

export function versionCheck({ name, minimum, command, env }: VersionedCli): VersionCheck {
  const check = (printed: string): string => requireVersion(name, printed, minimum);
  return {
    check,
    read: async (host) => check(await printedVersion(host, command(host), env)),
  };
}

/** What a program prints for `--version`, which it is asked only once where that is safe. */
export function printedVersion(host: Host, name: string, env?: Environment): Promise<string> {
  const command = host.requireBinary(name);
  async function ask(): Promise<string> {
    const exit = await host.probe({ command, args: ["--version"], env });
    if (exit.exitCode !== 0) throw new Error(describeExit(exit));
    return exit.stdout;
  }
  // A launcher, or a version manager's shim, stays the same when the program behind it is replaced.
  const file = realpathSync(command);
  const isNamed = file
    .split(sep)
    .slice(-3)
    .some((part) => part.startsWith(name));
  const isProgram = isNamed && statSync(file).size > LARGEST_LAUNCHER_BYTES;
  return isProgram ? remember(host, [file], ask) : ask();
}
