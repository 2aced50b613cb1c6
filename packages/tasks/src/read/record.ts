// What the store keeps of a task. None of it is an environment variable or a secret.
import type { AgentAccount, CommandResult, JsonSchema, SessionSettings } from "@stitchwork/core";

import type { Task } from "./task.ts";

/** Where a queue's config came from, so that the next command can read the same. */
export interface ConfigPlace {
  readonly cwd: string;
  readonly configFile?: string;
}

/** How a task's agent is run. */
export type TaskSettings = Omit<SessionSettings, "mcpServers"> & { schema?: JsonSchema | boolean };

/** A commit of another task, on which this one builds. */
export interface Ancestor {
  readonly id: string;
  readonly commit: string;
  /** How much of it had been applied, when this one started or when that task was dropped. */
  landed?: string;
}

/** All that it takes to go on with a task. */
export interface Job {
  settings: TaskSettings;
  skill?: string;
  setup?: string;
  copy: string[];
  byAgent: boolean;
  config?: ConfigPlace;
  /** The accounts that it may work under. */
  accounts: AgentAccount[];
  /** The agents whose accounts are other ones in the present environment. */
  strangers?: string[];
  messages: string[];
  /** How many of the messages have been given to an agent. */
  sentCount: number;
  /** What a retry has to tell the agent. */
  briefing?: string;
  /** The files that a retry left with conflict markers. */
  conflicts?: string[];
  /** The user's own tree, on which the set-up runs. */
  origin: string;
  /** The last commit in its past whose content the user's checkout is known to have had. */
  forkPoint: string;
  /** The tasks below it, nearest first. Absent until the one that it comes after is done. */
  ancestors?: Ancestor[];
  /** The parent of the commit that is being worked on. Absent between rounds of work. */
  parent?: string;
  /** The commit that was applied last. */
  landed?: string;
  /** The change that an undo would reverse, and what `landed` would be then. */
  undoable?: { id: string; landed?: string };
  /** It is not given back to these agents before this time. */
  pause?: { agents: string[]; until: number };
  /** How often an agent's process has died in this round of work. */
  crashes?: number;
  isCancelled?: boolean;
  /** How it has ended, while its worktree is still being removed. */
  ending?: Ending;
  output?: string;
  check?: CommandResult;
  baseCheck?: CommandResult;
}

export interface Ending {
  readonly state: "done" | "failed" | "cancelled";
  readonly reason?: string;
}

/** What lists and schedulers read, which is short. */
export interface TaskRow {
  readonly root: string;
  readonly task: Task;
  /** The queue that has taken it on. */
  owner?: string;
  /** While it counts towards the concurrency: the agent that it is on. */
  slot?: string;
}

export interface TaskRecord extends TaskRow {
  readonly job: Job;
}
