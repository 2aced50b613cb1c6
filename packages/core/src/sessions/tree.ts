import { randomUUID } from "node:crypto";

import { ConversationPool } from "../agents/conversation-pool.ts";
import { StitchworkError } from "../base/errors.ts";
import { closedJournal, type Journal } from "../journal/journal.ts";
import type { SessionInfo } from "../model/session.ts";
import { PermissionBroker } from "../permissions/broker.ts";
import { TempFolder } from "../process/temp-folder.ts";
import { salvage } from "../workspace/turn-snapshot.ts";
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
  "settings" | "ceiling" | "schema" | "toolNames" | "envNames" | "metadata" | "isRun" | "isUnlisted"
>;

/** Every live session and turn of one gateway, whoever their callers are. */
export class SessionTree {
  readonly log: EventLog;
  readonly broker = new PermissionBroker();
  readonly #services: SessionServices;
  readonly #pruning = setInterval(() => this.#prune(), PRUNE_EVERY_MS).unref();
  readonly #owner: Caller;
  #salvaging: Promise<unknown> | undefined;
  #isClosing = false;

  constructor(journal: Journal, conversations: ConversationPool, owner: Caller) {
    this.log = new EventLog(journal);
    this.#owner = owner;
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
    this.recover();
  }

  get journal(): Journal {
    return this.log.journal;
  }

  get conversations(): ConversationPool {
    return this.#services.conversations;
  }

  /** The sessions that have not been destroyed. */
  get sessions(): ReadonlyMap<string, LiveSession> {
    return this.#services.sessions;
  }

  /** The turns that have not ended. */
  get turns(): ReadonlyMap<string, LiveTurn> {
    return this.#services.turns;
  }

  /** Settles once the changes of killed turns have been kept. */
  get salvaging(): Promise<unknown> | undefined {
    return this.#salvaging;
  }

  get isClosed(): boolean {
    return this.#isClosing;
  }

  requireOpen(): void {
    if (this.#isClosing) throw closedJournal();
  }

  /** Adds a session, if the limits allow it. It is not in the journal yet, unless it is an ended run that opens again. */
  add(
    seed: SessionSeed,
    caller: Caller,
    parent: LiveSession | undefined,
    hooks?: SessionHooks,
    ended?: SessionInfo,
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
      ...((parent || caller.isAgent || caller.lineage.depth > 0) && { byAgent: true }),
      ...seed,
      state: "idle",
      queueDepth: 0,
      usedTokens: 0,
      createdAt: now,
      updatedAt: now,
    };
    const session = ended
      ? this.#reopen(ended, info, caller, hooks)
      : new LiveSession(this.#services, info, caller, hooks);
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
    await Promise.all([this.#services.conversations.close(), this.#salvaging]);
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

  #reopen(
    ended: SessionInfo,
    fresh: SessionInfo,
    caller: Caller,
    hooks?: SessionHooks,
  ): LiveSession {
    const { id, isUnlisted, createdAt, conversation, vendorRecords, heardAt, unheardTurnIds } =
      ended;
    const info = {
      ...fresh,
      id,
      isUnlisted,
      createdAt,
      conversation,
      vendorRecords,
      heardAt,
      unheardTurnIds,
    };
    if (this.sessions.has(id) || !this.journal.reopen(info)) throw sessionBusy(id);
    return LiveSession.recover(this.#services, info, caller, hooks);
  }

  /** Takes over the sessions of gateways that have gone, and ends the turns that they were running. */
  recover(): void {
    const { journal } = this;
    const adopted = new Map(
      journal
        .adoptOrphans()
        .map((info) => [info.id, LiveSession.recover(this.#services, info, this.#owner)]),
    );
    if (adopted.size === 0) return;

    const cutShort: LiveTurn[] = [];
    const waiting = new Set<LiveSession>();
    for (const { info, hasKey } of journal.unfinishedTurns()) {
      const session = adopted.get(info.sessionId);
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
      if (info.startedAt !== undefined) this.#salvage(session.info, info.id);
    }
    for (const turn of cutShort) turn.fail({ kind: "interrupted", message: INTERRUPTED });

    for (const session of adopted.values()) {
      if (session.isEnding || (session.info.isRun && !waiting.has(session))) void session.destroy();
      else session.onDormant();
    }
  }

  #salvage({ id: sessionId, settings: { cwd } }: SessionInfo, id: string): void {
    const { journal } = this;
    const [last] = journal.events({ turnId: id, last: 1, abridged: true }).events;
    // A hub's own caller has no environment.
    const env = { PATH: process.env.PATH, ...this.#owner.env };
    const saving = salvage({ id, sessionId, cwd, env, journal }, last?.at ?? 0);
    this.#salvaging = Promise.allSettled([this.#salvaging, saving]);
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

export function sessionBusy(id: string): StitchworkError {
  const message = `The conversation ${id} is in use. Wait until it has ended, or stop it.`;
  return new StitchworkError("SESSION_BUSY", message, { retryable: true });
}
