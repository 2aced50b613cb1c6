// Short ways to describe a route. One description both checks requests and writes the OpenAPI entry.
import { OpenAPIHono } from "@hono/zod-openapi";
import { invalidInput } from "@stitchwork/core/schemas";
import * as z from "zod";

import { errorSchema } from "./errors.ts";

interface Json<Schema> {
  description: string;
  content: { "application/json": { schema: Schema } };
}

type Answers<Status extends number, Answer> = Record<Status, Answer> & {
  default: Json<typeof errorSchema>;
};

/** The `{id}` of a path. */
export const params = z.object({ id: z.string() });

/** A group of routes, which answers a request that does not fit with the field at fault. */
export function routeGroup(): OpenAPIHono {
  return new OpenAPIHono({
    defaultHook(parsed) {
      if (!parsed.success) throw invalidInput(parsed.error);
    },
  });
}

/** A request's JSON body. */
export function body<Schema>(schema: Schema): Json<Schema> & { required: true } {
  return { ...json(schema, "The request."), required: true };
}

/** A JSON answer, or an error. */
export function answers<const Status extends number, Schema>(
  status: Status,
  schema: Schema,
): Answers<Status, Json<Schema>> {
  const responses = { [status]: json(schema, "Done."), default: json(errorSchema, "An error.") };
  return responses as Answers<Status, Json<Schema>>;
}

/** Server-sent events whose `data` fits the schema, or an error. */
export function streams(
  schema: z.ZodType,
): Answers<200, { description: string; content: { "text/event-stream": { schema: z.ZodType } } }> {
  return {
    200: { description: "Each event's data.", content: { "text/event-stream": { schema } } },
    default: json(errorSchema, "An error."),
  };
}

function json<Schema>(schema: Schema, description: string): Json<Schema> {
  return { description, content: { "application/json": { schema } } };
}
