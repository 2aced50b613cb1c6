import type { FailureKind } from "./failure.ts";
import type { FileChange } from "./result.ts";

/** One conversation in a journal: a run with its follow-ups, or a session. */
export interface HistoryEntry {
  /** What `resume` takes. */
  id: string;
  name?: string;
  cwd: string;
  /** Epoch milliseconds. */
  createdAt: number;
  updatedAt: number;
  /** The start of its first prompt. */
  firstLine: string;
  /** Those that worked on it, in order. */
  agents: string[];
  /** How its latest turn ended. */
  outcome: "running" | "ok" | FailureKind;
  /** The files that its turns changed. */
  files: string[];
  /** Whether an agent started it. */
  byAgent: boolean;
}

/** The files that one turn, or one undo, changed. */
export interface ChangeReport {
  /** The turn's id, or the undo's. */
  id: string;
  sessionId: string;
  /** For an undo, the `id` of what it undid. */
  undoes?: string;
  changes: FileChange[];
  /** Files that changed too, but of which there is no copy, as of one past 32 MB. */
  skipped: string[];
  /** True when more files may have changed, as outside a repository. */
  isPartial: boolean;
}

/** What a turn changed, line by line. */
export interface ChangeDiff extends ChangeReport {
  /** As `git diff` prints it, with paths from the top of the repository. */
  patch: string;
  /** The same, whole, even where a file is not UTF-8. */
  bytes: Uint8Array;
}

/** Files to bring from one folder into another. */
export interface CopyRequest {
  readonly from: string;
  /** The top of a repository. */
  readonly to: string;
  /** Relative to both. A file that `from` lacks is deleted. */
  readonly paths: readonly string[];
  /** The conversation that the changes are filed under. One with no turns is made if need be. */
  readonly sessionId: string;
}
