// An event as a row of the journal, with its long texts in a file beside it.
import { hasJsonForm } from "../base/lines.ts";
import type { EventOf } from "../model/agent-events.ts";
import type { GatewayEvent } from "../model/events.ts";
import { totalUsage } from "../model/result.ts";
import { readEnds, readText, type TextPlace, TextWriter } from "./text-file.ts";

const LONG_EVENT = 128 * 1024;
const KEPT_LENGTH = 32 * 1024;
const KEPT_ITEMS = 100;
/** These are most of a turn's events, and have no text to look for. */
const SHORT = new Set(["started", "session_state", "text_start", "text_end", "usage"]);
/** The key of the object that stands for a long text. It holds the offset and the size in bytes. */
const ELSEWHERE = "\0text";

/** An event as JSON, and a short copy if it needs one.  */
export function storeEvent(
  event: GatewayEvent,
  texts: TextWriter,
): [abridged: string | null, whole: string] {
  if (event.type === "text_start") texts.startMessage();
  if (SHORT.has(event.type) && !event.metadata) return [null, JSON.stringify(event)];
  const json = JSON.stringify(withoutOddValues(event), (key, value: unknown) => {
    if (typeof value !== "string") return value;
    const place = placeOf(value, key, event, texts);
    return place ? { [ELSEWHERE]: place } : value;
  });
  if (json.length <= LONG_EVENT) return [null, json];
  const abridged = JSON.stringify(JSON.parse(json), (_key, value: unknown) => {
    if (Array.isArray(value)) return value.slice(0, KEPT_ITEMS) as unknown[];
    return typeof value === "string" ? value.slice(0, KEPT_LENGTH) : value;
  });
  return [abridged, json];
}

function placeOf(
  text: string,
  key: string,
  event: GatewayEvent,
  texts: TextWriter,
): TextPlace | undefined {
  if (event.type === "text" && key === "text") return texts.addPiece(text);
  // A structured answer may have been written out anew.
  const isAnswer =
    event.type === "result" &&
    key === "output" &&
    event.result.ok &&
    event.result.data === undefined;
  return isAnswer ? texts.addLastMessage(text) : texts.add(text);
}

/** The event of a row, and its size in characters. */
export function restoreEvent(
  json: string,
  textFile: string,
  isAbridged = false,
): [GatewayEvent, number] {
  let size = json.length;
  function revive(_key: string, value: unknown): unknown {
    const place = (value as Record<string, [number, number] | undefined> | null)?.[ELSEWHERE];
    if (!place) return value;
    const text = isAbridged ? readEnds(textFile, ...place) : readText(textFile, ...place);
    size += text.length;
    return text;
  }
  const hasLongText = json.includes(JSON.stringify(ELSEWHERE));
  const event = JSON.parse(json, hasLongText ? revive : undefined) as GatewayEvent;
  return [event.type === "result" ? withAttempts(event) : event, size];
}

/** A write is tried until it succeeds, so no value may make it fail. */
function withoutOddValues(event: GatewayEvent): unknown {
  // What an adapter reports has been checked. A result's data comes from the caller's own schema.
  if (event.type !== "result" || hasJsonForm(event.result.data)) return event;
  return { ...event, result: { ...event.result, data: undefined } };
}

/** Format 1 knew neither a result's attempts nor what became of each file. */
function withAttempts(event: EventOf<GatewayEvent, "result">): GatewayEvent {
  const { result, turnId: id = "", sessionId } = event;
  if (result.id) return event;
  const { agent, model, billing, usage, durationMs, failure } = result;
  const unknown = {
    model: null,
    billing: "unknown",
    usage: totalUsage([]),
    durationMs: 0,
  } as const;
  const attempts = [
    ...result.fallbacks.map((left) => ({ ...unknown, agent: left.agent, failure: left.failure })),
    ...(agent === null ? [] : [{ agent, model, billing, usage, durationMs, failure }]),
  ];
  const changes = result.changedFiles.map((path) => ({ path, kind: "modified" as const }));
  return {
    ...event,
    result: { ...result, id, sessionId, attempts, changes, changesPartial: true },
  };
}
