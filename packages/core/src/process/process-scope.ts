import { EventEmitter } from "eventemitter3";

import { type Environment, userHome } from "../base/home.ts";
import type { AgentSettings } from "../model/settings.ts";
import { agentError } from "./agent-error.ts";
import type { AgentProcess, ProcessExit, ProcessSpec } from "./agent-process.ts";
import { findBinary } from "./find-binary.ts";
import type { ExecResult, ExecSpec, Host, ProbeSpec, SharedSpec } from "./host.ts";
import type { ProcessPool, ProcessUser, SharedProcess } from "./pool.ts";

/**
 * What becomes of a shared process when a conversation leaves: it stays warm, ends once its other
 * conversations have, or ends now.
 */
export type Ending = "keep" | "retire" | "kill";

/** The reason for an abort that only says that something is over. A new one would collect a stack. */
export const OVER: unknown = AbortSignal.abort().reason;

interface ScopeEvents {
  diagnostic: [text: string];
  /** A process that the conversation needs has ended. */
  exit: [exit: ProcessExit];
}

/** The {@link Host} of one conversation or query. It remembers the processes to let go of. */
export class ProcessScope extends EventEmitter<ScopeEvents> implements Host, ProcessUser {
  readonly id: string;
  readonly env: Environment;
  readonly home: string;
  readonly settings: AgentSettings;
  onRetired: ProcessUser["onRetired"] = async () => {};
  readonly #pool: ProcessPool;
  readonly #own: AgentProcess[] = [];
  readonly #shared: SharedProcess[] = [];
  readonly #commands = new Set<Promise<unknown>>();
  readonly #ended = new AbortController();

  constructor(pool: ProcessPool, { id, env, settings }: Pick<Host, "id" | "env" | "settings">) {
    super();
    this.id = id;
    this.#pool = pool;
    this.env = env;
    this.home = userHome(env);
    this.settings = settings;
  }

  findBinary(...names: (string | undefined)[]): string | undefined {
    for (const name of this.settings.binary ? [this.settings.binary] : names) {
      const path = name && findBinary(name, this.env);
      if (path) return path;
    }
    return undefined;
  }

  requireBinary(...names: (string | undefined)[]): string {
    const path = this.findBinary(...names);
    if (path) return path;
    const message = `${this.settings.binary ?? names.find(Boolean)} was not found. Install it, or set the agent's "binary".`;
    throw agentError({ kind: "unavailable", message });
  }

  spawn(spec: ProcessSpec): AgentProcess {
    const process = this.#pool.spawn(this.#complete(spec));
    this.#own.push(process);
    process.on("diagnostic", this.#onDiagnostic).on("exit", this.#onExit);
    return process;
  }

  async share<Connection>(spec: SharedSpec<Connection>): Promise<Connection> {
    const shared = this.#pool.join(this.#complete(spec), this);
    this.#shared.push(shared);
    shared.process.on("diagnostic", this.#onDiagnostic).on("exit", this.#onExit);
    return shared.connection;
  }

  async exec(spec: ExecSpec): Promise<ExecResult> {
    const signal = AbortSignal.any([this.#ended.signal, ...(spec.signal ? [spec.signal] : [])]);
    const command = this.#pool.exec({ ...this.#complete(spec), signal });
    this.#commands.add(command);
    return command.finally(() => this.#commands.delete(command));
  }

  async probe(spec: ProbeSpec): Promise<ExecResult> {
    return this.#pool.probe(this.#complete(spec));
  }

  /** Whether something runs in the background of a process that would outlive this scope. */
  get hasSharedStrays(): boolean {
    return this.#shared.some(({ process }) => process.hasStrays);
  }

  /** Ends its own processes, and leaves the shared ones. */
  async end(ending: Ending): Promise<void> {
    this.#ended.abort(OVER);
    this.removeAllListeners();
    const leaving = this.#shared.splice(0).map(async (shared) => {
      shared.process.off("diagnostic", this.#onDiagnostic).off("exit", this.#onExit);
      // It leaves first, so that two conversations that retire a process never wait for each other.
      const left = this.#pool.leave(shared, this);
      if (ending !== "keep") await this.#pool.retire(shared);
      if (ending === "kill") await shared.process.stop();
      await left;
    });
    const stopping = this.#own.map((process) => process.stop());
    await Promise.allSettled([...leaving, ...stopping, ...this.#commands]);
  }

  readonly #onExit = (exit: ProcessExit): void => void this.emit("exit", exit);

  readonly #onDiagnostic = (text: string): void => {
    // With company on the process, the text may be about someone else's conversation.
    if (this.#shared.every(({ users }) => users.size === 1)) this.emit("diagnostic", text);
  };

  #complete<Spec extends ProcessSpec>(spec: Spec): Spec {
    this.#ended.signal.throwIfAborted();
    const cwd = spec.cwd ?? this.home;
    // Some CLIs believe PWD rather than their real working directory.
    const env = { ...this.env, PWD: cwd, ...spec.env };
    return { ...spec, cwd, env: { ...env, ...withoutProxyForLoopback(env) } };
  }
}

/** The gateway's own servers are on loopback, and a proxy would see their tokens. A CLI's settings may name one too. */
function withoutProxyForLoopback({ NO_PROXY, no_proxy }: Environment): Environment {
  const hosts = [NO_PROXY, no_proxy, "127.0.0.1,localhost"]
    .flatMap((list) => list?.split(/[\s,]+/) ?? [])
    .filter(Boolean);
  const list = hosts.includes("*") ? "*" : [...new Set(hosts)].join();
  return { NO_PROXY: list, no_proxy: list };
}
