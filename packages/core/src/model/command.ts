import type { SessionSettings } from "./input.ts";

/** A command to run as `verify` would be run. */
export interface CommandRequest extends Pick<
  SessionSettings,
  "cwd" | "permissions" | "deny" | "addDirs" | "timeoutSeconds"
> {
  readonly command: string;
  /** Only finds out whether the caller may run it. */
  readonly dryRun?: boolean;
  /** Ends the command, and makes the call reject. */
  readonly signal?: AbortSignal;
}

/** How one run of a command went. */
export interface CommandResult {
  /** The last 8,000 characters of all that it printed. */
  output: string;
  exitCode?: number;
  /** What went wrong, as words that follow the command: "failed with exit code 1". Absent if it passed. */
  fault?: string;
}

/** Wraps each run of `verify`, so as to get the folder ready and to tidy it afterwards. */
export type AroundVerify = (run: () => Promise<CommandResult>) => Promise<CommandResult>;
