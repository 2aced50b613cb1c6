import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

import { spawn } from "cross-spawn";

import type { ProcessSpec } from "../process/agent-process.ts";
import { familyOf, isAlive, isStopped } from "../process/process-table.ts";
import { forceRedraw, saveTerminal } from "./terminal.ts";

const FAMILY_MEMORY_MS = 1000;
/** The time that a UI gets to run its own closing hooks. */
const CLOSING_MS = 1500;

/**
 * A program that has this process's terminal, as if the shell had started it. No watchdog marks it:
 * what the user starts from it, such as a server, may outlive it.
 */
export class UiProcess {
  readonly exited: Promise<number>;
  readonly #child: ChildProcess;
  readonly #restoreTerminal = saveTerminal();
  #family = { at: 0, pids: [] as number[] };
  #paused: number[] = [];

  constructor({ command, args, cwd, env }: ProcessSpec) {
    const child: ChildProcess = spawn(command, args, { cwd, env, stdio: "inherit" });
    this.#child = child;
    const handlers = Object.entries({
      // The terminal sends these to the UI too.
      SIGINT: () => {},
      SIGQUIT: () => {},
      SIGTERM: () => this.#pass("SIGTERM"),
      SIGHUP: () => this.#pass("SIGHUP"),
      SIGCHLD: () => this.#followStop(),
    });
    for (const [signal, handler] of handlers) process.on(signal, handler);
    this.exited = once(child, "exit")
      .then(() => child.exitCode ?? 128 + constants.signals[child.signalCode ?? "SIGKILL"])
      .finally(() => handlers.forEach(([signal, handler]) => process.off(signal, handler)));
  }

  /** Its id and its descendants', as they were within the last second. */
  readonly pids = (): number[] => {
    if (Date.now() - this.#family.at > FAMILY_MEMORY_MS) {
      this.#family = { at: Date.now(), pids: this.#everyPid() };
    }
    return this.#family.pids;
  };

  pause(): void {
    this.#paused = this.#everyPid();
    signalAll(this.#paused, "SIGSTOP");
  }

  async resume(): Promise<void> {
    this.#thaw();
    await forceRedraw();
  }

  async end(): Promise<void> {
    const pids = this.#everyPid();
    signalAll(pids, "SIGTERM");
    this.#thaw();
    const deadline = performance.now() + CLOSING_MS;
    while (pids.some(isAlive) && performance.now() < deadline) await sleep(10);
    signalAll(pids.filter(isAlive).flatMap(familyOf), "SIGKILL");
    await this.exited;
    this.#restoreTerminal();
  }

  #everyPid(): number[] {
    const { pid, exitCode, signalCode } = this.#child;
    // An id that has been given back may be another process's by now.
    return pid === undefined || (exitCode ?? signalCode) !== null ? [] : familyOf(pid);
  }

  #thaw(): void {
    signalAll(this.#paused.splice(0).reverse(), "SIGCONT");
  }

  #pass(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
    this.#thaw();
  }

  /** A UI that handles Ctrl-Z may stop only itself, and the shell waits for this process. */
  #followStop(): void {
    const { pid } = this.#child;
    if (pid && this.#paused.length === 0 && isStopped(pid)) process.kill(0, "SIGTSTP");
  }
}

function signalAll(pids: readonly number[], signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch {
      // It has ended by itself.
    }
  }
}
