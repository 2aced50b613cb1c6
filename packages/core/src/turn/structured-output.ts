import { messageOf, StitchworkError } from "../base/errors.ts";
import { unlessAborted } from "../base/time.ts";
import type { JsonSchema } from "../model/input.ts";
import type { OutputSchema } from "../model/request.ts";
import type { Check } from "./checks.ts";
import { compileValidator, type Validate } from "./validator.ts";

const MAX_PROBLEM_LENGTH = 2000;

/** A schema as the model and the journal see it, and the check that enforces it. */
export interface CompiledSchema {
  readonly json: JsonSchema;
  readonly check: Check;
}

/** It throws `SCHEMA_INVALID` for a schema that is malformed or too large. */
export async function compileSchema(schema: OutputSchema): Promise<CompiledSchema> {
  try {
    const { json, validate } = await compileValidator(schema);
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
