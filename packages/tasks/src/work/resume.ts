// Takes up the tasks that a crash, a reboot or a closed queue has left.

import { Repository } from "../git/repository.ts";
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
  for (const [cwd, group] of Map.groupBy(records, ({ task }) => task.cwd)) {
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
      await worktreeOf(
        context,
        await Repository.open(root, gateway.environment()),
        task.id,
        "merge",
      ).remove();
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
  const differences =
    agent === "auto" ? [...strangers.values()] : [strangers.get(agent) ?? []].flat();
  if (differences.length === 0) return undefined;
  const route = agent === "auto" ? await scheduler.route(record).catch(() => undefined) : undefined;
  return (route?.agent ?? route?.refusal?.resetsAt) ? undefined : mismatchReason(differences);
}
