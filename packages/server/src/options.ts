import { randomBytes } from "node:crypto";
import { resolve } from "node:path";

import type { Gateway } from "@stitchwork/core";
import { parseInput, permissionModeSchema } from "@stitchwork/core/schemas";
import type { TaskQueue } from "@stitchwork/tasks";
import * as z from "zod";

const httpOptionsSchema = z.strictObject({
  /** What a client must present. Default: a random one. With `false`, anyone who connects is let in. */
  token: z
    .union([z.literal(false), z.string().regex(/^[\w.~+/=-]{16,}$/, "use 16 or more characters")])
    .default(() => randomBytes(24).toString("base64url")),
  /** Host names to answer to, beside `localhost`, `127.0.0.1` and `[::1]`. */
  hosts: z.array(z.string().toLowerCase()).default([]),
  /** Other origins whose pages may call the API, such as `http://localhost:5173`. */
  origins: z
    .array(z.url({ protocol: /^https?$/ }).transform((url) => new URL(url).origin))
    .default([]),
  /** Refuses every change, and hides the page's controls. */
  readOnly: z.boolean().default(false),
  /** The mode of a session or run that names none. Default: the gateway's. */
  permissions: permissionModeSchema.optional(),
  /** Where the folder picker starts, and where work that names no folder runs. Default: the gateway's. */
  cwd: z.string().optional(),
  /** A queue on the same gateway. With it, there are routes for tasks. */
  tasks: z.custom<TaskQueue>().optional(),
  /** What the page is to show above every view, such as a config file that is broken. */
  notices: z.custom<() => readonly string[]>((given) => typeof given === "function").optional(),
  /** The default has room for eight images of the largest size. */
  maxBodyBytes: z.int().positive().default(80_000_000),
});

/** Options of `createHttpApp`. */
export type HttpOptions = z.input<typeof httpOptionsSchema>;

/** The options, with their defaults filled in. */
export type HttpSettings = z.output<typeof httpOptionsSchema>;

/** Checks the options, so that a misspelt one is an error rather than a missing guard. */
export function settingsFrom(options: HttpOptions): HttpSettings {
  return parseInput(httpOptionsSchema, options);
}

/** The folder that the page offers first. */
export function startFolder(gateway: Gateway, { cwd = "." }: HttpSettings): string {
  return resolve(gateway.cwd, cwd);
}
