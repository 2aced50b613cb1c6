import * as z from "zod";

import { messageOf, StitchworkError } from "../base/errors.ts";
import { unlessAborted } from "../base/time.ts";
import type { JsonSchema } from "../model/input.ts";
import type { OutputSchema, StandardSchema } from "../model/request.ts";
import type { Check } from "./checks.ts";
import { compileJsonSchema } from "./json-schema.ts";

const MAX_SCHEMA_DEPTH = 64;
const MAX_SCHEMA_LENGTH = 256 * 1024;
const MAX_PROBLEM_LENGTH = 2000;

/** A schema as the model and the journal see it, and the check that enforces it. */
export interface CompiledSchema {
  readonly json: JsonSchema;
  readonly check: Check;
}

type Validate = (value: unknown) => Promise<{ data: unknown } | { problem: string }>;

/** It throws `SCHEMA_INVALID` for a schema that is malformed or too large. */
export async function compileSchema(schema: OutputSchema): Promise<CompiledSchema> {
  try {
    const json = toJsonSchema(schema);
    if (isDeeperThan(MAX_SCHEMA_DEPTH, json) || JSON.stringify(json).length > MAX_SCHEMA_LENGTH) {
      throw new Error(`the limits are ${MAX_SCHEMA_DEPTH} levels and 256 KiB`);
    }
    const validate = isStandard(schema)
      ? standardValidator(schema)
      : await jsonSchemaValidator(json);
    return { json, check: schemaCheck(validate) };
  } catch (cause) {
    const message = `The schema cannot be used (${messageOf(cause)}). Give a valid JSON Schema, or a Standard Schema that can give one.`;
    throw new StitchworkError("SCHEMA_INVALID", message, { cause });
  }
}

/** What to tell an agent whose vendor cannot enforce the schema. */
export function schemaRequest(schema: JsonSchema): string {
  return `Your final message must be one JSON value, with no other text, that matches this JSON Schema:\n${JSON.stringify(schema)}`;
}

function schemaCheck(validate: Validate): Check {
  return {
    retries: 1,
    async run(answer, signal) {
      const checked = await unlessAborted(signal, checkAnswer(answer.output, validate));
      if ("data" in checked) return { ...answer, data: checked.data };
      const request = `${checked.problem}\nDo no more work. Give the corrected JSON value, and nothing else.`;
      return { failure: { kind: "invalid_output", message: checked.problem }, request };
    },
  };
}

async function checkAnswer(answer: string, validate: Validate): ReturnType<Validate> {
  let value: unknown;
  try {
    value = JSON.parse(unfence(answer.trim()));
  } catch (error) {
    return { problem: `The answer is not JSON: ${messageOf(error)}` };
  }
  const checked = await validate(value).catch((error: unknown) => ({ problem: messageOf(error) }));
  if (!("problem" in checked)) return checked;
  const problem = checked.problem.slice(0, MAX_PROBLEM_LENGTH);
  return { problem: `The answer does not match the schema: ${problem}` };
}

/** The content of an answer's only code fence, or else the answer. */
function unfence(answer: string): string {
  const [, fenced, ...after] = answer.split(/^```[\w-]*[ \t]*\r?$/m, 4);
  return fenced !== undefined && after.length === 1 ? fenced : answer;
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
