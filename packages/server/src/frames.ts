// The gateway's events under Switchyard's names. Those that it has no name for keep their own.
import type { EventBody, GatewayEvent, RunResult } from "@stitchwork/core";
import {
  eventBodySchema,
  failureSchema,
  sessionStateSchema,
  toolActionSchema,
} from "@stitchwork/core/schemas";
import * as z from "zod";

import { STATES, stateSchema } from "./snapshot.ts";

const TRANSLATED = [
  "session_created",
  "session_state",
  "conversation",
  "text",
  "diagnostic",
  "raw",
  "attempt",
  "queued",
  "steered",
  "tool",
] as const;

const imageNames = z.array(z.object({ name: z.string().optional(), mimeType: z.string() }));

const translatedSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("ready") }),
  z.object({ type: z.literal("created"), provider: z.string() }),
  z.object({ type: z.literal("state"), state: stateSchema, phase: sessionStateSchema }),
  z.object({
    type: z.literal("session"),
    provider: z.string(),
    providerSessionId: z.string().nullable(),
  }),
  z.object({ type: z.literal("text_delta"), text: z.string(), messageId: z.string().optional() }),
  z.object({ type: z.literal(["text", "stderr"]), text: z.string() }),
  z.object({ type: z.literal("raw"), payload: z.unknown() }),
  z.object({ type: z.literal("process_start"), provider: z.string(), reason: z.string() }),
  z.object({ type: z.literal("process_exit"), provider: z.string(), code: z.number().nullable() }),
  z.object({ type: z.literal("error"), ...failureSchema.shape }),
  z.object({
    type: z.literal("queued"),
    prompt: z.string(),
    queuePosition: z.number(),
    attachments: imageNames,
  }),
  z.object({ type: z.literal("steered"), prompt: z.string(), attachments: imageNames }),
  z.object({
    type: z.literal("tool"),
    toolCallId: z.string(),
    status: z.enum(["running", "completed", "failed"]),
    ...toolActionSchema.shape,
    output: z.string().optional(),
    exitCode: z.number().optional(),
  }),
]);

const placeSchema = z.object({
  id: z.string(),
  at: z.iso.datetime(),
  sessionId: z.string(),
  turnId: z.string().optional(),
  attempt: z.number().optional(),
});

const unchanged = eventBodySchema.options.filter(
  ({ shape }) => !TRANSLATED.some((type) => type === shape.type.value),
);

export const frameSchema: z.ZodType = z
  .intersection(placeSchema, z.union([...translatedSchema.options, ...unchanged]))
  .meta({ id: "SessionFrame" });

type FrameBody =
  | z.infer<typeof translatedSchema>
  | Exclude<EventBody, { type: (typeof TRANSLATED)[number] }>;

/** The `data` of one server-sent event of a session or a run. */
export type SessionFrame = z.infer<typeof placeSchema> & FrameBody;

/** The frames of one event. The last has the event's cursor as its id; those before add `.0`, `.1`. */
export function framesOf({ cursor, at, ...event }: GatewayEvent): SessionFrame[] {
  const time = new Date(at).toISOString();
  return translate(event).map((frame, index, { length }) => ({
    id: index === length - 1 ? String(cursor) : `${cursor}.${index}`,
    at: time,
    sessionId: event.sessionId,
    turnId: event.turnId,
    attempt: event.attempt,
    ...frame,
  }));
}

function translate(event: EventBody): FrameBody[] {
  switch (event.type) {
    case "session_created":
      return [{ type: "created", provider: event.agent }];
    case "session_state":
      return [{ type: "state", state: STATES[event.state], phase: event.state }];
    case "conversation":
      return [{ type: "session", provider: event.agent, providerSessionId: event.id ?? null }];
    case "text":
      return [{ ...event, type: "text_delta" }];
    case "diagnostic":
      return [{ type: "stderr", text: event.text }];
    case "raw":
      return [{ type: "raw", payload: event.event }];
    case "attempt":
      return [{ type: "process_start", provider: event.agent, reason: event.reason }];
    case "failover":
      return [{ type: "process_exit", provider: event.from, code: null }, event];
    case "queued":
    case "steered": {
      const names = event.attachments?.map(({ name, mediaType }) => ({
        name,
        mimeType: mediaType,
      }));
      return [{ ...event, attachments: names ?? [] }];
    }
    case "tool": {
      const { id, ...call } = event;
      return [{ ...call, toolCallId: id }];
    }
    case "result":
      return [...endingOf(event.result), event];
    default:
      return [event];
  }
}

function* endingOf({ output, failure, agent, exitCode }: RunResult): Iterable<FrameBody> {
  if (output) yield { type: "text", text: output };
  if (failure && failure.kind !== "cancelled") yield { type: "error", ...failure };
  if (agent) yield { type: "process_exit", provider: agent, code: exitCode };
}
