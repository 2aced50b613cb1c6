// Makes one thing of a JSON Schema and a Standard Schema.
import * as z from "zod";

import type { JsonSchema } from "../model/input.ts";
import type { OutputSchema } from "../model/request.ts";
import type { StandardSchema } from "../model/standard-schema.ts";
import { compileJsonSchema } from "./json-schema.ts";

const MAX_SCHEMA_DEPTH = 64;
const MAX_SCHEMA_LENGTH = 256 * 1024;

export type Validate = (value: unknown) => Promise<{ data: unknown } | { problem: string }>;

/** A schema as a model sees it, and the function that enforces it. */
export interface Validator {
  readonly json: JsonSchema;
  readonly validate: Validate;
}

/** It throws for a schema that is malformed or too large. */
export async function compileValidator(schema: OutputSchema): Promise<Validator> {
  const json = toJsonSchema(schema);
  if (isDeeperThan(MAX_SCHEMA_DEPTH, json) || JSON.stringify(json).length > MAX_SCHEMA_LENGTH) {
    throw new Error(`the limits are ${MAX_SCHEMA_DEPTH} levels and 256 KiB`);
  }
  const validate = isStandard(schema) ? standardValidator(schema) : await jsonSchemaValidator(json);
  return { json, validate };
}

function isStandard(schema: OutputSchema): schema is StandardSchema {
  // A JSON Schema that zod made carries the member too, but hidden.
  const isMade = typeof schema === "object" && Object.hasOwn(schema, "$schema");
  return typeof schema !== "boolean" && "~standard" in schema && !isMade;
}

function toJsonSchema(schema: OutputSchema): JsonSchema {
  if (typeof schema === "boolean") return schema ? {} : { not: {} };
  if (Object(schema) !== schema || Array.isArray(schema)) throw new Error("it is not an object");
  if (!isStandard(schema)) return schema;
  const { $schema: _dialect, ...json } =
    "_zod" in schema ? fromZod(schema as z.ZodType) : fromStandard(schema);
  return json;
}

function fromZod(schema: z.ZodType): JsonSchema {
  return z.toJSONSchema(schema, {
    io: "input",
    // Zod drops unknown keys anyway, and vendors enforce only closed objects natively.
    override: ({ jsonSchema }) => {
      if (jsonSchema.properties) jsonSchema.additionalProperties ??= false;
    },
  });
}

function fromStandard({ "~standard": { jsonSchema } }: StandardSchema): JsonSchema {
  if (!jsonSchema) throw new Error("its library gives no JSON Schema for it");
  return jsonSchema.input({ target: "draft-2020-12" });
}

function standardValidator(schema: StandardSchema): Validate {
  return async (value) => {
    const checked = await schema["~standard"].validate(value);
    if (!checked.issues) return { data: checked.value };
    const problems = checked.issues.map(({ message, path = [] }) => {
      const keys = Array.from(path, (step) => String(typeof step === "object" ? step.key : step));
      return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
    });
    return { problem: problems.join("; ") };
  };
}

async function jsonSchemaValidator(schema: JsonSchema): Promise<Validate> {
  const findProblem = await compileJsonSchema(schema);
  return async (value) => {
    const problem = findProblem(value);
    return problem === undefined ? { data: value } : { problem };
  };
}

function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => isDeeperThan(levels - 1, inner));
}
