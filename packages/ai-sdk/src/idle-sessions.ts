import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";

import type { MessageBody, Session, SessionOptions } from "@stitchwork/core";

/** Each may hold a process, and nothing says when a conversation is over. */
const MAX_IDLE = 8;

/** How far a conversation has come, and under which options. */
export interface Position {
  readonly options: SessionOptions;
  readonly history: readonly MessageBody[];
  readonly callIds: readonly string[];
}

interface Idle {
  readonly session: Session;
  readonly options: unknown;
  readonly digest: string;
  readonly callIds: ReadonlySet<string>;
}

/** The sessions that a later call may go on with. The AI SDK names no conversation, so its words do. */
export class IdleSessions {
  /** Oldest first. */
  readonly #all: Idle[] = [];

  /** The session that stands exactly here. No other call gets it until it is put back. */
  take({ options, history, callIds }: Position): Session | undefined {
    const digest = digestOf(history);
    const index = this.#all.findLastIndex(
      (idle) =>
        idle.digest === digest &&
        callIds.every((id) => idle.callIds.has(id)) &&
        isDeepStrictEqual(idle.options, copyOf(options)),
    );
    return index < 0 ? undefined : this.#all.splice(index, 1)[0]?.session;
  }

  put(session: Session, { options, history, callIds }: Position): void {
    this.#all.push({
      session,
      options: copyOf(options),
      digest: digestOf(history),
      callIds: new Set(callIds),
    });
    if (this.#all.length > MAX_IDLE) void end(this.#all.shift()!.session);
  }

  async clear(): Promise<void> {
    await Promise.all(this.#all.splice(0).map(({ session }) => end(session)));
  }
}

/** It never rejects: a session that cannot be ended has gone with its gateway. */
export function end(session: Session): Promise<void> {
  return session.destroy({ cascade: true }).catch(() => {});
}

/** Apps send an answer back whole, in parts or as its text alone, so only its text counts. */
function digestOf(history: readonly MessageBody[]): string {
  const entries: unknown[] = [];
  let answer = "";
  for (const message of history) {
    if (message.role === "assistant") answer += message.text;
    if (message.role !== "user") continue;
    entries.push(answer, message.text, message.attachments);
    answer = "";
  }
  return hash("sha256", JSON.stringify([...entries, answer]));
}

/** Copies the data, which its owner may change later. A function stays itself, and equals no other. */
function copyOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copyOf);
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, copyOf(each)]));
}
