// Takes up the tasks that a crash, a reboot or a closed queue has left.
import { Repository } from "../git/repository.ts";
import { folderOf } from "../read/checkout.ts";
import type { TaskRecord, TaskRow } from "../read/record.ts";
import { hasEnded } from "../read/task.ts";
import { findStrangers, mismatchReason } from "./accounts.ts";
import type { QueueContext } from "./context.ts";
import type { Scheduler } from "./scheduler.ts";
import { worktreeOf } from "./workplace.ts";

export async function resumeTasks(
  context: QueueContext,
  scheduler: Scheduler,
  orphans: readonly TaskRow[],
): Promise<void> {
  const { gateway, store, options, owner } = context;
  const config = JSON.stringify(options.config);
  const records = orphans
    .map(({ task }) => store.record(task.id))
    .filter(({ job }) => !job.config || JSON.stringify(job.config) === config);

  const changes = new Map<string, (record: TaskRecord) => void>();
  for (const [cwd, group] of Map.groupBy(records, folderOf)) {
    const present = await gateway.accounts({ cwd, billing: true });
    for (const record of group) {
      const { task, job } = record;
      if (hasEnded(task)) {
        changes.set(task.id, (own) => (own.owner = owner));
        continue;
      }
      const strangers = findStrangers(job.accounts, present);
      job.strangers = [...strangers.keys()];
      const needsAgent = !job.isCancelled && !job.ending;
      const mismatch = needsAgent && (await mismatchOf(scheduler, record, strangers));
      changes.set(task.id, (own) => {
        own.owner = mismatch ? undefined : owner;
        own.job.strangers = job.strangers;
        Object.assign(own.task, {
          state: mismatch ? "waiting" : "queued",
          reason: mismatch || undefined,
        });
      });
    }
  }

  // All at once, or a task would find that the one before it has nobody.
  const taken = store.transaction(() => {
    const isAlive = store.liveness();
    const still = store.open().filter((row) => changes.has(row.task.id) && !isAlive(row));
    return still.map(({ task }) =>
      store.update(task.id, (own) => {
        own.slot = undefined;
        changes.get(task.id)?.(own);
      }),
    );
  });
  scheduler.wake();

  // These were being applied.
  for (const { root, task } of taken.filter((record) => hasEnded(record.task))) {
    try {
      if (!Repository.isAt(root)) continue;
      const repository = await Repository.open(root, gateway.environment());
      await worktreeOf(context, repository, task.id, "merge").remove();
    } finally {
      store.update(task.id, (own) => (own.owner = undefined));
    }
  }
}

/** Why a task cannot go on under the accounts that are here, if it cannot. */
async function mismatchOf(
  scheduler: Scheduler,
  record: TaskRecord,
  strangers: ReadonlyMap<string, string>,
): Promise<string | undefined> {
  const { agent = "auto" } = record.job.settings;
  if (agent !== "auto") {
    const difference = strangers.get(agent);
    return difference && mismatchReason([difference]);
  }
  if (strangers.size === 0) return undefined;
  const route = await scheduler.route(record).catch(() => undefined);
  const hasOtherAgent = route?.agent ?? route?.refusal?.resetsAt;
  return hasOtherAgent ? undefined : mismatchReason(strangers.values());
}
