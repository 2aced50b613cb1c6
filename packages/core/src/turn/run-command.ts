import { stripVTControlCharacters } from "node:util";

import { Countdown, unlessAborted } from "../base/time.ts";
import type { CommandResult } from "../model/command.ts";
import { AgentProcess, type ProcessSpec } from "../process/agent-process.ts";
import { ProcessScope } from "../process/process-scope.ts";

const DEFAULT_TIMEOUT_SECONDS = 3600;
/** Test runners put what failed at the end. */
const KEPT_OUTPUT_LENGTH = 8000;

/** A command that has been allowed. */
interface CommandRun {
  readonly command: string;
  readonly launcher: string | undefined;
  readonly cwd: string;
  readonly timeoutSeconds: number | null | undefined;
  readonly idleSeconds: number;
  readonly signal: AbortSignal;
}

/** Runs a shell command to its end, and then ends the scope with whatever it left in the background. */
export async function runCommand(scope: ProcessScope, run: CommandRun): Promise<CommandResult> {
  try {
    return await watch(scope.spawn({ ...shellFor(run), cwd: run.cwd }), run);
  } finally {
    await scope.end("kill");
  }
}

async function watch(
  process: AgentProcess,
  { idleSeconds, timeoutSeconds = DEFAULT_TIMEOUT_SECONDS, signal }: CommandRun,
): Promise<CommandResult> {
  let output = "";
  let hang: string | undefined;
  const endAfter = (seconds: number, why: string): Countdown =>
    new Countdown(seconds * 1000, () => {
      hang ??= `was ended after ${seconds} s ${why}`;
      void process.stop();
    });
  const silence = endAfter(idleSeconds, "with no output (idleSeconds)");
  const deadline = endAfter(timeoutSeconds ?? Infinity, "(the timeout)");
  const hear = (text: string): void => {
    output = (output + text).slice(-KEPT_OUTPUT_LENGTH);
    silence.restart(idleSeconds * 1000);
  };
  process.on("diagnostic", hear).onOutput(hear);
  process.endInput();
  const { exitCode } = await unlessAborted(signal, process.exited).finally(() => {
    silence.pause();
    deadline.pause();
  });
  const failure = exitCode === null ? "was killed" : `failed with exit code ${exitCode}`;
  return {
    output: stripVTControlCharacters(output).toWellFormed().trim(),
    exitCode: exitCode ?? undefined,
    fault: hang ?? (exitCode === 0 ? undefined : failure),
  };
}

function shellFor({ command, launcher }: CommandRun): ProcessSpec {
  if (process.platform === "win32") {
    return { command: "powershell.exe", args: ["-NoProfile", "-Command", command] };
  }
  // One stream keeps the order in which it was printed.
  return { command: "/bin/sh", args: [launcher ?? "-c", `exec 2>&1\n${command}`] };
}
