import type { Failure } from "../model/failure.ts";

/** What an agent gave when it said that it was done. */
export interface Answer {
  readonly agent: string;
  readonly output: string;
  /** What a check has made of the output. */
  readonly data?: unknown;
}

/** Why an answer does not pass. */
export interface Objection {
  /** For the user, if no try is left. */
  readonly failure: Failure;
  /** For the agent, if one is. */
  readonly request: string;
}

/** A turn is done when its checks pass. */
export interface Check {
  /** How often the agent may try again after an objection. */
  readonly retries: number;
  /** Whether the last try goes to another agent, where the turn may use one. */
  readonly givesLastTryToAnother?: boolean;
  /** Why the turn must not start. It is asked before any tokens are spent. */
  refusal?(): Promise<Failure | undefined>;
  /** Gives an objection, or the answer as it is to stand in the result. It rejects once `signal` aborts. */
  run(answer: Answer, signal: AbortSignal): Promise<Answer | Objection>;
}

/** Runs a turn's checks, and counts each one's tries. */
export class Checks {
  readonly #checks: readonly Check[];
  readonly #objections = new Map<Check, number>();

  constructor(checks: readonly Check[]) {
    this.#checks = checks;
  }

  /** The first reason that a check gives why the turn must not start. */
  async refusal(): Promise<Failure | undefined> {
    for (const check of this.#checks) {
      const failure = await check.refusal?.();
      if (failure) return failure;
    }
    return undefined;
  }

  /** The checked answer, or the first objection and who may try again. */
  async run(
    given: Answer,
    signal: AbortSignal,
  ): Promise<Answer | (Objection & { next: "nobody" | "same" | "another" })> {
    let answer = given;
    for (const check of this.#checks) {
      const verdict = await check.run(answer, signal);
      if ("failure" in verdict) {
        const count = (this.#objections.get(check) ?? 0) + 1;
        this.#objections.set(check, count);
        if (count > check.retries) return { ...verdict, next: "nobody" };
        return {
          ...verdict,
          next: count === check.retries && check.givesLastTryToAnother ? "another" : "same",
        };
      }
      answer = verdict;
    }
    return answer;
  }
}
