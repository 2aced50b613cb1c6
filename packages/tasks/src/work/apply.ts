// Brings a task's change into the user's checkout, beside whatever is there.
import { join } from "node:path";

import type { ChangeReport } from "@stitchwork/core";
import { nameSome, StitchworkError } from "@stitchwork/core/base";

import type { Applied } from "../api.ts";
import type { Repository } from "../git/repository.ts";
import {
  changesBetween,
  type Checkout,
  differingFiles,
  merge,
  readCheckout,
  withScratch,
} from "../git/trees.ts";
import { inTurn } from "../git/turns.ts";
import type { Ancestor, TaskRecord } from "../read/record.ts";
import type { TaskStore } from "../read/store.ts";
import type { Task } from "../read/task.ts";
import type { QueueContext } from "./context.ts";
import { ancestorsSince, mergeBaseOf } from "./lineage.ts";
import { describeFault, Workplace, worktreeOf } from "./workplace.ts";

/** Each time that the checkout changes under a check, the check starts again. */
const MOST_TRIES = 3;
const MOST_NAMED = 20;

export async function applyTask(
  context: QueueContext,
  repository: Repository,
  record: TaskRecord,
  signal?: AbortSignal,
): Promise<Applied> {
  const { store } = context;
  const { task } = record;
  const tip = (await repository.tipOf(task.branch)) ?? task.commit;
  const theirs = await repository.treeOf(tip);
  const verifiedTree = task.verified ? await repository.treeOf(task.commit) : undefined;
  // One that is applied again may be meant for another branch, so the files decide what they lack.
  const { landed } = record.job;
  const wanted = { ...record, job: { ...record.job, landed: landed === tip ? undefined : landed } };

  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const checkout = await readCheckout(repository);
    const base = await mergeBaseOf(store, repository, wanted, checkout.tree);
    const brought = [...ancestorsSince(wanted, base), { id: task.id, commit: tip }];
    const { tree, conflicts } = await merge(repository, { base, ours: checkout.tree, theirs });
    if (conflicts.length > 0) {
      const advice =
        task.state === "applied"
          ? "It was applied before."
          : "Retry it to have an agent resolve the conflict.";
      const message = `Nothing was changed, because the task conflicts with later changes to ${nameSome(conflicts, MOST_NAMED)}. ${advice}`;
      throw new StitchworkError("APPLY_CONFLICT", message, { details: { paths: conflicts } });
    }
    if (tree === checkout.tree) {
      return { task: markApplied(store, task.id, brought), changes: [], wasRechecked: false };
    }

    const wasRechecked = task.verify !== undefined && tree !== verifiedTree;
    if (wasRechecked) await checkMerge(context, repository, record, { checkout, tree, signal });
    signal?.throwIfAborted();
    const report = await inTurn(repository, store.folder, () =>
      write(context, repository, task.id, checkout.tree, tree),
    );
    if (report) {
      return {
        task: markApplied(store, task.id, brought, report.id),
        changes: report.changes,
        undoId: report.id,
        wasRechecked,
      };
    }
  }
  const message =
    "Nothing was changed, because the checkout kept changing while the task was checked against it. Try again.";
  throw new StitchworkError("APPLY_CONFLICT", message, { retryable: true });
}

async function checkMerge(
  context: QueueContext,
  repository: Repository,
  record: TaskRecord,
  { checkout, tree, signal }: { checkout: Checkout; tree: string; signal: AbortSignal | undefined },
): Promise<void> {
  const { id, title, verify = "" } = record.task;
  const onCheckout = {
    ...record,
    task: { ...record.task, base: checkout.commit },
    job: { ...record.job, origin: checkout.commit },
  };
  const worktree = worktreeOf(context, repository, id, "merge");
  try {
    await worktree.remove();
    const place = new Workplace(context, onCheckout, worktree, signal);
    const merged = await repository.commit(tree, checkout.commit, title);
    await place.show(merged);
    const result = (await place.rebuild(merged))?.result ?? (await place.check(verify));
    if (!result.fault) return;
    const message = `Nothing was changed, because the task fails its check on the files as they are now. Retry it to have an agent fix that.\n${describeFault(verify, result)}`;
    throw new StitchworkError("APPLY_CHECK_FAILED", message, {
      details: { output: result.output },
    });
  } finally {
    await worktree.remove();
  }
}

/** Takes the checkout from one tree to the other. Undefined if it no longer holds the first. */
async function write(
  { gateway }: QueueContext,
  repository: Repository,
  id: string,
  from: string,
  to: string,
): Promise<ChangeReport | undefined> {
  const changes = await changesBetween(repository, from, to);
  const paths = changes.map(({ path }) => path);
  return withScratch(async (scratch) => {
    const [index, files] = [join(scratch, "index"), join(scratch, "files")];
    const input = changes.flatMap(({ path, kind }) => (kind === "deleted" ? [] : path)).join("\0");
    await repository.bytes(["read-tree", to], { index });
    // Git writes them as it would for a checkout, with the project's line endings and filters.
    await repository.bytes(["checkout-index", `--prefix=${files}/`, "-z", "--stdin"], {
      index,
      input,
    });

    if ((await readCheckout(repository)).tree !== from) return undefined;
    const hidden = await differingFiles(repository, from, paths);
    if (hidden.length > 0) {
      const message = `Nothing was changed, because it would overwrite ${nameSome(hidden, MOST_NAMED)}, which git is told to ignore. Move that out of the way first.`;
      throw new StitchworkError("APPLY_CONFLICT", message, { details: { paths: hidden } });
    }
    // Filed under the task's id, so that `undo` takes that too.
    return gateway.history.copyFiles({
      from: files,
      to: repository.root,
      paths,
      sessionId: `${id}-applied`,
    });
  });
}

/** Marks a task, and those below it that have come along whole. */
function markApplied(
  store: TaskStore,
  ownId: string,
  brought: readonly Ancestor[],
  undoId?: string,
): Task {
  return store.transaction(() => {
    for (const { id, commit } of brought) {
      const found = store.row(id)?.task;
      const isWhole = found?.state === "done" && found.commit === commit;
      if (id !== ownId && !isWhole) continue;
      store.update(id, ({ task, job }) => {
        const landedBefore = job.landed === commit ? undefined : job.landed;
        if (undoId) job.undoable = { id: undoId, landed: landedBefore };
        job.landed = commit;
        task.verified &&= commit === task.commit;
        task.commit = commit;
        task.state = "applied";
      });
    }
    return store.record(ownId).task;
  });
}
