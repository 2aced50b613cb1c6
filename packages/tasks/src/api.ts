import type {
  Attachment,
  FileChange,
  JsonSchema,
  PermissionMode,
  SessionSettings,
  WaitOptions,
} from "@stitchwork/core";

import type { ConfigPlace } from "./read/record.ts";
import type { Task, TaskDetails, TaskDiff } from "./read/task.ts";

/** Work to be done in a worktree of its own. It takes a run's settings, apart from those that need a person or may hold a secret. */
export interface TaskRequest extends Omit<
  SessionSettings,
  "mode" | "interactive" | "mcpServers" | "isolation" | "waitForQuota" | "verify"
> {
  /** With several, each is a task. */
  readonly prompt: string | readonly string[];
  readonly attachments?: Attachment[];
  /** A skill, which takes the prompt as its input. */
  readonly skill?: string;
  /** The JSON Schema of the answer. */
  readonly schema?: JsonSchema | boolean;
  /** The check that it must pass. Null is for none, whatever the queue's default. */
  readonly verify?: string | null;
  /** A command that makes a new worktree ready. Null is for none. */
  readonly setup?: string | null;
  /** The task from whose result it starts. */
  readonly after?: string;
  /** Gives the same work to this many different agents, and ranks the results. */
  readonly bestOf?: number;
}

/** The options of `createTaskQueue`. All but the last three are `tasks` in the config. */
export interface TaskQueueOptions {
  /** The defaults of a request. */
  readonly verify?: string;
  readonly retries?: number;
  readonly setup?: string;
  /** Default: `approve-sandboxed`, or for a caller that is an agent the most that it may give, if that is less. */
  readonly permissions?: PermissionMode;
  /** Ignored files that each worktree gets, as paths or globs from the top of the repository. */
  readonly copy?: string[];
  /** How many of a repository's tasks run at once. Default: 2 for each eligible agent. */
  readonly concurrency?: number;
  /** A command that is run as each task ends, with the task as JSON on its stdin. */
  readonly notify?: string;
  /** Where tasks and worktrees are kept. Default: `tasks` in Stitchwork's home. */
  readonly folder?: string;
  /** False leaves interrupted tasks alone until `resume` or `wait` is called. */
  readonly resume?: boolean;
  /** Where the gateway's config came from. Its tasks are resumed only by a queue that says the same. */
  readonly config?: ConfigPlace;
}

/** The options of a queue that can change while it runs. */
export type TaskSettings = Omit<TaskQueueOptions, "folder" | "resume" | "config">;

/** What `apply` did to the user's files. */
export interface Applied {
  task: Task;
  changes: FileChange[];
  /** What `history.undo` takes. Absent if the checkout already had the change. */
  undoId?: string;
  /** Whether the checkout had moved on, so that the check was run on the merged files first. */
  wasRechecked: boolean;
}

/** Tasks that outlast the program. Wherever it takes an id, the start of one will do. */
export interface TaskQueue extends AsyncDisposable {
  /** Stores the tasks, with the checkout as it is now, and returns without waiting for an agent. */
  add(request: TaskRequest): Promise<Task[]>;
  /** Replaces the defaults, for the tasks that are added from now on. */
  reconfigure(settings: TaskSettings): void;
  /** The tasks of the gateway's repository, and of any other that this queue has worked in. Oldest first. */
  list(): Task[];
  show(id: string): TaskDetails;
  /** What is on a task's branch. */
  diff(id: string): Promise<TaskDiff>;
  /** Waits until these tasks, or all, have ended or cannot go on without the user. A timeout is no error. */
  wait(ids?: readonly string[], options?: WaitOptions): Promise<Task[]>;
  /** Brings a finished task's change into the checkout, all or nothing. It throws `APPLY_CONFLICT` or `APPLY_CHECK_FAILED`. */
  apply(id: string, options?: { readonly signal?: AbortSignal }): Promise<Applied>;
  /** Has the task go on from its branch, with one more request. One that is running gets it next. */
  reply(id: string, prompt: string): Promise<Task>;
  /** Moves a task onto the checkout as it is now, and has an agent finish it and resolve any conflict. */
  retry(id: string): Promise<Task>;
  /** Stops a task. What it has done stays on its branch. */
  cancel(id: string): Promise<Task>;
  /** Stops a task and forgets it. `keptAt` is the ref that still holds its work, or its worktree if the checkout is gone. */
  drop(id: string): Promise<{ id: string; keptAt?: string }>;
  /** Takes up the unfinished tasks that nobody works on. */
  resume(): Promise<void>;
  /** Resolves once this queue has nothing left to do. */
  idle(): Promise<void>;
  /** Stops its agents, and leaves their tasks for the next queue. The gateway stays open. */
  close(): Promise<void>;
}
