import type { Failure } from "./failure.ts";
import type { Metadata } from "./input.ts";
import type { Denial } from "./permissions.ts";
import type { Billing } from "./quota.ts";

/** A count of tokens. */
export interface Usage {
  /** Includes `cachedTokens`. */
  inputTokens: number;
  /** Includes reasoning. */
  outputTokens: number;
  cachedTokens: number;
  totalTokens: number;
  /** True when an agent reported nothing, so that some tokens were counted from characters. */
  estimated: boolean;
}

/** One agent's try at a turn. */
export interface AttemptSummary {
  agent: string;
  model: string | null;
  billing: Billing;
  usage: Usage;
  durationMs: number;
  /** Why the attempt did not succeed. */
  failure?: Failure;
}

/** What became of one file. A file that was moved is deleted in one place and added in another. */
export interface FileChange {
  /** Relative to `cwd` where it lies inside it. */
  path: string;
  kind: "added" | "modified" | "deleted";
}

/** What every result has. */
export interface ResultFacts {
  /** The turn's id, by which `sessions.turn` finds it. */
  id: string;
  sessionId: string;
  /** The final answer, without the narration between tool calls. */
  output: string;
  /** Every attempt, in order. */
  attempts: AttemptSummary[];
  /** The tokens of every attempt. */
  usage: Usage;
  durationMs: number;
  /** The process's, if it ended; else 0, 1, or null when nothing ran or it was cut off. */
  exitCode: number | null;
  /** Whether the caller named the agent. */
  routedBy: "explicit" | "auto";
  /** The agents that were left. `reason` is `rate-limited` for any limit; `failure` says which. */
  fallbacks: { agent: string; reason: string; failure: Failure }[];
  /** The model of the last attempt, if the agent said. */
  model: string | null;
  /** How the last attempt was paid for. */
  billing: Billing;
  /** The paths of `changes`. */
  changedFiles: string[];
  /** What became of each file. In a git repository the list is exact, and leaves out ignored files. */
  changes: FileChange[];
  /** True when `changes` may lack some files, as outside a repository. */
  changesPartial?: boolean;
  /** With `verify`: whether that command passed in the end. If it did not, the turn has failed. */
  verified?: boolean;
  /** What the agent was not allowed to do. */
  denied: Denial[];
  /** What was not as asked. */
  warnings: string[];
  /** What the request was given. */
  metadata?: Metadata;
}

/** The result of a turn that succeeded. */
export interface RunSuccess<Data = unknown> extends ResultFacts {
  ok: true;
  /** The agent that gave the answer. */
  agent: string;
  /** The validated answer, when a schema was given. */
  data: Data;
  failure?: undefined;
  refused?: undefined;
}

/** The result of a turn that failed, was cancelled or was refused. */
export interface RunFailure extends ResultFacts {
  ok: false;
  /** The agent of the last attempt, or null if there was none. */
  agent: string | null;
  /** What went wrong, and what to do next. */
  failure: Failure;
  /** True when no agent could take the task, so that none was started. */
  refused?: boolean;
  data?: undefined;
}

/** How a turn ended. Test `ok` to get at `data` or `failure`. */
export type RunResult<Data = unknown> = RunSuccess<Data> | RunFailure;

/** The tokens of several attempts. */
export function totalUsage(attempts: readonly Pick<AttemptSummary, "usage">[]): Usage {
  const sum = (count: (usage: Usage) => number): number =>
    attempts.reduce((total, { usage }) => total + count(usage), 0);
  return {
    inputTokens: sum(({ inputTokens }) => inputTokens),
    outputTokens: sum(({ outputTokens }) => outputTokens),
    cachedTokens: sum(({ cachedTokens }) => cachedTokens),
    totalTokens: sum(({ totalTokens }) => totalTokens),
    estimated: attempts.some(({ usage }) => usage.estimated),
  };
}

/** The facts of a turn that has made no attempt. `agent` is the one that was asked for. */
export function emptyFacts(
  { id, sessionId }: Pick<ResultFacts, "id" | "sessionId">,
  agent: string,
): ResultFacts {
  return {
    id,
    sessionId,
    output: "",
    attempts: [],
    usage: totalUsage([]),
    durationMs: 0,
    exitCode: null,
    routedBy: agent === "auto" ? "auto" : "explicit",
    fallbacks: [],
    model: null,
    billing: "unknown",
    changedFiles: [],
    changes: [],
    denied: [],
    warnings: [],
  };
}
