import * as z from "zod";

import type { JsonSchema } from "../adapter/settings.ts";
import { messageOf, StitchworkError } from "../errors.ts";
import { compileJsonSchema } from "./json-schema.ts";
import type { OutputSchema } from "./request.ts";

const MAX_SCHEMA_DEPTH = 64;
const MAX_SCHEMA_LENGTH = 256 * 1024;
const MAX_PROBLEM_LENGTH = 2000;

/** Turns an answer into data, or says what is wrong with it. */
export type AnswerCheck = (answer: string) => Promise<{ data: unknown } | { problem: string }>;

/** A schema as the model and the journal see it, and the check that enforces it. */
export interface CompiledSchema {
  readonly json: JsonSchema;
  readonly check: AnswerCheck;
}

type Validate = (value: unknown) => ReturnType<AnswerCheck>;

/** It throws `SCHEMA_INVALID` for a schema that is malformed or too large. */
export async function compileSchema(schema: OutputSchema): Promise<CompiledSchema> {
  try {
    const json = toJsonSchema(schema);
    if (isDeeperThan(MAX_SCHEMA_DEPTH, json) || JSON.stringify(json).length > MAX_SCHEMA_LENGTH) {
      throw new Error(`the limits are ${MAX_SCHEMA_DEPTH} levels and 256 KiB`);
    }
    const validate = isZod(schema) ? zodValidator(schema) : await jsonSchemaValidator(json);
    return { json, check: (answer) => checkAnswer(answer, validate) };
  } catch (cause) {
    const message = `The schema cannot be used (${messageOf(cause)}). Give a zod schema or a valid JSON Schema.`;
    throw new StitchworkError("SCHEMA_INVALID", message, { cause });
  }
}

/** What to tell an agent whose vendor cannot enforce the schema. */
export function schemaRequest(schema: JsonSchema): string {
  return `Your final message must be one JSON value, with no other text, that matches this JSON Schema:\n${JSON.stringify(schema)}`;
}

/** What to tell an agent whose answer missed the schema. */
export function repairRequest(problem: string): string {
  return `${problem}\nDo no more work. Give the corrected JSON value, and nothing else.`;
}

async function checkAnswer(answer: string, validate: Validate): ReturnType<AnswerCheck> {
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

function isZod(schema: OutputSchema): schema is z.ZodType {
  return typeof schema === "object" && "_zod" in schema;
}

function toJsonSchema(schema: OutputSchema): JsonSchema {
  if (typeof schema === "boolean") return schema ? {} : { not: {} };
  if (typeof schema !== "object" || Array.isArray(schema)) throw new Error("it is not an object");
  if (!isZod(schema)) return schema;
  const { $schema: _dialect, ...json } = z.toJSONSchema(schema, {
    io: "input",
    // Zod drops unknown keys anyway, and vendors enforce only closed objects natively.
    override: ({ jsonSchema }) => {
      if (jsonSchema.properties) jsonSchema.additionalProperties ??= false;
    },
  });
  return json;
}

function zodValidator(schema: z.ZodType): Validate {
  return async (value) => {
    const parsed = await schema.safeParseAsync(value);
    return parsed.success ? { data: parsed.data } : { problem: z.prettifyError(parsed.error) };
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
