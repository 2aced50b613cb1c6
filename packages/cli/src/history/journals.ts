import { existsSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import type { Config } from "@stitchwork/config";
import { type Journal, sqliteJournal } from "@stitchwork/core";
import { messageOf, StitchworkError } from "@stitchwork/core/base";
import { isNested, listWorkspaces, type Workspace, workspaceOf } from "@stitchwork/hub";

import { stderr } from "../terminal/output.ts";

// Which journal a command uses. Each project has its own, which it shares with its hub.

const DAY_MS = 86_400_000;

/** The journal for a new run. A history that cannot be kept is no reason to refuse the task. */
export function journalForRun(config: Config): Journal | undefined {
  // An agent gets no view of the user's conversations.
  if (config.values.history === false || isNested(config.env)) return undefined;
  try {
    return open(ownWorkspace(config));
  } catch (error) {
    stderr.warn(`This run is not kept in the history, and cannot be undone. ${messageOf(error)}`);
    return undefined;
  }
}

/** The journal that knows an id, the project's own first. It makes none. */
export function findJournal(config: Config, id?: string): Journal | undefined {
  if (isNested(config.env)) return undefined;
  const own = ownWorkspace(config);
  const journal = existsSync(own.journalPath) ? open(own) : undefined;
  const prefix = id?.trim().toLowerCase();
  if (!prefix || (journal && knows(journal, prefix))) return journal;

  const [holder, second] = listWorkspaces(config.env).filter(
    (other) => other.id !== own.id && visit(other, (each) => knows(each, prefix)),
  );
  if (!holder) return journal;
  journal?.close();
  if (!second) return open(holder);
  throw new StitchworkError("INVALID_ARGUMENT", `"${id}" is ambiguous. Give more of the id.`);
}

/** Once a day, prunes the projects in which nothing runs any more. */
export function pruneOtherProjects(config: Config): void {
  const marker = join(dirname(ownWorkspace(config).folder), "pruned");
  const now = Date.now();
  if (now - (statSync(marker, { throwIfNoEntry: false })?.mtimeMs ?? 0) < DAY_MS) return;
  writeFileSync(marker, "", { mode: 0o600 });
  for (const workspace of listWorkspaces(config.env)) visit(workspace, (each) => each.prune(now));
}

function ownWorkspace({ project, env }: Config): Workspace {
  return workspaceOf([project.root], env);
}

function open({ journalPath }: Workspace): Journal {
  return sqliteJournal(journalPath, { shared: true });
}

function knows(journal: Journal, prefix: string): boolean {
  return (
    journal.findSessions(prefix, 1).length + journal.changeSets({ prefix, limit: 1 }).length > 0
  );
}

/** Another project's broken journal is for a command there to report. */
function visit<Result>(
  workspace: Workspace,
  use: (journal: Journal) => Result,
): Result | undefined {
  try {
    const journal = open(workspace);
    try {
      return use(journal);
    } finally {
      journal.close();
    }
  } catch {
    return undefined;
  }
}
