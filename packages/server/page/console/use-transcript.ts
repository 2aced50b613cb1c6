import { useSignal, useSignalEffect } from "@preact/signals";
import type { GatewayEvent, Message } from "@stitchwork/core";
import { Transcript } from "@stitchwork/core/transcript";
import { useMemo, useRef } from "preact/hooks";

import { follow } from "../api.ts";
import { isLive, visible } from "../store.ts";

/** Events come in bursts, and are drawn no more often than this. */
const DRAW_EVERY_MS = 40;

/** A session's whole transcript, kept current. After a break it resumes where it stopped. */
export function useTranscript(sessionId: string): readonly Message[] {
  const transcript = useMemo(() => new Transcript(), []);
  const cursor = useRef(0);
  const messages = useSignal<readonly Message[]>([]);

  useSignalEffect(() => {
    if (!visible.value || !isLive.value) return undefined;
    let drawing: number | undefined;
    let openedAt = 0;
    const draw = (): void => {
      drawing = undefined;
      messages.value = transcript.messages;
    };
    const stop = follow<GatewayEvent | { type: "ready"; at: string }>(
      () => `/api/v1/sessions/${sessionId}/events?format=sdk&after=${cursor.current}`,
      ["ready", "message"],
      (event) => {
        if (event.type === "ready") return void (openedAt = Date.parse(event.at));
        cursor.current = event.cursor;
        transcript.add(event);
        // The past is drawn once, when it has all arrived.
        if (event.at < openedAt) {
          clearTimeout(drawing);
          drawing = undefined;
        }
        drawing ??= window.setTimeout(draw, DRAW_EVERY_MS);
        if (event.type === "session_state" && event.state === "destroyed") stop();
      },
    );
    return stop;
  });

  return messages.value;
}
