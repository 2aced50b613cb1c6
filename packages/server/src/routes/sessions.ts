import type { OpenAPIHono } from "@hono/zod-openapi";
import { type Gateway, type Session, type SessionOptions, StitchworkError } from "@stitchwork/core";
import { resolvePath } from "@stitchwork/core/base";
import {
  historySchema,
  messageSchema,
  parseInput,
  sessionSettingsSchema,
  turnInputSchema,
} from "@stitchwork/core/schemas";
import * as z from "zod";

import { refusal } from "../errors.ts";
import { followSession } from "../follow-session.ts";
import { frameSchema } from "../frames.ts";
import { prefixOf } from "../guards.ts";
import { imagesSchema, toAttachments } from "../images.ts";
import type { HttpSettings } from "../options.ts";
import { answers, body, params, routeGroup, streams } from "../route-kit.ts";
import { executableOf, listSnapshots, snapshotOf, snapshotSchema } from "../snapshot.ts";
import { eventStream } from "../sse.ts";

const { agent: provider, ...settingsShape } = sessionSettingsSchema.shape;

// Switchyard's clients send an empty field as "", and may send fields that it ignores.
const newSessionSchema = z.object({
  provider,
  ...settingsShape,
  cwd: settingsShape.cwd.or(z.literal("")),
  model: settingsShape.model.or(z.literal("")),
  executable: z.string().optional(),
  history: historySchema.optional().describe("Messages to start from, such as a transcript."),
  from: z
    .object({ agent: z.string(), id: z.string() })
    .optional()
    .describe("A conversation to start from."),
  prompt: z.string().optional(),
  attachments: imagesSchema,
});

const sendSchema = z.object({
  text: z.string().optional(),
  message: z.string().optional().describe("Another name for text."),
  attachments: imagesSchema,
  idempotencyKey: turnInputSchema.shape.idempotencyKey,
  queue: z.boolean().optional().describe("Wait for the running turn to end, and never steer it."),
});

const receiptSchema = z.object({
  accepted: z.literal(true),
  delivery: z.enum(["started", "steered", "queued"]),
  turnId: z.string(),
});

const eventId = z.string().regex(/^\d{1,15}(\.\d)?$/, "give the id of an event, or 0 for all");

/** Sessions, as Switchyard has them. The paths are relative to `/api/v1`. */
export function sessionRoutes(gateway: Gateway, settings: HttpSettings): OpenAPIHono {
  const routes = routeGroup();

  const find = (id: string): Session => {
    const session = gateway.sessions.get(id);
    if (session.info.state !== "destroyed") return session;
    throw new StitchworkError("SESSION_NOT_FOUND", `Session ${id} was deleted. Create another.`);
  };

  routes.openapi(
    {
      method: "post",
      path: "/sessions",
      operationId: "createSession",
      summary: "Start a session, and send its prompt if there is one",
      request: { body: body(newSessionSchema) },
      responses: answers(201, snapshotSchema),
    },
    async (c) => {
      const { prompt, attachments, ...asked } = c.req.valid("json");
      // Checked first, so that a bad message leaves no session behind.
      const first = (prompt?.trim() || attachments?.length) && turnFrom(prompt, attachments);
      const session = await gateway.sessions.create(await optionsFrom(gateway, settings, asked));
      if (first) session.send(first);
      return c.json(snapshotOf(gateway, session.info, prefixOf(c)), 201);
    },
  );

  routes.openapi(
    {
      method: "get",
      path: "/sessions",
      operationId: "listSessions",
      summary: "List the sessions, subagents included, oldest first",
      responses: answers(200, z.object({ sessions: z.array(snapshotSchema) })),
    },
    (c) => c.json({ sessions: listSnapshots(gateway, prefixOf(c)) }, 200),
  );

  routes.openapi(
    {
      method: "get",
      path: "/sessions/{id}",
      operationId: "getSession",
      summary: "Get a session",
      request: { params },
      responses: answers(200, snapshotSchema),
    },
    (c) => c.json(snapshotOf(gateway, find(c.req.valid("param").id).info, prefixOf(c)), 200),
  );

  routes.openapi(
    {
      method: "get",
      path: "/sessions/{id}/events",
      operationId: "watchSession",
      summary: "Follow a session, from its last 500 events or from an event's id",
      request: {
        params,
        query: z.object({
          after: eventId.optional(),
          format: z
            .enum(["switchyard", "sdk"])
            .optional()
            .describe("sdk: the SDK's events, unnamed and unchanged."),
        }),
        headers: z.object({ "last-event-id": eventId.optional() }),
      },
      responses: streams(frameSchema),
    },
    (c) => {
      const { id } = find(c.req.valid("param").id);
      const { after, format } = c.req.valid("query");
      const afterId = c.req.valid("header")["last-event-id"] ?? after;
      return eventStream(c, (signal) => followSession(gateway, id, { afterId, format }, signal));
    },
  );

  routes.openapi(
    {
      method: "get",
      path: "/sessions/{id}/transcript",
      operationId: "getTranscript",
      summary: "Get all that was said and done in a session",
      request: { params },
      responses: answers(200, z.object({ messages: z.array(messageSchema) })),
    },
    (c) => c.json({ messages: find(c.req.valid("param").id).transcript() }, 200),
  );

  routes.openapi(
    {
      method: "post",
      path: "/sessions/{id}/messages",
      operationId: "sendMessage",
      summary: "Send a message. It steers a busy agent that can be steered, and otherwise queues",
      request: { params, body: body(sendSchema) },
      responses: answers(202, receiptSchema),
    },
    async (c) => {
      const { text, message, attachments, idempotencyKey, queue } = c.req.valid("json");
      const session = find(c.req.valid("param").id);
      const input = { ...turnFrom(text ?? message, attachments), idempotencyKey };
      const { delivery, turn } = await session.deliver(input, { queue });
      return c.json({ accepted: true, delivery, turnId: turn.id } as const, 202);
    },
  );

  routes.openapi(
    {
      method: "post",
      path: "/sessions/{id}/interrupt",
      operationId: "interruptSession",
      summary: "Cancel the running turn, and answer once it has stopped",
      request: { params },
      responses: answers(200, z.object({ interrupted: z.boolean() })),
    },
    async (c) => {
      const session = find(c.req.valid("param").id);
      const interrupted = session.info.activeTurnId !== undefined;
      await session.interrupt("The turn was interrupted.");
      return c.json({ interrupted }, 200);
    },
  );

  routes.openapi(
    {
      method: "delete",
      path: "/sessions/{id}",
      operationId: "deleteSession",
      summary: "End a session and its subagents, and erase what was said",
      request: { params },
      responses: answers(200, z.object({ deleted: z.literal(true) })),
    },
    async (c) => {
      await find(c.req.valid("param").id).destroy({ cascade: true, discard: true });
      return c.json({ deleted: true } as const, 200);
    },
  );

  return routes;
}

function turnFrom(
  text = "",
  images: z.infer<typeof imagesSchema>,
): z.infer<typeof turnInputSchema> {
  const prompt = text.trim() === "" && images?.length ? "Look at the attached images." : text;
  return parseInput(turnInputSchema, { prompt, attachments: toAttachments(images) });
}

async function optionsFrom(
  gateway: Gateway,
  settings: HttpSettings,
  request: Omit<z.infer<typeof newSessionSchema>, "prompt" | "attachments">,
): Promise<SessionOptions> {
  const { provider, executable, systemPrompt, history, ...rest } = request;
  const agent = provider ?? (await defaultProvider(gateway));
  if (executable && executable !== agent && executable !== executableOf(gateway, agent)) {
    throw refusal(
      400,
      `A request cannot choose a program. Set agents.${agent}.binary in the config.`,
    );
  }
  // As in Switchyard, plain text replaces Codex's instructions and adds to the other agents'.
  const appends = typeof systemPrompt === "string" && agent !== "codex";
  return {
    ...rest,
    agent,
    history: history as SessionOptions["history"],
    cwd: rest.cwd ? resolvePath(gateway.cwd, rest.cwd, gateway.environment()) : settings.cwd,
    model: rest.model || undefined,
    permissions: rest.permissions ?? settings.permissions,
    ...(systemPrompt && { systemPrompt: appends ? { append: systemPrompt } : systemPrompt }),
  };
}

/** Switchyard's default is Codex, unless the user has chosen another or cannot run it. */
async function defaultProvider(gateway: Gateway): Promise<string> {
  const { defaultAgent } = gateway.settings;
  if (defaultAgent !== "auto") return defaultAgent;
  const codex = (await gateway.agents()).find(({ id }) => id === "codex");
  return codex?.enabled && codex.available ? "codex" : "auto";
}
