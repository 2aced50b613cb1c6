import { setTimeout as sleep } from "node:timers/promises";

import { type Gateway, type GatewayEvent, StitchworkError } from "@stitchwork/core";

import { framesOf, type SessionFrame } from "./frames.ts";
import { sseEvent } from "./sse.ts";

const REPLAYED_EVENTS = 500;
const OUTAGE_RETRY_MS = 250;

/** Where a reader starts, and whether it wants Switchyard's frames or the SDK's own events. */
export interface Following {
  readonly afterId: string | undefined;
  readonly format?: "switchyard" | "sdk";
}

/** A session's frames as server-sent events, a page at a time, until it ends or `signal` aborts. */
export async function* followSession(
  gateway: Gateway,
  sessionId: string,
  { afterId, format }: Following,
  signal: AbortSignal,
): AsyncGenerator<string> {
  const [cursor = 0, part] = afterId?.split(".").map(Number) ?? [];
  // An id such as "7.1" lies inside event 7, which is read again for the rest of its frames.
  let after = part === undefined ? cursor : cursor - 1;
  let last = afterId === undefined ? REPLAYED_EVENTS : undefined;
  const asFrames = (event: GatewayEvent): string =>
    framesOf(event)
      .slice(part !== undefined && event.cursor === cursor ? part + 1 : 0)
      .map((frame) => sseEvent(frame, frame.id))
      .join("");
  const encode = format === "sdk" ? asItIs : asFrames;

  // A deleted session's events are erased at once, so its last one is caught as it passes.
  let farewell: GatewayEvent | undefined;
  const over = new AbortController();
  signal.addEventListener("abort", () => over.abort());
  const stopListening = gateway.on("session_state", (event) => {
    if (event.sessionId !== sessionId || event.state !== "destroyed") return;
    farewell = event;
    over.abort();
  });

  try {
    const ready: SessionFrame = {
      id: "ready",
      at: new Date().toISOString(),
      type: "ready",
      sessionId,
    };
    yield `retry: 1000\n${sseEvent(ready)}`;
    const query = { sessionId, limit: REPLAYED_EVENTS, timeoutMs: Infinity, signal: over.signal };
    for (;;) {
      const page = await gateway.sessions.events({ ...query, after, last }).catch(sitOutOutage);
      if (!page && !over.signal.aborted) continue;
      if (!page?.events.length) break;
      yield page.events.map(encode).join("");
      after = page.cursor;
      last = undefined;
    }
    if (farewell && farewell.cursor > after) yield encode(farewell);
  } catch (error) {
    if (!StitchworkError.is(error, "GATEWAY_CLOSED")) throw error;
  } finally {
    stopListening();
  }
}

/** With no name, so that one listener hears every type. */
function asItIs(event: GatewayEvent): string {
  return `data: ${JSON.stringify(event)}\nid: ${event.cursor}\n\n`;
}

/** A journal that cannot be written keeps its events, so a reader only has to wait for them. */
function sitOutOutage(error: unknown): Promise<undefined> {
  if (!StitchworkError.is(error, "JOURNAL_UNAVAILABLE")) throw error;
  return sleep(OUTAGE_RETRY_MS, undefined);
}
