import type { CommandResult, FileChange } from "@stitchwork/core";

export const MAX_TASKS_AT_ONCE = 1000;
/** The longest prompt or reply, in characters. */
export const MAX_TASK_LENGTH = 1_000_000;

export const TASK_STATES = [
  "queued",
  "running",
  "waiting",
  "done",
  "failed",
  "cancelled",
  "applied",
] as const;

/** Where a task stands. The last four are ends, from which `reply` and `retry` start it again. */
export type TaskState = (typeof TASK_STATES)[number];

/** One piece of work, with a branch of its own. */
export interface Task {
  id: string;
  state: TaskState;
  /** Its name, or the start of its prompt. */
  title: string;
  /** A branch, or for a task that started from uncommitted work a private ref. Git takes either. */
  branch: string;
  /** The commit that it started from. */
  base: string;
  /** Its latest commit. */
  commit: string;
  /** The folder of the user's checkout that it was added for. */
  cwd: string;
  /** Epoch milliseconds. */
  createdAt: number;
  endedAt?: number;
  /** Why it waits, or why it failed. */
  reason?: string;
  /** The agent that worked on it last. */
  agent?: string;
  /** Its conversation in the history. */
  sessionId?: string;
  /** The folder that it works in, for as long as there is one. */
  worktree?: string;
  verify?: string;
  /** True when `verify` passed on exactly `commit`. */
  verified: boolean;
  /** True when `verify` failed on the base too, before any agent had changed it. */
  failedOnBase?: boolean;
  /** From the top of the repository. */
  changes: FileChange[];
  /** The lines added and removed. */
  changedLines: number;
  /** The files of tests that it added, changed or deleted. */
  changedTests: string[];
  tokens: number;
  /** What a reviewer should know. */
  warnings: string[];
  /** The task from whose result it starts. */
  after?: string;
  bestOf?: BestOf;
}

/** A task's place among those that were given the same work. */
export interface BestOf {
  /** All of them, itself included. */
  ids: string[];
  /** From 1, among those that are done. */
  rank?: number;
  /** Why it has that rank. */
  reason?: string;
}

/** A task with its long texts. */
export interface TaskDetails extends Task {
  /** What the user said: the prompt, then each reply. */
  messages: string[];
  /** The agent's last answer. */
  output?: string;
  /** The last run of `verify`. */
  check?: CommandResult;
  /** How `verify` went on the base. */
  baseCheck?: CommandResult;
}

/** What a task has changed. */
export interface TaskDiff {
  /** As `git diff` prints it. */
  patch: string;
  /** The same, whole, even where a file is not UTF-8. */
  bytes: Uint8Array;
}

export function hasEnded({ state }: Pick<Task, "state">): boolean {
  return state !== "queued" && state !== "running" && state !== "waiting";
}

export function hasSucceeded({ state }: Pick<Task, "state">): boolean {
  return state === "done" || state === "applied";
}
