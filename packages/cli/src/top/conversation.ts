import type { GatewayEvent, Journal, Message } from "@stitchwork/core";
import { Transcript } from "@stitchwork/core/transcript";

import { latestEvents } from "../diagnostics/events.ts";
import { blocksOf } from "./blocks.ts";

/** Each read doubles the stretch that is held, so few reads serve tiny events and large ones. */
const FIRST_READ = 16;
/** Where the search for something to show gives up, among events that show nothing. */
const MOST_EVENTS_AT_ONCE = 50_000;
/** Enough of what came before to tell whether an event continues a message. */
const CONTEXT = 50;

/** The room for a conversation, and how messages become rows in it. */
export interface Viewport<Row> {
  readonly height: number;
  layOut(messages: readonly Message[]): Row[];
}

/** A scrolling window on one session's events. It reads only those near what is shown. */
export class Conversation<Row> {
  /** Whether it keeps to the end as events arrive. */
  following = true;
  /** The messages that have arrived since it stopped following. */
  unread = 0;
  readonly #journal: Journal;
  readonly #sessionId: string;
  #viewport: Viewport<Row>;
  #events: GatewayEvent[] = [];
  #rows: Row[] = [];
  #top = 0;
  /** The newest events that it knows of, wherever the window is. */
  #newest: GatewayEvent[] = [];

  constructor(journal: Journal, sessionId: string, viewport: Viewport<Row>) {
    this.#journal = journal;
    this.#sessionId = sessionId;
    this.#viewport = viewport;
    this.toEnd();
  }

  get visibleRows(): Row[] {
    return this.#rows.slice(this.#top, this.#top + this.#viewport.height);
  }

  /** Takes in what has been written since the last look. */
  poll(): void {
    const seen = this.#newest.at(-1)?.cursor;
    const [latest] = latestEvents(this.#journal, { sessionId: this.#sessionId }, 1);
    if (latest?.cursor === seen) return;
    if (this.following || !latest) return this.toEnd();

    const events = [...this.#newest, ...this.#after(seen, MOST_EVENTS_AT_ONCE)];
    this.unread += countShown(events) - countShown(this.#newest);
    this.#newest = events.slice(-CONTEXT);
  }

  resize(viewport: Viewport<Row>): void {
    this.#viewport = viewport;
    if (this.following) return this.toEnd();
    const place = this.#top / Math.max(1, this.#rows.length);
    this.#hold(this.#events);
    this.#top = Math.round(place * this.#rows.length);
    this.scroll(0);
  }

  toStart(): void {
    this.#hold(this.#after(0, FIRST_READ));
    this.#top = 0;
    this.scroll(0);
  }

  toEnd(): void {
    this.#hold([]);
    this.#top = -this.#viewport.height;
    this.#readBack();
    this.#newest = this.#events.slice(-CONTEXT);
    this.following = true;
    this.unread = 0;
  }

  /** Moves by rows: up if negative. Reaching the end follows again. */
  scroll(rows: number): void {
    this.#top += rows;
    this.#readBack();
    const isAtEnd = (): boolean => this.#top + this.#viewport.height >= this.#rows.length;
    while (isAtEnd()) {
      const newer = this.#after(this.#events.at(-1)?.cursor, this.#readSize);
      if (newer.length === 0) return this.toEnd();
      this.#hold([...this.#events, ...newer]);
    }
    this.following = false;
  }

  get #readSize(): number {
    return Math.max(FIRST_READ, this.#events.length);
  }

  /** Keeps a screenful above the view, because the first message held may lack its beginning. */
  #readBack(): void {
    const most = this.#events.length + MOST_EVENTS_AT_ONCE;
    while (this.#top < this.#viewport.height && this.#events.length < most) {
      const query = { sessionId: this.#sessionId, before: this.#events[0]?.cursor };
      const older = latestEvents(this.#journal, query, this.#readSize);
      if (older.length === 0) break;
      const rowsBefore = this.#rows.length;
      this.#hold([...older, ...this.#events]);
      this.#top += this.#rows.length - rowsBefore;
    }
    this.#top = Math.max(0, this.#top);
  }

  #after(after: number | undefined, limit: number): GatewayEvent[] {
    const query = { sessionId: this.#sessionId, after, limit, abridged: true };
    return this.#journal.events(query).events;
  }

  #hold(events: GatewayEvent[]): void {
    this.#events = events;
    this.#rows = this.#viewport.layOut(new Transcript(events).messages);
  }
}

function countShown(events: readonly GatewayEvent[]): number {
  return new Transcript(events).messages.flatMap(blocksOf).length;
}
