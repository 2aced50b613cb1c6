// Shows and undoes what a turn changed.
import { randomUUID } from "node:crypto";
import { relative } from "node:path";

import { StitchworkError } from "../base/errors.ts";
import { nameSome } from "../base/format.ts";
import type { ChangeSet, Difference } from "../model/change-set.ts";
import type { ChangeDiff, ChangeReport } from "../model/history.ts";
import { findBinary } from "../process/find-binary.ts";
import { changesOf } from "../workspace/file-changes.ts";
import { keptFiles } from "../workspace/kept-files.ts";
import { writePatch } from "../workspace/patch.ts";
import { findConflicts, restore } from "../workspace/restore.ts";
import { CallContext } from "./call-context.ts";
import { sessionBusy } from "./tree.ts";

const MAX_CONFLICTS_NAMED = 20;
/** An undo makes its folders at once, and their times come from a coarser clock. */
export const CLOCK_SLACK_MS = 10;

export async function diffOf({ tree, caller }: CallContext, set: ChangeSet): Promise<ChangeDiff> {
  const { kept, skipped } = keptFiles(tree.journal, set);
  if (!findBinary("git", caller.env)) {
    throw new StitchworkError(
      "INVALID_CONFIG",
      "A diff is made by git, which is not on PATH. Install it.",
    );
  }
  const bytes = await writePatch(kept, set.root, caller.env);
  return { ...reportOf({ ...set, files: kept }, skipped), patch: bytes.toString(), bytes };
}

export function undo(
  { tree, caller }: CallContext,
  set: ChangeSet,
  { dryRun }: { dryRun: boolean },
): ChangeReport {
  const { journal, log } = tree;
  const { sessionId, cwd } = set;
  if (!caller.allowsFolder(cwd)) {
    throw new StitchworkError("UNAUTHORIZED", `${cwd} is outside the workspace.`);
  }
  if (journal.session(sessionId)?.activeTurnId) throw sessionBusy(sessionId);
  const { kept, skipped } = keptFiles(journal, set);
  if (kept.length === 0) {
    const message = `There is no copy of what ${listed(
      cwd,
      skipped.map(({ path }) => path),
    )} held, so nothing can be put back. In a git repository, files up to 32 MB are kept.`;
    throw new StitchworkError("CHANGES_NOT_FOUND", message);
  }
  const conflicts = findConflicts(kept);
  if (conflicts.length > 0) {
    const message = `Nothing was undone, because of later changes to ${listed(cwd, conflicts)}. Undo those first, or pick what you need from the diff.`;
    throw new StitchworkError("UNDO_CONFLICT", message, { details: { paths: conflicts } });
  }

  const restored = new Set(kept.map(({ path }) => path));
  const changeSet: ChangeSet = {
    ...set,
    id: randomUUID(),
    undoes: set.id,
    startedAt: Date.now(),
    files: set.files
      .filter(({ path }) => restored.has(path))
      .map(({ path, before, after }) => ({ path, before: after, after: before })),
  };
  const report = reportOf(changeSet, skipped);
  if (dryRun) return report;

  restore(kept, set.startedAt - (set.undoes ? CLOCK_SLACK_MS : 0));
  const { id, changes } = report;
  log.record({
    changeSet,
    event: { type: "undo", cursor: 0, at: Date.now(), sessionId, id, undoes: set.id, changes },
  });
  return report;
}

export function reportOf(set: ChangeSet, skipped: readonly Difference[]): ChangeReport {
  const { id, sessionId, undoes, cwd, isPartial } = set;
  const left = changesOf({ cwd, files: skipped }).map(({ path }) => path);
  return { id, sessionId, undoes, changes: changesOf(set), skipped: left, isPartial };
}

export function listed(cwd: string, paths: readonly string[]): string {
  return nameSome(
    paths.map((path) => relative(cwd, path)),
    MAX_CONFLICTS_NAMED,
  );
}
