import { StitchworkError } from "../base/errors.ts";
import { fingerprint } from "../base/paths.ts";
import { agentError } from "./agent-error.ts";
import { AgentProcess, describeExit, type ProcessSpec } from "./agent-process.ts";
import type { ExecResult, ExecSpec, ProbeSpec, SharedSpec } from "./host.ts";
import { IdleCache, type WarmOptions } from "./idle-cache.ts";
import { Reaper } from "./reaper.ts";

const PROBE_LIMIT_MS = 20_000;
const PROBE_MEMORY_MS = 5 * 60_000;
const KEPT_OUTPUT_LENGTH = 16 * 1024 * 1024;

/** Someone who holds a shared process. */
export interface ProcessUser {
  /** An idle user lets go of the process, and resolves once it has. A busy one resolves at once. */
  onRetired(): Promise<void>;
}

/** A long-lived process and the conversations on it. */
export interface SharedProcess<Connection = unknown> {
  readonly key: string;
  readonly process: AgentProcess;
  readonly connection: Promise<Connection>;
  readonly users: Set<ProcessUser>;
  usesLeft: number;
}

/** Owns every process of a gateway, and keeps the shared ones warm between uses. */
export class ProcessPool {
  /** Whatever is warm and unused. */
  readonly idle: IdleCache;
  readonly #reaper = new Reaper();
  readonly #running = new Set<AgentProcess>();
  readonly #shared = new Map<string, SharedProcess>();
  readonly #probes = new Map<string, Promise<ExecResult>>();
  #closed = false;

  constructor(options: WarmOptions = {}) {
    this.idle = new IdleCache(options);
  }

  spawn(spec: ProcessSpec): AgentProcess {
    if (this.#closed) throw new StitchworkError("GATEWAY_CLOSED", "The gateway is closed.");
    const process = new AgentProcess(spec, this.#reaper);
    this.#running.add(process);
    // A process that ended by itself may have left descendants.
    void process.exited.then(() => process.stop()).then(() => this.#running.delete(process));
    return process;
  }

  async exec(spec: ExecSpec): Promise<ExecResult> {
    spec.signal?.throwIfAborted();
    const process = this.spawn(spec);
    const stop = (): void => void process.stop();
    let stdout = "";
    const collect = (text: string): void => {
      if (stdout.length < KEPT_OUTPUT_LENGTH) stdout += text;
    };
    process.onOutput(spec.onOutput ?? collect);
    process.endInput(spec.input);
    spec.signal?.addEventListener("abort", stop);
    const exit = await process.exited;
    spec.signal?.removeEventListener("abort", stop);
    if (spec.signal?.aborted) await process.stop();
    return { ...exit, stdout };
  }

  probe(spec: ProbeSpec): Promise<ExecResult> {
    // Stitchwork's own variables differ from one session to the next, and mean nothing to a CLI.
    const theirs = Object.entries(spec.env ?? {}).filter(
      ([name]) => !name.startsWith("STITCHWORK_"),
    );
    const key = keyOf({ ...spec, env: Object.fromEntries(theirs) });
    let answer = this.#probes.get(key);
    if (!answer) {
      answer = this.#ask(spec);
      this.#probes.set(key, answer);
      const keepFor = (ms: number) => () => setTimeout(() => this.#probes.delete(key), ms).unref();
      answer.then(keepFor(PROBE_MEMORY_MS), keepFor(PROBE_LIMIT_MS));
    }
    return answer;
  }

  join<Connection>(spec: SharedSpec<Connection>, user: ProcessUser): SharedProcess<Connection> {
    const key = keyOf(spec);
    const shared = this.#shared.get(key) ?? this.#startShared(key, spec);
    this.idle.take(shared);
    shared.users.add(user);
    if (--shared.usesLeft <= 0) this.#shared.delete(key);
    return shared as SharedProcess<Connection>;
  }

  async leave(shared: SharedProcess, user: ProcessUser): Promise<void> {
    shared.users.delete(user);
    if (shared.users.size > 0) return;
    if (this.#shared.get(shared.key) !== shared) return shared.process.stop();
    this.idle.put(shared, () => void this.retire(shared));
  }

  /** Gives a process no new conversations. It ends now, or else when its last busy user leaves. */
  async retire(shared: SharedProcess): Promise<void> {
    if (this.#shared.get(shared.key) === shared) this.#shared.delete(shared.key);
    this.idle.take(shared);
    await Promise.all([...shared.users].map((user) => user.onRetired()));
    if (shared.users.size === 0) await shared.process.stop();
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.idle.clear();
    await Promise.all([...this.#running].map((process) => process.stop()));
    await this.#reaper.close();
  }

  /** The silence of a probe that was cut off must not be read as, say, "not logged in". */
  async #ask(spec: ProbeSpec): Promise<ExecResult> {
    const signal = AbortSignal.timeout(PROBE_LIMIT_MS);
    const result = await this.exec({ ...spec, signal });
    if (result.exitCode !== null && !signal.aborted) return result;
    const message = `${result.summary} before it answered. Try again when the machine is less busy.`;
    throw agentError({ kind: "unavailable", message });
  }

  #startShared(key: string, spec: SharedSpec<unknown>): SharedProcess {
    const process = this.spawn({ ...spec, env: { ...spec.env, ...spec.secretEnv } });
    const died = process.exited.then((exit) => Promise.reject(new Error(describeExit(exit))));
    const shared: SharedProcess = {
      key,
      process,
      connection: Promise.race([died, Promise.resolve().then(() => spec.connect(process))]),
      users: new Set(),
      usesLeft: spec.maxUses ?? Infinity,
    };
    this.#shared.set(key, shared);
    shared.connection.catch(() => this.retire(shared));
    process.on("exit", () => void this.retire(shared));
    return shared;
  }
}

function keyOf(spec: ProbeSpec): string {
  const { command, args, cwd, env, key, watch = [] } = spec;
  return JSON.stringify([command, args, cwd, env, key, fingerprint([command, ...watch])]);
}
