import type { OpenAPIHono } from "@hono/zod-openapi";
import type { Gateway } from "@stitchwork/core";
import { permissionDecisionSchema, permissionRequestSchema } from "@stitchwork/core/schemas";
import * as z from "zod";

import { answers, body, params, routeGroup } from "../route-kit.ts";

export const requestSchema = permissionRequestSchema.meta({ id: "PermissionRequest" });

/** Agents' requests and questions. The paths are relative to `/api/v1`. */
export function permissionRoutes(gateway: Gateway): OpenAPIHono {
  const routes = routeGroup();

  routes.openapi(
    {
      method: "get",
      path: "/permissions",
      operationId: "listPermissions",
      summary: "List the requests that wait for an answer",
      responses: answers(200, z.object({ permissions: z.array(requestSchema) })),
    },
    (c) => c.json({ permissions: gateway.sessions.permissions() }, 200),
  );

  routes.openapi(
    {
      method: "post",
      path: "/permissions/{id}",
      operationId: "answerPermission",
      summary: "Answer a request or a question",
      request: { params, body: body(z.strictObject({ decision: permissionDecisionSchema })) },
      responses: answers(200, requestSchema),
    },
    (c) =>
      c.json(gateway.sessions.respond(c.req.valid("param").id, c.req.valid("json").decision), 200),
  );

  return routes;
}
