import { mkdirSync } from "node:fs";
import { join } from "node:path";

import type { ChangeSet } from "../model/change-set.ts";
import type { EventPage, GatewayEvent } from "../model/events.ts";
import type { SessionInfo, TurnInfo } from "../model/session.ts";
import { TempFolder } from "../process/temp-folder.ts";
import {
  type ChangeSetQuery,
  closedJournal,
  HOUR_MS,
  type Journal,
  type JournalChange,
  type JournalOptions,
  type JournalQuery,
  PAGE_LENGTH,
  type TurnKey,
} from "./journal.ts";

/** The most characters that are kept. Past it, ended runs go first, and then the oldest output. */
const MAX_SIZE = 256 * 2 ** 20;
/** Rough sizes for what a session and an event take beside their texts. */
const SESSION_OVERHEAD = 5000;
const EVENT_OVERHEAD = 200;
/** What an agent can send without end. The user's words and the results are never dropped. */
const OUTPUT = new Set(["text", "thought", "tool", "raw", "diagnostic"]);

interface KeptSession {
  info: SessionInfo;
  readonly turns: KeptTurn[];
  events: GatewayEvent[];
  readonly versions: Map<string, Buffer>;
  readonly changeSets: ChangeSet[];
  size: number;
}

interface KeptTurn {
  info: TurnInfo;
  readonly key: TurnKey | undefined;
  events: GatewayEvent[];
}

class MemoryJournal implements Journal {
  readonly isDurable = false;
  readonly #retentionMs: number;
  readonly #sessions = new Map<string, KeptSession>();
  readonly #live = new Set<KeptSession>();
  /** The runs that have ended, in that order. */
  readonly #endedRuns = new Set<KeptSession>();
  readonly #turns = new Map<string, KeptTurn>();
  readonly #keys = new Map<string, KeptTurn>();
  readonly #changeSets = new Set<ChangeSet>();
  readonly #files = new TempFolder();
  /** The events of every session but the runs. */
  #shared: GatewayEvent[] = [];
  #cursor = 0;
  #size = 0;
  #isClosed = false;

  constructor(retentionDays: number) {
    this.#retentionMs = retentionDays * 24 * HOUR_MS;
  }

  commit(...changes: JournalChange[]): void {
    this.#requireOpen();
    this.record(changes);
  }

  record(changes: readonly JournalChange[]): void {
    for (const { session, turn, key, changeSet, event } of changes) {
      if (session) this.#putSession(session);
      if (turn) this.#putTurn(turn, key);
      if (changeSet) this.#putChangeSet(changeSet);
      if (event) this.#putEvent(event);
    }
    if (this.#size > MAX_SIZE) this.#makeRoom();
  }

  session(id: string): SessionInfo | undefined {
    this.#requireOpen();
    return this.#sessions.get(id)?.info;
  }

  sessions(root?: string): SessionInfo[] {
    this.#requireOpen();
    const all = [...this.#sessions.values()].map(({ info }) => info);
    return all.filter(({ id, isUnlisted }) =>
      root === undefined ? !isUnlisted : this.#isBelow(id, root),
    );
  }

  liveSessions(): SessionInfo[] {
    this.#requireOpen();
    return [...this.#live].map(({ info }) => info);
  }

  adoptOrphans(): SessionInfo[] {
    return [];
  }

  isHeldElsewhere(): boolean {
    return false;
  }

  reopen(session: SessionInfo): boolean {
    const hasEnded = this.session(session.id)?.state === "destroyed";
    if (hasEnded) this.#putSession(session);
    return hasEnded;
  }

  latestSessions(cwd?: string): SessionInfo[] {
    this.#requireOpen();
    return [...this.#sessions.values()]
      .map(({ info }) => info)
      .filter(({ parentId, settings }) => !parentId && (cwd ?? settings.cwd) === settings.cwd)
      .reverse()
      .sort((a, b) => b.updatedAt - a.updatedAt);
  }

  findSessions(prefix: string, limit: number): SessionInfo[] {
    const found = this.#sessions.values().filter(({ info }) => info.id.startsWith(prefix));
    return [...found.take(limit)].map(({ info }) => info);
  }

  turn(id: string): TurnInfo | undefined {
    this.#requireOpen();
    return this.#turns.get(id)?.info;
  }

  turns(sessionId: string, limit: number): TurnInfo[] {
    this.#requireOpen();
    const turns = this.#sessions.get(sessionId)?.turns ?? [];
    return turns.slice(Math.max(0, turns.length - limit)).map(({ info }) => info);
  }

  unfinishedTurns(): { info: TurnInfo; hasKey: boolean }[] {
    const unfinished = this.#turns.values().filter(({ info }) => info.completedAt === undefined);
    return [...unfinished].map(({ info, key }) => ({ info, hasKey: key !== undefined }));
  }

  turnByKey(key: string): { id: string; digest: string } | undefined {
    const turn = this.#keys.get(key);
    return turn?.key && { id: turn.info.id, digest: turn.key.digest };
  }

  latestCursor(): number {
    return this.#cursor;
  }

  events(query: JournalQuery = {}): EventPage {
    this.#requireOpen();
    const { after = 0, before = Infinity, last = Infinity, limit = 100 } = query;
    const all = this.#eventsFor(query);
    const end = firstAfter(all, before - 1);
    const start = Math.max(firstAfter(all, after), end - last);
    let stop = start;
    for (let length = 0; stop < end && stop - start < limit && length < PAGE_LENGTH; stop++) {
      length += sizeOf(all[stop]);
    }
    const cursor = Math.max(after, all[stop - 1]?.cursor ?? 0);
    return { events: all.slice(start, stop), cursor, hasMore: stop < end };
  }

  turnEvent(turnId: string, which: "first" | "last"): GatewayEvent | undefined {
    return this.#turns.get(turnId)?.events.at(which === "first" ? 0 : -1);
  }

  replay(sessionId: string, turnId?: string): Iterable<GatewayEvent> {
    return this.#eventsFor({ sessionId, turnId });
  }

  changeSets({ prefix = "", sessionId, root, undoneSince, limit }: ChangeSetQuery): ChangeSet[] {
    const all =
      sessionId === undefined
        ? [...this.#changeSets]
        : (this.#sessions.get(sessionId)?.changeSets ?? []);
    return all
      .filter((set) => set.id.startsWith(prefix) && (root ?? set.root) === set.root)
      .filter((set) => undoneSince === undefined || (set.undoes && set.startedAt >= undoneSince))
      .reverse()
      .slice(0, limit);
  }

  keepVersion(sessionId: string, id: string, bytes: Buffer): void {
    const session = this.#sessions.get(sessionId);
    if (!session || session.versions.has(id)) return;
    session.versions.set(id, bytes);
    this.#size += bytes.length;
    session.size += bytes.length;
  }

  readVersion(sessionId: string, id: string): Buffer | undefined {
    return this.#sessions.get(sessionId)?.versions.get(id);
  }

  folderOf(sessionId: string): string {
    const folder = join(this.#files.path, sessionId);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return folder;
  }

  release(sessionId: string): void {
    this.#files.remove(sessionId);
  }

  erase(sessionId: string): void {
    const session = this.#sessions.get(sessionId);
    if (!session) return;
    for (const { info, key } of session.turns.splice(0)) {
      this.#turns.delete(info.id);
      if (key) this.#keys.delete(key.key);
    }
    for (const set of session.changeSets.splice(0)) this.#changeSets.delete(set);
    this.#drop(session, () => true);
    this.release(sessionId);
  }

  remove(sessionId: string): void {
    for (const { id } of this.sessions(sessionId)) this.#forget(this.#sessions.get(id)!);
  }

  prune(now: number): string[] {
    // Memory is too dear to keep what has ended for long.
    const isFresh = ({ state, updatedAt }: SessionInfo): boolean =>
      now - updatedAt <= Math.min(this.#retentionMs, state === "destroyed" ? HOUR_MS : Infinity);
    const all = [...this.#sessions.values()];
    const freshRoots = new Set(
      all.filter(({ info }) => isFresh(info)).map(({ info }) => this.#rootOf(info)),
    );
    const old = all.filter(({ info }) => !freshRoots.has(this.#rootOf(info)));
    for (const session of old) this.#forget(session);
    return old.map(({ info }) => info.id);
  }

  close(): void {
    this.#isClosed = true;
    this.#files.remove();
  }

  #putSession(info: SessionInfo): void {
    let session = this.#sessions.get(info.id);
    if (!session) {
      session = { info, turns: [], events: [], versions: new Map(), changeSets: [], size: 0 };
      this.#sessions.set(info.id, session);
      this.#size += SESSION_OVERHEAD;
    }
    session.info = info;
    this.#endedRuns.delete(session);
    if (info.state !== "destroyed") return void this.#live.add(session);
    this.#live.delete(session);
    if (info.isUnlisted) this.#endedRuns.add(session);
  }

  #putTurn(info: TurnInfo, key: TurnKey | undefined): void {
    const known = this.#turns.get(info.id);
    if (known) return void (known.info = info);
    const turn = { info, key, events: [] };
    this.#turns.set(info.id, turn);
    this.#sessions.get(info.sessionId)?.turns.push(turn);
    if (key) this.#keys.set(key.key, turn);
  }

  #putChangeSet(set: ChangeSet): void {
    this.#changeSets.add(set);
    this.#sessions.get(set.sessionId)?.changeSets.push(set);
  }

  #putEvent(event: GatewayEvent): void {
    event.cursor = ++this.#cursor;
    const session = this.#sessions.get(event.sessionId);
    if (!session) return;
    session.events.push(event);
    this.#turns.get(event.turnId ?? "")?.events.push(event);
    if (!session.info.isUnlisted) this.#shared.push(event);
    const size = EVENT_OVERHEAD + sizeOf(event);
    session.size += size;
    this.#size += size;
  }

  #eventsFor({ turnId, sessionId, root }: JournalQuery): GatewayEvent[] {
    if (turnId !== undefined) return this.#turns.get(turnId)?.events ?? [];
    if (sessionId !== undefined) return this.#sessions.get(sessionId)?.events ?? [];
    if (root === undefined) return this.#shared;
    return this.#shared.filter((event) => this.#isBelow(event.sessionId, root));
  }

  #makeRoom(): void {
    for (const run of this.#endedRuns) {
      if (this.#size <= MAX_SIZE) return;
      this.#forget(run);
    }
    // It waits for a good deal to drop, since it has to go through the session.
    if (this.#size <= 1.25 * MAX_SIZE) return;
    const largest = this.#sessions
      .values()
      .reduce((one, other) => (one.size > other.size ? one : other));
    const middle = largest.events[largest.events.length >> 1]?.cursor ?? 0;
    this.#drop(largest, ({ type, cursor }) => cursor <= middle && OUTPUT.has(type));
  }

  /** The copies of its files go too. */
  #drop(session: KeptSession, isDropped: (event: GatewayEvent) => boolean): void {
    const dropped = new Set(session.events.filter(isDropped));
    if (dropped.size + session.versions.size === 0) return;
    session.versions.clear();
    const isKept = (event: GatewayEvent): boolean => !dropped.has(event);
    for (const holder of [session, ...session.turns]) holder.events = holder.events.filter(isKept);
    if (!session.info.isUnlisted) this.#shared = this.#shared.filter(isKept);
    const size = session.events.reduce((sum, event) => sum + EVENT_OVERHEAD + sizeOf(event), 0);
    this.#size += size - session.size;
    session.size = size;
  }

  #forget(session: KeptSession): void {
    this.erase(session.info.id);
    this.#sessions.delete(session.info.id);
    this.#live.delete(session);
    this.#endedRuns.delete(session);
    this.#size -= SESSION_OVERHEAD;
  }

  #isBelow(id: string | undefined, root: string): boolean {
    return (
      id !== undefined &&
      (id === root || this.#isBelow(this.#sessions.get(id)?.info.parentId, root))
    );
  }

  #rootOf({ id, parentId = "" }: SessionInfo): string {
    const parent = this.#sessions.get(parentId);
    return parent ? this.#rootOf(parent.info) : id;
  }

  #requireOpen(): void {
    if (this.#isClosed) throw closedJournal();
  }
}

/** A journal that lasts as long as its gateway. It is the default. */
export function memoryJournal({
  retentionDays = 30,
}: Pick<JournalOptions, "retentionDays"> = {}): Journal {
  return new MemoryJournal(retentionDays);
}

/** The index of the first event past a cursor. */
function firstAfter(events: readonly GatewayEvent[], cursor: number): number {
  let [low, high] = [0, events.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (events[middle]!.cursor <= cursor) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The characters in a value's texts, down to a depth that no cycle can pass. */
function sizeOf(value: unknown, depth = 5): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null || depth === 0) return 0;
  return Object.values(value).reduce((sum: number, inner) => sum + sizeOf(inner, depth - 1), 0);
}
