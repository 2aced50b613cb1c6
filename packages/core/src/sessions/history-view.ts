import * as z from "zod";

import { messageOf, StitchworkError } from "../base/errors.ts";
import { resolveLinks } from "../base/paths.ts";
import { projectFolders } from "../base/project.ts";
import type { ChangeSet } from "../model/change-set.ts";
import type { ChangeDiff, ChangeReport, CopyRequest, HistoryEntry } from "../model/history.ts";
import type { Message } from "../model/message.ts";
import { parseInput } from "../model/schemas/parse.ts";
import type { SessionInfo } from "../model/session.ts";
import { Transcript } from "../model/transcript.ts";
import type { History, HistoryQuery } from "./api.ts";
import { CallContext } from "./call-context.ts";
import { findConversation, onlyOne, requireConversation } from "./follow-up.ts";
import { historyEntry } from "./history-entry.ts";
import { sessionBusy } from "./tree.ts";

const querySchema = z.strictObject({
  cwd: z.string().optional(),
  byAgent: z.boolean().optional(),
  running: z.boolean().optional(),
  limit: z.int().min(0).default(50),
});
const MOST_CANDIDATES = 5;

/** The history as one caller sees it. */
export class HistoryView implements History {
  readonly #from: CallContext;

  constructor(from: CallContext) {
    this.#from = from;
  }

  list(query: HistoryQuery = {}): HistoryEntry[] {
    const { cwd, byAgent, running, limit } = parseInput(querySchema, query);
    const { tree, caller } = this.#from;
    tree.recover();
    const folder = cwd === undefined ? undefined : resolveLinks(caller.cwd, cwd);
    const sessions = running
      ? tree.journal
          .liveSessions()
          .filter(
            ({ parentId, activeTurnId, settings }) =>
              !parentId && activeTurnId && (folder ?? settings.cwd) === settings.cwd,
          )
          .reverse()
      : tree.journal.latestSessions(folder);
    return Iterator.from(sessions)
      .filter(({ id }) => this.#from.canSee(id))
      .map((session) => historyEntry(tree.journal, session))
      .filter((entry) => entry !== undefined)
      .filter((entry) => (byAgent ?? entry.byAgent) === entry.byAgent)
      .take(limit)
      .toArray();
  }

  find(id: string): HistoryEntry | undefined {
    const { tree } = this.#from;
    tree.recover();
    const session =
      findConversation(this.#from, id) ??
      tree.journal.session(this.#setWithId(id)?.sessionId ?? "");
    return session && historyEntry(tree.journal, session);
  }

  transcript(id: string): Message[] {
    const session = requireConversation(this.#from, id);
    return new Transcript(this.#from.tree.journal.replay(session.id)).messages;
  }

  async diff(id?: string): Promise<ChangeDiff> {
    const set = await this.#changeSet(id);
    const { diffOf } = await import("./changes.ts");
    return diffOf(this.#from, set);
  }

  async undo(id?: string, { dryRun = false } = {}): Promise<ChangeReport> {
    this.#refuseAgents("undo a turn");
    const set = await this.#changeSet(id);
    const { undo } = await import("./changes.ts");
    return undo(this.#from, set, { dryRun });
  }

  async copyFiles(request: CopyRequest): Promise<ChangeReport> {
    this.#refuseAgents("copy files into a project");
    const { copyFiles } = await import("./copy-files.ts");
    return copyFiles(this.#from, request);
  }

  async delete(given: string): Promise<{ id: string; warnings: string[] }> {
    this.#refuseAgents("delete a conversation");
    const { tree, caller } = this.#from;
    tree.recover();
    const { id } = requireConversation(this.#from, given);
    if (tree.journal.isHeldElsewhere(id)) throw sessionBusy(id);
    await Promise.all([tree.sessions.get(id)?.destroy(), tree.salvaging]);

    const { registry } = caller;
    const warnings: string[] = [];
    for (const session of tree.journal.sessions(id)) {
      for (const record of recordsOf(session)) {
        try {
          await tree.conversations.released(record.id);
          const adapter = registry.adapter(record.agent);
          if (!adapter.forget) throw new Error("its adapter has no way to delete it");
          await registry.query(adapter, (host) =>
            adapter.forget!({ id: record.id, cwd: session.settings.cwd }, host),
          );
        } catch (error) {
          warnings.push(
            `${record.agent} may still have its own record, ${record.id}: ${messageOf(error)}`,
          );
        }
      }
    }
    if (tree.sessions.has(id) || tree.journal.isHeldElsewhere(id)) throw sessionBusy(id);
    tree.journal.remove(id);
    return { id, warnings };
  }

  async #changeSet(id: string | undefined): Promise<ChangeSet> {
    const { tree, caller, self } = this.#from;
    tree.recover();
    await tree.salvaging;
    const own = id === undefined ? undefined : this.#setWithId(id);
    if (own) return own;

    const cwd = resolveLinks(caller.cwd, self?.info.settings.cwd ?? ".");
    const isTurn = id !== undefined && tree.journal.turn(id) !== undefined;
    const scope =
      id === undefined
        ? { root: projectFolders(cwd)[0] }
        : !isTurn && { sessionId: requireConversation(this.#from, id).id };
    const [latest] = scope ? tree.journal.changeSets({ ...scope, limit: 1 }) : [];
    if (latest && this.#from.canSee(latest.sessionId)) return latest;
    const message =
      id === undefined
        ? "No turn that the history keeps has changed a file in this project."
        : `No changes are on record for ${id}.`;
    throw new StitchworkError("CHANGES_NOT_FOUND", message);
  }

  #setWithId(id: string): ChangeSet | undefined {
    const prefix = id.trim().toLowerCase();
    const sets = prefix
      ? this.#from.tree.journal.changeSets({ prefix, limit: MOST_CANDIDATES })
      : [];
    return onlyOne(
      id,
      sets.filter(({ sessionId }) => this.#from.canSee(sessionId)),
    );
  }

  #refuseAgents(what: string): void {
    if (this.#from.isAgent) {
      throw new StitchworkError("UNAUTHORIZED", `An agent cannot ${what}. Ask the user to.`);
    }
  }
}

/** Format 1 noted only the conversation that a session was on. */
function recordsOf({
  vendorRecords,
  conversation,
  isRun,
}: SessionInfo): { agent: string; id: string }[] {
  const { agent, id } = conversation ?? {};
  return vendorRecords ?? (agent && id && !isRun ? [{ agent, id }] : []);
}
