import { StitchworkError } from "../base/errors.ts";
import type { ChangeSet } from "../model/change-set.ts";
import type { EventPage, EventQuery, GatewayEvent } from "../model/events.ts";
import type { SessionInfo, TurnInfo } from "../model/session.ts";

/** A page of events ends once it holds this many characters. */
export const PAGE_LENGTH = 4 * 1024 * 1024;
export const HOUR_MS = 3_600_000;

/** An idempotency key, and a digest of what was sent under it. */
export interface TurnKey {
  readonly key: string;
  readonly digest: string;
}

/** What one step changes. It is written whole or not at all. */
export interface JournalChange {
  readonly session?: SessionInfo;
  readonly turn?: TurnInfo;
  readonly key?: TurnKey;
  readonly changeSet?: ChangeSet;
  /** The journal sets its `cursor`. */
  readonly event?: GatewayEvent;
}

/** Which events to read from a journal. */
export interface JournalQuery extends EventQuery {
  /** Narrows it to one session and its descendants. */
  readonly root?: string;
  /** A cursor to stop short of. With `last`, it pages backwards. */
  readonly before?: number;
  /** Lets the journal leave the middle out of long texts, so that any event is quick to read. */
  readonly abridged?: boolean;
}

/** Which change sets to read. Each field narrows it. */
export interface ChangeSetQuery {
  /** The start of an id. */
  readonly prefix?: string;
  readonly sessionId?: string;
  readonly root?: string;
  /** Leaves out the turns' own, and the undos before this time. */
  readonly undoneSince?: number;
  readonly limit: number;
}

/** How to open a journal. */
export interface JournalOptions {
  /** For looking on while a gateway writes. */
  readonly readOnly?: boolean;
  /** Writes beside any number of other gateways, and leaves their sessions to them. */
  readonly shared?: boolean;
  /** Sessions are erased this long after their last change. Default 30. */
  readonly retentionDays?: number;
}

/** All that was said and done in sessions and runs. Lists come oldest first. */
export interface Journal {
  /** Whether it outlasts the program. */
  readonly isDurable: boolean;

  /** Writes changes now, or throws and forgets them all. */
  commit(...changes: JournalChange[]): void;
  /** Writes changes that have already happened. If that fails, they are kept and tried again. */
  record(changes: readonly JournalChange[]): void;

  session(id: string): SessionInfo | undefined;
  /** Every session that is listed; or one session with all its descendants. */
  sessions(root?: string): SessionInfo[];
  /** The sessions and runs that have not ended. */
  liveSessions(): SessionInfo[];
  /** Takes over the live sessions whose gateway has gone, and gives them. */
  adoptOrphans(): SessionInfo[];
  /** Whether a session is live in another gateway, which still runs. */
  isHeldElsewhere(sessionId: string): boolean;
  /** Brings an ended run back to life. It is false if that run has not ended, or is gone. */
  reopen(session: SessionInfo): boolean;
  /** The sessions and runs that have no parent, latest first. With `cwd`, those in that very folder. */
  latestSessions(cwd?: string): Iterable<SessionInfo>;
  /** Sessions and runs whose id starts with `prefix`. */
  findSessions(prefix: string, limit: number): SessionInfo[];

  turn(id: string): TurnInfo | undefined;
  /** A session's latest turns. */
  turns(sessionId: string, limit: number): TurnInfo[];
  unfinishedTurns(): { info: TurnInfo; hasKey: boolean }[];
  turnByKey(key: string): { id: string; digest: string } | undefined;

  latestCursor(): number;
  events(query?: JournalQuery): EventPage;
  /** A turn's first event, which holds its prompt, or its last, which holds its result. */
  turnEvent(turnId: string, which: "first" | "last"): GatewayEvent | undefined;
  /** Every event of a session or of one of its turns, even those that could not yet be written. */
  replay(sessionId: string, turnId?: string): Iterable<GatewayEvent>;

  /** Latest first. */
  changeSets(query: ChangeSetQuery): ChangeSet[];
  /** Keeps one version of a file for as long as the session's history. */
  keepVersion(sessionId: string, id: string, bytes: Buffer): void;
  readVersion(sessionId: string, id: string): Buffer | undefined;
  /** A private folder for a session's files, made if need be. It goes when they do. */
  folderOf(sessionId: string): string;
  /** The session has ended. A journal that keeps no history lets go of its files. */
  release(sessionId: string): void;
  /** Erases what was said in a session, and keeps the record that it existed. */
  erase(sessionId: string): void;
  /** Removes a session and its descendants, and leaves no trace of them. */
  remove(sessionId: string): void;
  /** Erases the trees of sessions that have not changed for the retention time, and names them. */
  prune(now: number): string[];
  /** It throws if some changes could not be written. */
  close(): void;
}

export function closedJournal(): StitchworkError {
  return new StitchworkError("GATEWAY_CLOSED", "The gateway is closed. Create a new one.");
}
