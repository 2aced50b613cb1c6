import { StitchworkError } from "../base/errors.ts";
import type { Environment } from "../base/home.ts";
import type { Failure } from "../model/failure.ts";
import type { Host } from "../process/host.ts";

/** Finds the version in what a CLI printed, and throws if it is below `minimum`. */
export function requireVersion(name: string, printed: string, minimum: string): string {
  const found = /\d{1,9}\.\d{1,9}\.\d{1,9}/.exec(printed)?.[0];
  if (found === undefined) return "unknown";
  if (found.localeCompare(minimum, "en", { numeric: true }) >= 0) return found;
  const message = `${name} ${found} is too old. Update it to ${minimum} or later.`;
  const failure: Failure = { kind: "unavailable", message };
  throw new StitchworkError("AGENT_FAILED", message, { details: { failure, minimum } });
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
    async read(host) {
      const { stdout } = await host.probe({
        command: host.requireBinary(command(host)),
        args: ["--version"],
        env,
      });
      return check(stdout);
    },
  };
}
