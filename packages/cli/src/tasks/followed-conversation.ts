import type { Config } from "@stitchwork/config";
import type { Journal, Message } from "@stitchwork/core";
import { Transcript } from "@stitchwork/core/transcript";

import { findJournal } from "../history/journals.ts";

/** Reads a conversation from the history as it grows. */
export class FollowedConversation {
  readonly #config: Config;
  #open:
    | { id: string; journal: Journal | undefined; transcript: Transcript; cursor: number }
    | undefined;

  constructor(config: Config) {
    this.#config = config;
  }

  /** All of it so far. */
  read(id: string | undefined): Message[] {
    if (id === undefined) return [];
    if (this.#open?.id !== id) {
      this.close();
      this.#open = {
        id,
        journal: findJournal(this.#config, id),
        transcript: new Transcript(),
        cursor: 0,
      };
    }
    const open = this.#open;
    for (;;) {
      const events = open.journal?.events({ sessionId: id, after: open.cursor }).events ?? [];
      if (events.length === 0) return open.transcript.messages;
      for (const event of events) open.transcript.add(event);
      open.cursor = events.at(-1)?.cursor ?? open.cursor;
    }
  }

  close(): void {
    this.#open?.journal?.close();
  }
}
