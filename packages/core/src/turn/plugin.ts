import { messageOf } from "../base/errors.ts";
import { unlessAborted } from "../base/time.ts";
import type { GatewayEvent } from "../model/events.ts";
import type { TurnInput } from "../model/input.ts";
import type { QuotaSnapshot } from "../model/quota.ts";
import type { AttemptSummary, RunResult } from "../model/result.ts";
import type { SessionInfo, TurnInfo } from "../model/session.ts";

/**
 * Code round every turn and attempt, which runs in the async context of whoever sent the turn. To
 * throw before `next` fails the turn. After it, that is only a warning.
 *
 * @example
 * const timer: Plugin = {
 *   name: "timer",
 *   async aroundAttempt({ agent }, next) {
 *     console.log(agent, (await next()).durationMs);
 *   },
 * };
 */
export interface Plugin {
  /** For messages. */
  readonly name: string;
  aroundTurn?(turn: PluginTurn, next: () => Promise<RunResult>): Promise<unknown>;
  aroundAttempt?(attempt: PluginAttempt, next: () => Promise<AttemptSummary>): Promise<unknown>;
}

/** A turn that has started. */
export interface PluginTurn {
  readonly info: TurnInfo;
  readonly session: SessionInfo;
  readonly input: TurnInput;
  /** Aborts when the turn is stopped. */
  readonly signal: AbortSignal;
  /** Hears the turn's events from now until its result, or until the returned function is called. */
  onEvent(listener: (event: GatewayEvent) => unknown): () => void;
}

/** An attempt whose agent has been chosen. */
export interface PluginAttempt {
  /** The same object that `aroundTurn` got. */
  readonly turn: PluginTurn;
  /** From 1, as in its events. */
  readonly number: number;
  readonly agent: string;
  /** The agent of which this one is an account, or else its own id. */
  readonly vendor: string;
  /** The model that is asked for, if one is. */
  readonly model: string | undefined;
  /** What the ledger knows of the agent now. It asks no vendor. */
  quota(): Promise<QuotaSnapshot>;
}

/** What the plugins of one turn are given, and how their faults are reported. */
export class TurnPlugins {
  readonly #plugins: readonly Plugin[];
  readonly #turn: PluginTurn;
  readonly #warn: (message: string) => void;

  constructor(plugins: readonly Plugin[], turn: PluginTurn, warn: (message: string) => void) {
    this.#plugins = plugins;
    this.#turn = turn;
    this.#warn = warn;
  }

  aroundTurn(work: () => Promise<RunResult>): Promise<RunResult> {
    return this.#nest(
      this.#plugins,
      (plugin, next) => (plugin.aroundTurn ? plugin.aroundTurn(this.#turn, next) : next()),
      work,
    );
  }

  aroundAttempt(
    facts: Omit<PluginAttempt, "turn">,
    work: () => Promise<AttemptSummary>,
  ): Promise<AttemptSummary> {
    const attempt = { ...facts, turn: this.#turn };
    return this.#nest(
      this.#plugins,
      (plugin, next) => (plugin.aroundAttempt ? plugin.aroundAttempt(attempt, next) : next()),
      work,
    );
  }

  /** The first plugin is the outermost. The work runs at most once, and its outcome always stands. */
  async #nest<Outcome>(
    [plugin, ...inner]: readonly Plugin[],
    wrap: (plugin: Plugin, next: () => Promise<Outcome>) => Promise<unknown>,
    work: () => Promise<Outcome>,
  ): Promise<Outcome> {
    if (!plugin) return work();
    const { signal } = this.#turn;
    let running: Promise<Outcome> | undefined;
    const next = (): Promise<Outcome> => (running ??= this.#nest(inner, wrap, work));
    const fault = await unlessAborted(signal, (async () => wrap(plugin, next))()).then(
      () => undefined,
      (error: unknown) => messageOf(error),
    );

    // From here on, a late `next` starts nothing.
    running ??= Promise.reject(
      new Error(
        `The plugin ${plugin.name} stopped the turn: ${fault ?? "it did not call next()."}`,
      ),
    );
    const outcome = await running;
    if (fault !== undefined && !signal.aborted) {
      this.#warn(`The plugin ${plugin.name} failed: ${fault}`);
    }
    return outcome;
  }
}
