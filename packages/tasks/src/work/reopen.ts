// Starts tasks again that had ended.
import type { AgentAccount } from "@stitchwork/core";

import type { TaskRecord } from "../read/record.ts";
import type { QueueContext } from "./context.ts";
import { rankRivals } from "./ranking.ts";

/** Whoever starts a task again has chosen the accounts that are here. */
export function reopen(
  { owner, options }: QueueContext,
  record: TaskRecord,
  accounts: AgentAccount[],
): void {
  Object.assign(record, { owner, slot: undefined });
  Object.assign(record.task, {
    state: "queued",
    reason: undefined,
    endedAt: undefined,
    verified: false,
    warnings: [],
  });
  Object.assign(record.job, {
    accounts,
    strangers: undefined,
    check: undefined,
    config: options.config,
  });
}

/** Takes a reopened task out of its ranking, and reopens those that failed only because it did. */
export function reopenFollowers(
  context: QueueContext,
  { root, task }: TaskRecord,
  accounts: AgentAccount[],
): void {
  const { store } = context;
  rankRivals(store, task);
  for (const { task: next, owner } of store.ofRepository(root)) {
    if (next.after !== task.id || next.state !== "failed" || owner) continue;
    const hasStarted = store.record(next.id).job.ancestors !== undefined;
    if (hasStarted) continue;
    const reopened = store.update(next.id, (own) => reopen(context, own, accounts));
    reopenFollowers(context, reopened, accounts);
  }
}
