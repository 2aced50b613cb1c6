import type { OpenAPIHono } from "@hono/zod-openapi";
import type { Gateway } from "@stitchwork/core";
import { Hono } from "hono";

import { answerError } from "./errors.ts";
import { apiGuards, prefixOf, setSafeHeaders } from "./guards.ts";
import { type HttpOptions, type HttpSettings, settingsFrom } from "./options.ts";
import { servePage } from "./page.ts";
import { answerRepeats } from "./repeats.ts";
import { routeGroup } from "./route-kit.ts";
import { agentRoutes } from "./routes/agents.ts";
import { directoryRoutes } from "./routes/directories.ts";
import { grantRoutes } from "./routes/grants.ts";
import { healthRoutes } from "./routes/health.ts";
import { historyRoutes } from "./routes/history.ts";
import { labRoutes } from "./routes/lab.ts";
import { launchRoutes } from "./routes/launch.ts";
import { permissionRoutes } from "./routes/permissions.ts";
import { runRoutes } from "./routes/runs.ts";
import { sessionRoutes } from "./routes/sessions.ts";
import { taskRoutes } from "./routes/tasks.ts";

const V1 = "/api/v1";

/** A Hono app. Serve its `fetch`, or mount it with `route(prefix, app)`. */
export type HttpApp = Hono & {
  /** What clients must present: as a bearer header, or once as `?token=` on the page. */
  readonly token: string | false;
};

/** The HTTP API and the lab page for a gateway. It listens nowhere, and does not close the gateway. */
export function createHttpApp(gateway: Gateway, options: HttpOptions = {}): HttpApp {
  const settings = settingsFrom(options);
  const health = healthRoutes();
  const sessions = sessionRoutes(gateway, settings).route("/", grantRoutes(gateway));

  const api = routeGroup();
  api.route(V1, health);
  api.route(V1, sessions);
  api.route(V1, runRoutes(gateway, settings));
  api.route(V1, historyRoutes(gateway, settings));
  if (settings.tasks) api.route(V1, taskRoutes(settings.tasks, settings));
  api.route(V1, agentRoutes(gateway));
  api.route(V1, permissionRoutes(gateway));
  api.route(V1, directoryRoutes(gateway, settings));
  api.route("/", labRoutes(gateway, settings));
  api.route("/", launchRoutes(gateway, settings));
  addDocument(api, settings);

  const app = new Hono();
  const guards = [...apiGuards(settings), answerRepeats()];
  const { routes } = new Hono().route("/", api).route("/", health).route("/", sessions);
  // Path by path, so that the other routes of an app that mounts this one are left alone.
  for (const [path, members] of Map.groupBy(routes, (route) => route.path)) {
    const allow = [...new Set(members.map(({ method }) => method))].join(", ");
    app.use(path, ...guards);
    for (const { method, handler } of members) app.on(method, path, handler);
    app.all(path, (c) => c.json({ error: `Use ${allow}.` }, 405, { Allow: allow }));
  }
  app.use(servePage(settings));
  app.notFound((c) => {
    setSafeHeaders(c);
    return c.json({ error: `There is no such route. See ${V1}/openapi.json.` }, 404);
  });
  app.onError(answerError);
  return Object.assign(app, { token: settings.token });
}

function addDocument(api: OpenAPIHono, { token }: HttpSettings): void {
  const bearer = { type: "http", scheme: "bearer" } as const;
  api.openAPIRegistry.registerComponent("securitySchemes", "token", bearer);
  api.doc31(`${V1}/openapi.json`, (c) => ({
    openapi: "3.1.0",
    info: { title: "Stitchwork", version: "1" },
    servers: [{ url: prefixOf(c) || "/" }],
    security: token === false ? [] : [{ token: [] }],
  }));
}
