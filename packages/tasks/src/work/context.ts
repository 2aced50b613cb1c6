import type { CommandResult, Gateway } from "@stitchwork/core";

import type { TaskQueueOptions } from "../api.ts";
import type { TaskStore } from "../read/store.ts";

/** What the parts of one queue share. */
export interface QueueContext {
  readonly gateway: Gateway;
  readonly store: TaskStore;
  options: TaskQueueOptions;
  /** This queue's id, which is on the tasks that it has taken on. */
  readonly owner: string;
  /** A backlog has one base, so that is checked once. */
  readonly baseChecks: Map<string, Promise<CommandResult>>;
}
