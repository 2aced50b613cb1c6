// How the command ends. main.ts loads this file, so it imports nothing heavy.
import { constants } from "node:os";

import { type ErrorCode, StitchworkError } from "@stitchwork/core/base";

import { stderr, stdout } from "./terminal/output.ts";
import { clean } from "./terminal/text.ts";

/** The exit codes. After a signal, the code is 128 plus its number. */
export const EXIT = { ok: 0, failed: 1, usage: 2, denied: 3 } as const;

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

const USAGE_ERRORS: readonly ErrorCode[] = [
  "INVALID_ARGUMENT",
  "INVALID_CONFIG",
  "SANDBOX_UNAVAILABLE",
  "SCHEMA_INVALID",
  "SKILL_NOT_FOUND",
  "TASK_NOT_FOUND",
];

const JSON_ERRORS: readonly ErrorCode[] = [
  ...USAGE_ERRORS,
  "SESSION_BUSY",
  "CHANGES_NOT_FOUND",
  "UNDO_CONFLICT",
  "AGENT_UNAVAILABLE",
  "TASK_BUSY",
  "TASKS_UNAVAILABLE",
  "APPLY_CONFLICT",
  "APPLY_CHECK_FAILED",
];

/** Prints an error in one line, or with its stack if it is a fault of ours. Gives the exit code. */
export function reportError(error: unknown): number {
  const isExpected = StitchworkError.is(error) || (error instanceof Error && "syscall" in error);
  const text = isExpected ? error.message : String((error as Error | undefined)?.stack ?? error);
  stderr.line(`${stderr.paint("red", "error:")} ${clean(text)}`);
  if (StitchworkError.is(error) && JSON_ERRORS.includes(error.code)) reportAsJson(error.toJSON());
  return StitchworkError.is(error) && USAGE_ERRORS.includes(error.code) ? EXIT.usage : EXIT.failed;
}

/** A program that asked for JSON gets it for an error too, even where the flags could not be parsed. */
export function reportAsJson(error: { code: ErrorCode; message: string }): void {
  const flags = process.argv.slice(0, [...process.argv, "--"].indexOf("--"));
  if (flags.includes("--events")) stdout.json({ type: "error", error }, 0);
  else if (flags.includes("--json") && stdout.isBlank) stdout.json({ error });
}

/** A request to stop, and the exit code for it once there has been one. */
export interface Interruption {
  readonly signal: AbortSignal;
  readonly exitCode: number | undefined;
}

/** Turns the first signal into an abort, so that a command can tidy up. A second ends it at once. */
export function catchInterruption(): Interruption {
  const controller = new AbortController();
  const state = { signal: controller.signal, exitCode: undefined as number | undefined };
  for (const name of SIGNALS) {
    process.on(name, () => {
      if (state.exitCode !== undefined) process.exit(state.exitCode);
      state.exitCode = 128 + constants.signals[name];
      controller.abort();
    });
  }
  return state;
}

/** Ends the process once its output is out, even if a third party's adapter has left a handle open. */
export async function exitWhenFlushed(): Promise<void> {
  const lost = await stdout.flush();
  if (lost) {
    stderr.line(
      `${stderr.paint("red", "error:")} The output could not be written (${lost.message}).`,
    );
    process.exitCode ||= EXIT.failed;
  }
  await stderr.flush();
  process.exit();
}
