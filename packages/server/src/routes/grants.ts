import type { OpenAPIHono } from "@hono/zod-openapi";
import type { Gateway } from "@stitchwork/core";
import * as z from "zod";

import { answers, params, routeGroup } from "../route-kit.ts";

const grantSchema = z.object({ id: z.string(), title: z.string(), covers: z.string() });

/** What "always allow" has allowed in a session. The paths are relative to `/api/v1`. */
export function grantRoutes(gateway: Gateway): OpenAPIHono {
  const routes = routeGroup();

  routes.openapi(
    {
      method: "get",
      path: "/sessions/{id}/grants",
      operationId: "listGrants",
      summary: 'List the answers of "always allow" that stand in a session',
      request: { params },
      responses: answers(200, z.object({ grants: z.array(grantSchema) })),
    },
    (c) => c.json({ grants: gateway.sessions.get(c.req.valid("param").id).grants() }, 200),
  );

  routes.openapi(
    {
      method: "delete",
      path: "/sessions/{id}/grants/{grantId}",
      operationId: "revokeGrant",
      summary: "Take one back, so that the agent has to ask again",
      request: { params: params.extend({ grantId: z.string() }) },
      responses: answers(200, z.object({ revoked: z.boolean() })),
    },
    (c) => {
      const { id, grantId } = c.req.valid("param");
      return c.json({ revoked: gateway.sessions.get(id).revoke(grantId) }, 200);
    },
  );

  return routes;
}
