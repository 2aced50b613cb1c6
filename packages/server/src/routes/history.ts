import type { OpenAPIHono } from "@hono/zod-openapi";
import type { Gateway } from "@stitchwork/core";
import {
  changeReportSchema,
  failureSchema,
  historyEntrySchema,
  messageSchema,
} from "@stitchwork/core/schemas";
import * as z from "zod";

import type { HttpSettings } from "../options.ts";
import { answers, params, routeGroup } from "../route-kit.ts";

const listQuery = z.object({
  cwd: z.string().optional(),
  limit: z.coerce.number().int().min(0).max(1000).optional(),
});
const conversationSchema = z.object({
  id: z.string(),
  agent: z.string(),
  vendor: z.string(),
  cwd: z.string(),
  source: z.enum(["vendor", "history"]),
  updatedAt: z.number(),
  firstLine: z.string(),
  limit: failureSchema.optional(),
  isOpen: z.boolean(),
});

const reportSchema = changeReportSchema.meta({ id: "Changes" });

/** Past conversations, and what they changed. The paths are relative to `/api/v1`. */
export function historyRoutes(gateway: Gateway, { cwd }: HttpSettings): OpenAPIHono {
  const { history } = gateway;
  const routes = routeGroup();

  routes.openapi(
    {
      method: "get",
      path: "/conversations",
      operationId: "listConversations",
      summary: "List this folder's conversations, those in the vendors' own CLIs included",
      responses: answers(200, z.object({ conversations: z.array(conversationSchema) })),
    },
    async (c) => c.json({ conversations: await gateway.conversations({ cwd }) }, 200),
  );

  routes.openapi(
    {
      method: "get",
      path: "/history",
      operationId: "listHistory",
      summary: "List the conversations, latest first",
      request: { query: listQuery },
      responses: answers(200, z.object({ sessions: z.array(historyEntrySchema) })),
    },
    (c) => c.json({ sessions: history.list(c.req.valid("query")) }, 200),
  );

  routes.openapi(
    {
      method: "get",
      path: "/history/{id}",
      operationId: "getConversation",
      summary: "Get all that was said and done in a conversation",
      request: { params },
      responses: answers(200, z.object({ messages: z.array(messageSchema) })),
    },
    (c) => c.json({ messages: history.transcript(c.req.valid("param").id) }, 200),
  );

  routes.openapi(
    {
      method: "delete",
      path: "/history/{id}",
      operationId: "deleteConversation",
      summary: "Remove a conversation, and the vendors' records of it",
      request: { params },
      responses: answers(200, z.object({ id: z.string(), warnings: z.array(z.string()) })),
    },
    async (c) => c.json(await history.delete(c.req.valid("param").id), 200),
  );

  routes.openapi(
    {
      method: "get",
      path: "/history/{id}/diff",
      operationId: "getDiff",
      summary: "Get what a turn changed, or a conversation's latest changes",
      request: { params },
      responses: answers(200, changeReportSchema.extend({ patch: z.string() })),
    },
    async (c) => {
      const { bytes: _bytes, ...diff } = await history.diff(c.req.valid("param").id);
      return c.json(diff, 200);
    },
  );

  routes.openapi(
    {
      method: "post",
      path: "/history/{id}/undo",
      operationId: "undo",
      summary: "Put those files back, unless one was edited since",
      request: { params },
      responses: answers(200, reportSchema),
    },
    async (c) => c.json(await history.undo(c.req.valid("param").id), 200),
  );

  return routes;
}
