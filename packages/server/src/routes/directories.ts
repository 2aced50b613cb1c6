import { mkdir, readdir, stat } from "node:fs/promises";
import { dirname, join } from "node:path";

import type { OpenAPIHono } from "@hono/zod-openapi";
import type { Gateway } from "@stitchwork/core";
import { resolvePath } from "@stitchwork/core/base";
import * as z from "zod";

import { refusal } from "../errors.ts";
import { type HttpSettings, startFolder } from "../options.ts";
import { answers, body, routeGroup } from "../route-kit.ts";

const pathSchema = z
  .string()
  .max(4096)
  .regex(/^[^\0]*$/, "a path cannot hold a null")
  .optional();
const nameSchema = z
  .string()
  .trim()
  .max(255)
  .regex(/^(?!\.\.?$)[^/\\\0]+$/, "give one folder's name, with no slash");

const folderSchema = z.object({ name: z.string(), path: z.string() });
const listingSchema = z.object({
  path: z.string(),
  parent: z.string().nullable(),
  entries: z.array(folderSchema),
});

/** A folder and the folders in it. */
export type Listing = z.infer<typeof listingSchema>;

/** For choosing a folder to work in. The paths are relative to `/api/v1`. */
export function directoryRoutes(gateway: Gateway, settings: HttpSettings): OpenAPIHono {
  const routes = routeGroup();
  const cwd = startFolder(gateway, settings);
  const locate = (folder: string, name = ""): string => {
    const path = join(resolvePath(cwd, folder, gateway.environment()), name);
    if (gateway.allowsFolder(path)) return path;
    throw refusal(403, `${path} is outside the workspace. Choose a folder inside it.`);
  };

  routes.openapi(
    {
      method: "get",
      path: "/fs/directories",
      operationId: "listDirectories",
      summary: "List the folders in a folder",
      request: { query: z.object({ path: pathSchema }) },
      responses: answers(200, listingSchema),
    },
    async (c) => {
      // A link that is given out for watching must not show the rest of the disk.
      if (settings.readOnly) throw refusal(403, "A read-only server lists no folders.");
      const path = locate(c.req.valid("query").path ?? "");
      const above = dirname(path);
      const parent = above !== path && gateway.allowsFolder(above) ? above : null;
      const entries = (await foldersIn(path).catch(explain))
        .map((name) => ({ name, path: join(path, name) }))
        .filter((entry) => gateway.allowsFolder(entry.path));
      return c.json({ path, parent, entries }, 200);
    },
  );

  routes.openapi(
    {
      method: "post",
      path: "/fs/directories",
      operationId: "createDirectory",
      summary: "Make a folder",
      request: { body: body(z.object({ path: pathSchema, name: nameSchema })) },
      responses: answers(201, folderSchema),
    },
    async (c) => {
      const { path: parent = "", name } = c.req.valid("json");
      const path = locate(parent, name);
      await mkdir(path).catch(explain);
      return c.json({ name, path }, 201);
    },
  );

  return routes;
}

async function foldersIn(path: string): Promise<string[]> {
  const names: string[] = [];
  for (const entry of await readdir(path, { withFileTypes: true })) {
    const target = entry.isSymbolicLink()
      ? await stat(join(path, entry.name)).catch(() => undefined)
      : entry;
    if (target?.isDirectory()) names.push(entry.name);
  }
  return names.sort(new Intl.Collator(undefined, { numeric: true }).compare);
}

function explain({ code, path, message }: NodeJS.ErrnoException): never {
  if (code === "EEXIST") throw refusal(409, `${path} already exists. Choose another name.`);
  if (code === "ENOENT" || code === "ENOTDIR") {
    throw refusal(404, `There is no folder at ${path}. Check the path.`);
  }
  throw refusal(code === "EACCES" || code === "EPERM" ? 403 : 400, message);
}
