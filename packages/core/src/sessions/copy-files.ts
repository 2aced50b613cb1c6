// Brings files into a project as one set of changes, which can be undone like a turn's.
import { randomUUID } from "node:crypto";
import { dirname, resolve } from "node:path";

import { StitchworkError } from "../base/errors.ts";
import { isInside, resolveLinks } from "../base/paths.ts";
import type { ChangeSet, FileVersion } from "../model/change-set.ts";
import type { ChangeReport, CopyRequest } from "../model/history.ts";
import type { SessionInfo } from "../model/session.ts";
import { blobId, bytesAt, MAX_FILE_BYTES, modeOf, statsOf } from "../workspace/file-store.ts";
import type { KeptDifference, KeptVersion } from "../workspace/kept-files.ts";
import { findConflicts, restore } from "../workspace/restore.ts";
import { CallContext } from "./call-context.ts";
import { CLOCK_SLACK_MS, listed, reportOf } from "./changes.ts";

export function copyFiles({ tree, caller }: CallContext, request: CopyRequest): ChangeReport {
  const { sessionId, paths } = request;
  const [source, root] = [
    resolveLinks(caller.cwd, request.from),
    resolveLinks(caller.cwd, request.to),
  ];
  const files = paths.map((name): KeptDifference => {
    const path = resolve(root, name);
    if (!isInside(root, path) || !caller.allowsFolder(dirname(path))) {
      throw new StitchworkError("UNAUTHORIZED", `${path} is outside the workspace.`);
    }
    const after = versionAt(resolve(source, name));
    // A file that is there keeps its own permissions.
    return { path, before: versionAt(path), after: after && { ...after, permissions: undefined } };
  });

  // To make a change is to undo its opposite.
  const opposite = files.map(({ path, before, after }) => ({ path, before: after, after: before }));
  const conflicts = findConflicts(opposite);
  if (conflicts.length > 0) {
    const message = `Nothing was changed, because ${listed(root, conflicts)} is in the way. Move it, and try again.`;
    throw new StitchworkError("APPLY_CONFLICT", message, { details: { paths: conflicts } });
  }

  const { journal, log } = tree;
  const now = Date.now();
  const session: SessionInfo = journal.session(sessionId) ?? {
    id: sessionId,
    depth: 1,
    caller: caller.name,
    delegated: false,
    isRun: true,
    isUnlisted: true,
    settings: { agent: "auto", cwd: root, mode: "oneshot", permissions: "deny-all" },
    ceiling: "deny-all",
    state: "destroyed",
    queueDepth: 0,
    usedTokens: 0,
    createdAt: now,
    updatedAt: now,
  };
  log.commit({ session: { ...session, updatedAt: now } });
  const keep = (version: KeptVersion | undefined): FileVersion | undefined => {
    if (!version) return undefined;
    const { bytes, ...facts } = version;
    if (bytes.length > MAX_FILE_BYTES) return facts;
    const id = blobId(bytes, "sha1");
    journal.keepVersion(sessionId, id, bytes);
    return { ...facts, id };
  };
  const changeSet: ChangeSet = {
    id: randomUUID(),
    sessionId,
    root,
    cwd: root,
    // File times come from a coarser clock.
    startedAt: now - CLOCK_SLACK_MS,
    files: files.map(({ path, before, after }) => ({
      path,
      before: keep(before),
      after: keep(after),
    })),
    isPartial: false,
  };
  restore(opposite, 0);
  log.record({ changeSet });
  return reportOf(changeSet, []);
}

function versionAt(path: string): KeptVersion | undefined {
  const stats = statsOf(path);
  if (!stats || stats.isDirectory()) return undefined;
  const mode = modeOf(stats);
  return { mode, permissions: Number(stats.mode & 0o777n), bytes: bytesAt(path, { mode }) };
}
