// Checks the tools of a request, and makes them ready to be called.
import * as z from "zod";

import type { ToolDefinition } from "../agents/tool-connection.ts";
import { messageOf, StitchworkError } from "../base/errors.ts";
import type { JsonSchema } from "../model/input.ts";
import type { OutputSchema } from "../model/request.ts";
import { parseInput } from "../model/schemas/parse.ts";
import type { HostTool, HostTools, ToolSchema, WrappedSchema } from "../model/tools.ts";
import { compileValidator, type Validator } from "./validator.ts";

const MAX_TOOLS = 128;
/** Vendors allow 64 characters with their prefix, and join names with two underscores. */
const NAME = /^(?!.*__)[a-z][\w-]{0,47}$/i;
const WRAPPED = Symbol.for("vercel.ai.schema");

const isFunction = (value: unknown): boolean => typeof value === "function";
const toolSchema = z.object({
  description: z.union([z.string(), z.custom(isFunction)], "give a text").optional(),
  inputSchema: z.custom((value) => Object(value) === value, "give a schema, such as z.object({})"),
  execute: z.custom(isFunction, "give the function that the tool runs"),
  needsApproval: z
    .union([z.boolean(), z.custom(isFunction)], "give a boolean or a function")
    .optional(),
  contextSchema: z
    .undefined("a tool gets no context; let execute read it from a variable")
    .optional(),
});

/** A tool that has been checked. */
export interface ReadyTool {
  readonly definition: ToolDefinition;
  readonly validate: Validator["validate"];
  readonly given: HostTool;
}

/** A session's tools, by name. */
export type Toolbox = ReadonlyMap<string, ReadyTool>;

/** Compiling a JSON Schema takes longer than a warm run. */
const validators = new WeakMap<object, Validator>();

/** It throws `INVALID_ARGUMENT` or `SCHEMA_INVALID`, naming the tool. */
export async function openToolbox(tools: HostTools): Promise<Toolbox> {
  parseInput(z.object({ tools: z.record(z.string(), toolSchema) }), { tools });
  const entries = Object.entries(tools);
  if (entries.length > MAX_TOOLS) {
    throw new StitchworkError("INVALID_ARGUMENT", `tools: give at most ${MAX_TOOLS}.`);
  }
  const misnamed = entries.find(([name]) => !NAME.test(name));
  if (misnamed) {
    const message = `tools: rename "${misnamed[0]}". Start with a letter, and use up to 48 letters, digits, - and single _.`;
    throw new StitchworkError("INVALID_ARGUMENT", message);
  }
  const ready = await Promise.all(entries.map(([name, tool]) => prepare(name, tool)));
  return new Map(ready.map((tool) => [tool.definition.name, tool]));
}

async function prepare(name: string, given: HostTool): Promise<ReadyTool> {
  const { description: text, inputSchema: schema } = given;
  const description = typeof text === "function" ? text({ context: {} }) : text;
  try {
    const { json, validate } = validators.get(schema) ?? (await validatorOf(schema));
    validators.set(schema, { json, validate });
    if ((json.type ?? "object") !== "object") throw new Error("it does not describe an object");
    const inputSchema = { type: "object", properties: {}, ...json };
    return { definition: { name, description, inputSchema }, validate, given };
  } catch (cause) {
    const message = `The inputSchema of the tool ${name} cannot be used (${messageOf(cause)}). Give a JSON Schema of an object, or a Standard Schema that can give one.`;
    throw new StitchworkError("SCHEMA_INVALID", message, { cause });
  }
}

async function validatorOf(given: ToolSchema): Promise<Validator> {
  // Some libraries' schemas are functions too.
  const schema = typeof given === "function" && !("~standard" in given) ? given() : given;
  if (!(WRAPPED in schema)) return compileValidator(schema as OutputSchema);

  const { jsonSchema, validate: parse } = schema as WrappedSchema;
  const validator = await compileValidator((await jsonSchema) as JsonSchema);
  if (!parse) return validator;
  return {
    json: validator.json,
    async validate(value) {
      const parsed = await parse(value);
      return parsed.success ? { data: parsed.value } : { problem: messageOf(parsed.error) };
    },
  };
}
