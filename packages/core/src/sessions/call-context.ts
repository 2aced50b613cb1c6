import { StitchworkError } from "../base/errors.ts";
import type { SessionInfo, TurnInfo } from "../model/session.ts";
import { Caller } from "./caller.ts";
import { LiveSession } from "./live-session.ts";
import { SessionTree } from "./tree.ts";

/** Who is calling, and what they can see. Every lookup by id passes through here. */
export class CallContext {
  readonly tree: SessionTree;
  readonly caller: Caller;
  /** The session that is calling. Undefined for someone outside the tree. */
  readonly self: LiveSession | undefined;

  constructor(tree: SessionTree, caller: Caller, self?: LiveSession) {
    this.tree = tree;
    this.caller = caller;
    this.self = self;
  }

  get isAgent(): boolean {
    return this.self !== undefined || this.caller.isAgent || this.caller.lineage.depth > 0;
  }

  canSee(sessionId: string): boolean {
    if (!this.self || sessionId === this.self.id) return true;
    const parentId = this.#infoOf(sessionId)?.parentId;
    return parentId !== undefined && this.canSee(parentId);
  }

  sessionInfo(id: string): SessionInfo {
    const info = this.#infoOf(id);
    if (!info) throw sessionGone(id);
    if (!this.canSee(id)) throw notYours();
    return info;
  }

  turnInfo(id: string): TurnInfo {
    const info = this.tree.turns.get(id)?.info ?? this.tree.journal.turn(id);
    if (!info) {
      const message = `There is no turn ${id}. Check the id: in memory, a run is kept for an hour.`;
      throw new StitchworkError("TURN_NOT_FOUND", message);
    }
    if (!this.canSee(info.sessionId)) throw notYours();
    return info;
  }

  /** Waiting for a turn that was queued before a restart shows that its caller is back. */
  resumeQueueOf(turnId: string): void {
    const { sessions, turns } = this.tree;
    sessions.get(turns.get(turnId)?.info.sessionId ?? "")?.resumeQueue(this.caller);
  }

  #infoOf(id: string): SessionInfo | undefined {
    return this.tree.sessions.get(id)?.info ?? this.tree.journal.session(id);
  }
}

export function sessionGone(id: string): StitchworkError {
  const message = `There is no live session ${id}. List the sessions, or create one.`;
  return new StitchworkError("SESSION_NOT_FOUND", message);
}

function notYours(): StitchworkError {
  const message = "That belongs to another caller. You can reach only your own subagents.";
  return new StitchworkError("UNAUTHORIZED", message);
}
