import type { ChildProcessWithoutNullStreams } from "node:child_process";
import type { Socket } from "node:net";
import { basename } from "node:path";

import { spawn } from "cross-spawn";
import { EventEmitter } from "eventemitter3";

import { messageOf } from "../base/errors.ts";
import type { Environment } from "../base/home.ts";
import { parseJsonObject, splitLines } from "../base/lines.ts";
import { straysOf } from "./process-table.ts";
import type { Reaper } from "./reaper.ts";

const KEPT_DIAGNOSTIC_LENGTH = 4000;
/** A process to start. No shell is involved. */
export interface ProcessSpec {
  readonly command: string;
  readonly args: readonly string[];
  /** By default the user's home, so that no project is loaded by accident. */
  readonly cwd?: string;
  /** Changes to {@link Host.env}. */
  readonly env?: Environment;
}

/** A descendant that inherited the pipes can hold them open after the process has gone. */
const DRAIN_MS = 200;

/** How a process ended. */
export interface ProcessExit {
  readonly exitCode: number | null;
  /** The end of its stderr, and of what it printed that is not protocol. */
  readonly stderr: string;
  /** One line that names the program and says how it ended. */
  readonly summary: string;
}

interface ProcessEvents {
  diagnostic: [text: string];
  exit: [exit: ProcessExit];
}

/** A supervised child process. It never keeps the host program alive. */
export class AgentProcess extends EventEmitter<ProcessEvents> {
  /** Resolves once the process has ended and its output has been read. It never rejects. */
  readonly exited: Promise<ProcessExit>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #mark: string | undefined;
  readonly #endTree: () => Promise<void>;
  #diagnostics = "";
  #fault: string | undefined;
  #stopped: Promise<void> | undefined;

  constructor({ command, args, cwd, env }: ProcessSpec, reaper: Reaper) {
    super();
    const tree = reaper.adopt();
    const child = spawn(command, args, {
      cwd,
      env: { ...env, ...tree.env },
      // Ctrl-C goes to the host alone, which stops its agents in order.
      detached: process.platform !== "win32",
      windowsHide: true,
    });
    if (!child.stdin) {
      child.on("error", () => {});
      throw new Error(`${command} could not start: too many files are open. Raise ulimit -n.`);
    }
    this.#child = child;
    this.#mark = tree.mark;
    this.#endTree = () => tree.end(child);
    this.exited = this.#watchExit(basename(command));

    child.stdin.on("error", () => {});
    child.stdout.setEncoding("utf8");
    child.stderr.setEncoding("utf8");
    child.stderr.on("data", (text: string) => this.#guard(() => this.diagnose(text)));
    child.unref();
    for (const pipe of [child.stdin, child.stdout, child.stderr]) (pipe as Socket).unref();
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  /** Whether a command of its own has left a process in the background. */
  get hasStrays(): boolean {
    const { pid } = this.#child;
    return pid !== undefined && this.#mark !== undefined && straysOf(pid, this.#mark).length > 0;
  }

  /** Writes one line of JSON to its stdin. */
  send(message: unknown): void {
    // JSON allows these two raw, but node:readline, which many agents use, ends a line at them.
    const line = JSON.stringify(message)
      .replaceAll("\u2028", "\\u2028")
      .replaceAll("\u2029", "\\u2029");
    this.#child.stdin.write(`${line}\n`);
  }

  endInput(text = ""): void {
    this.#child.stdin.end(text);
  }

  /** Reads stdout as it arrives. A listener that throws ends the process. */
  onOutput(listener: (text: string) => void): void {
    this.#child.stdout.on("data", (text: string) => {
      if (this.#fault === undefined) this.#guard(() => listener(text));
    });
  }

  onLine(listener: (line: string) => void): void {
    this.onOutput(splitLines(listener));
  }

  /** Reads one JSON object a line. Any other line is kept as a diagnostic. */
  onMessage(listener: (message: Record<string, unknown>) => void): void {
    this.onLine((line) => {
      const message = parseJsonObject(line);
      if (message) listener(message);
      else if (line.trim()) this.diagnose(`${line}\n`);
    });
  }

  /** Keeps text that may explain a later failure. */
  diagnose(text: string): void {
    const tail = text.slice(-KEPT_DIAGNOSTIC_LENGTH);
    this.#diagnostics = (this.#diagnostics + tail).slice(-KEPT_DIAGNOSTIC_LENGTH);
    this.emit("diagnostic", tail);
  }

  /** Ends the process and all its descendants: politely at first, by force after 1.5 s. */
  stop(): Promise<void> {
    this.#stopped ??= (async () => {
      this.#child.ref();
      await this.#endTree();
      // The sweep cannot recognise a process that has wiped its own environment.
      this.#child.kill("SIGKILL");
      await this.exited;
    })();
    return this.#stopped;
  }

  /** An adapter's listener that throws ends the process, rather than the host. */
  #guard(listen: () => void): void {
    try {
      listen();
    } catch (error) {
      this.#fault ??= `was stopped: ${messageOf(error)}`;
      void this.stop();
    }
  }

  #watchExit(name: string): Promise<ProcessExit> {
    const child = this.#child;
    const ended = new Promise<void>((resolve) => {
      child.on("error", (error) => {
        this.#fault ??= `could not start: ${error.message}`;
        resolve();
      });
      child.on("exit", () => {
        const drain = setTimeout(() => setImmediate(resolve), DRAIN_MS);
        child.on("close", () => {
          clearTimeout(drain);
          resolve();
        });
      });
    });
    return ended.then(() => {
      const { exitCode, signalCode } = child;
      const how = signalCode ? `was ended by ${signalCode}` : `exited with code ${exitCode}`;
      const summary = `${name} ${this.#fault ?? how}`;
      const exit = { exitCode, stderr: this.#diagnostics.trim(), summary };
      for (const pipe of [child.stdin, child.stdout, child.stderr]) pipe.destroy();
      // One at a time, so that a listener that throws keeps the news from no other.
      for (const listener of this.listeners("exit")) this.#guard(() => listener(exit));
      return exit;
    });
  }
}

/** How a process ended, with its last words. */
export function describeExit({ summary, stderr }: ProcessExit): string {
  return stderr ? `${summary}: ${stderr.slice(-1000)}` : `${summary}.`;
}
