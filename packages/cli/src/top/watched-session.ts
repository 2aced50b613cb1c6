import { type Journal, type SessionInfo, sqliteJournal } from "@stitchwork/core";
import { isLocked, messageOf } from "@stitchwork/core/base";

import { Conversation } from "./conversation.ts";
import type { Line, Size } from "./frame.ts";
import { type ConversationView, viewportFor } from "./render-conversation.ts";

/** One agent, watched through its journal. If that cannot be read, it says why and goes on. */
export class WatchedSession implements ConversationView {
  session: SessionInfo;
  isCurrent = false;
  conversation: Conversation<Line> | undefined;
  problem: string | undefined;
  readonly #path: string;
  #journal: Journal | undefined;
  #size: Size;

  constructor(path: string, session: SessionInfo, size: Size) {
    this.#path = path;
    this.session = session;
    this.#size = size;
    this.refresh();
  }

  refresh(): void {
    this.use((conversation, journal) => {
      this.session = journal.session(this.session.id) ?? this.session;
      const { id, isRun, state } = this.session;
      this.isCurrent =
        isLocked(this.#path) || journal.isHeldElsewhere(id) || (isRun && state === "destroyed");
      conversation.poll();
    });
  }

  resize(size: Size): void {
    this.#size = size;
    this.use((conversation) => conversation.resize(viewportFor(size)));
  }

  /** Runs work that reads the journal. */
  use(work: (conversation: Conversation<Line>, journal: Journal) => void): void {
    try {
      this.#journal ??= sqliteJournal(this.#path, { readOnly: true });
      const viewport = viewportFor(this.#size);
      this.conversation ??= new Conversation(this.#journal, this.session.id, viewport);
      work(this.conversation, this.#journal);
      this.problem = undefined;
    } catch (error) {
      this.close();
      this.problem = messageOf(error);
    }
  }

  close(): void {
    this.#journal?.close();
    this.#journal = this.conversation = undefined;
  }
}
