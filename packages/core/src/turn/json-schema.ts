// Validates against a JSON Schema of any draft from 4 on. Each draft's code loads only when needed.
import type { Ajv, Options } from "ajv";

import type { JsonSchema } from "../model/input.ts";

type Draft = new (options: Options) => Ajv;

const OPTIONS: Options = {
  strict: false,
  allErrors: true,
  logger: false,
  // Each schema is checked once, by a checker that is kept.
  validateSchema: false,
  code: { regExp: Object.assign(lenientRegExp, { code: "lenientRegExp" }) },
};

/** Newest first, each with what its `$schema` contains. Draft 7 reads draft 6 too. */
const DRAFTS: readonly (readonly [RegExp, () => Promise<{ default: { default: Draft } }>])[] = [
  [/2020-12/, () => import("ajv/dist/2020.js")],
  [/2019-09/, () => import("ajv/dist/2019.js")],
  [/draft-0?[67]/, () => import("ajv")],
  [/draft-0?[345]/, () => import("ajv-draft-04")],
];

/** One for each draft, kept because compiling its meta-schema takes longer than a warm run. */
const checkers = new Map<Draft, Ajv>();

/** Gives a function that says what is wrong with a value. It throws for a schema that fits no draft. */
export async function compileJsonSchema({
  $schema,
  ...schema
}: JsonSchema): Promise<(value: unknown) => string | undefined> {
  const isStated = ([mark]: (typeof DRAFTS)[number]): boolean =>
    typeof $schema === "string" && mark.test($schema);
  // Many schemas state no draft, or another than the one that they are written in.
  const drafts = [...DRAFTS.filter(isStated), ...DRAFTS.filter((draft) => !isStated(draft))];
  const errors: unknown[] = [];
  for (const [, load] of drafts) {
    try {
      return compileAs((await load()).default.default, schema);
    } catch (error) {
      errors.push(error);
    }
  }
  throw errors[0];
}

function compileAs(Draft: Draft, schema: JsonSchema): (value: unknown) => string | undefined {
  const checker = checkers.get(Draft) ?? new Draft(OPTIONS);
  checkers.set(Draft, checker);
  void checker.validateSchema(schema, true);
  // Each schema has its own instance, so that none can refer to another's ids.
  const ajv = new Draft(OPTIONS);
  // Since draft 6, `id` is a word like any other, but ajv refuses it.
  if (ajv.opts.schemaId !== "id") ajv.removeKeyword("id");
  // A meta-schema is itself a schema that someone may want an answer to fit.
  const ownId = schema[ajv.opts.schemaId];
  if (typeof ownId === "string") ajv.removeSchema(ownId.replace(/#$/, ""));
  // With $async, ajv would return a promise, which always looks like a pass.
  const validate = ajv.compile({ ...schema, $async: false });
  return (value) => (validate(value) ? undefined : ajv.errorsText(validate.errors));
}

/** Older patterns have escapes, such as `\_`, that a Unicode pattern may not. */
function lenientRegExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}
