import { randomUUID } from "node:crypto";

import { ConversationPool } from "../agents/conversation-pool.ts";
import { StitchworkError } from "../base/errors.ts";
import { closedJournal, type Journal } from "../journal/journal.ts";
import type { SessionInfo } from "../model/session.ts";
import { PermissionBroker } from "../permissions/broker.ts";
import { TempFolder } from "../process/temp-folder.ts";
import { Caller } from "./caller.ts";
import { EventLog } from "./event-log.ts";
import { LiveSession, type SessionHooks, type SessionServices } from "./live-session.ts";
import { LiveTurn } from "./live-turn.ts";
import { Slots } from "./slots.ts";

const PRUNE_EVERY_MS = 3_600_000;
const INTERRUPTED = "The gateway stopped during this turn. Check what was done, and send it again.";

/** What is decided about a session before it exists. */
export type SessionSeed = Pick<
  SessionInfo,
  "settings" | "ceiling" | "schema" | "isRun" | "isUnlisted"
>;

/** Every live session and turn of one gateway, whoever their callers are. */
export class SessionTree {
  readonly log: EventLog;
  readonly broker = new PermissionBroker();
  readonly #services: SessionServices;
  readonly #pruning = setInterval(() => this.#prune(), PRUNE_EVERY_MS).unref();
  #isClosing = false;

  constructor(journal: Journal, conversations: ConversationPool, owner: Caller) {
    this.log = new EventLog(journal);
    const slots = new Slots(owner.settings.limits.maxRunningTurns);
    this.#services = {
      log: this.log,
      broker: this.broker,
      slots,
      conversations,
      temp: new TempFolder(),
      sessions: new Map(),
      turns: new Map(),
    };
    this.#prune();
    this.#recover(owner);
  }

  get journal(): Journal {
    return this.log.journal;
  }

  /** The sessions that have not been destroyed. */
  get sessions(): ReadonlyMap<string, LiveSession> {
    return this.#services.sessions;
  }

  /** The turns that have not ended. */
  get turns(): ReadonlyMap<string, LiveTurn> {
    return this.#services.turns;
  }

  requireOpen(): void {
    if (this.#isClosing) throw closedJournal();
  }

  /** Adds a session, if the limits allow it. It is not in the journal yet. */
  add(
    seed: SessionSeed,
    caller: Caller,
    parent: LiveSession | undefined,
    hooks?: SessionHooks,
  ): LiveSession {
    this.requireOpen();
    const { maxDepth, maxSubagents } = caller.settings.limits;
    const depth = (parent?.info.depth ?? caller.lineage.depth) + 1;
    if (depth > maxDepth) {
      const message = `Agents may delegate only ${maxDepth} levels deep. Do this task yourself.`;
      throw new StitchworkError("DELEGATION_DEPTH_EXCEEDED", message);
    }
    const delegated = parent !== undefined || (caller.isAgent && !seed.isRun);
    if (delegated && this.#countSubagents() >= maxSubagents) {
      const message = `There are already ${maxSubagents} subagents. Destroy one that is done.`;
      throw new StitchworkError("SESSION_LIMIT_REACHED", message, { retryable: true });
    }

    const now = Date.now();
    const info: SessionInfo = {
      id: randomUUID(),
      parentId: parent?.id,
      createdByTurnId: parent?.activeTurn?.id,
      depth,
      caller: caller.name,
      delegated,
      ...seed,
      state: "idle",
      queueDepth: 0,
      usedTokens: 0,
      createdAt: now,
      updatedAt: now,
    };
    const session = new LiveSession(this.#services, info, caller, hooks);
    session.resumeQueue(caller);
    return session;
  }

  /** Gives a caller the sessions that it had before a restart, so that their queued turns run. */
  adoptSessions(caller: Caller): void {
    for (const session of this.sessions.values()) {
      if (session.info.caller === caller.name) session.resumeQueue(caller);
    }
  }

  /** Cancels every turn, and closes every conversation. The sessions stay in the journal. */
  async close(): Promise<void> {
    this.#isClosing = true;
    clearInterval(this.#pruning);
    const sessions = [...this.sessions.values()];
    await Promise.all(sessions.map((session) => session.drain("The gateway was closed.")));
    await this.#services.conversations.close();
    for (const session of sessions) {
      if (session.isEnding) await session.destroy();
      else session.onDormant();
    }
    this.#services.temp.remove();
    this.log.close();
  }

  #countSubagents(): number {
    return this.sessions
      .values()
      .filter(({ info, isEnding }) => info.delegated && !isEnding)
      .toArray().length;
  }

  #recover(owner: Caller): void {
    const { journal } = this;
    for (const info of journal.liveSessions()) LiveSession.recover(this.#services, info, owner);

    const cutShort: LiveTurn[] = [];
    const waiting = new Set<LiveSession>();
    for (const { info, hasKey } of journal.unfinishedTurns()) {
      const session = this.sessions.get(info.sessionId);
      const queued = journal.turnEvent(info.id, "first");
      if (!session || queued?.type !== "queued") continue;
      const turn = session.enqueue(info, {
        prompt: queued.prompt,
        attachments: queued.attachments,
      });
      // Without a key, nobody can come back for a run's result, and its caller may have started another.
      const mayRun = info.state === "queued" && (hasKey || !session.info.isRun);
      if (mayRun) waiting.add(session);
      else cutShort.push(turn);
    }
    for (const turn of cutShort) turn.fail({ kind: "interrupted", message: INTERRUPTED });

    for (const session of this.sessions.values()) {
      if (session.isEnding || (session.info.isRun && !waiting.has(session))) void session.destroy();
      else session.onDormant();
    }
  }

  #prune(): void {
    try {
      for (const id of this.journal.prune(Date.now())) {
        void this.sessions.get(id)?.destroy({ isErased: true });
      }
    } catch {
      // A journal that cannot be written says so when a turn needs it.
    }
  }
}
