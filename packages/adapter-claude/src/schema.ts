import { type JsonSchema, subschemas } from "@stitchwork/core/adapter";

const KEYWORDS = new Set(
  `$schema $defs definitions $ref title description default examples
  type enum const anyOf oneOf allOf not
  properties required additionalProperties items minItems maxItems
  uniqueItems minLength maxLength pattern format
  minimum maximum exclusiveMinimum exclusiveMaximum multipleOf`.split(/\s+/),
);

/**
 * The schema becomes a tool's input, which must be a plain object. Claude Code silently ignores a
 * schema that its draft-07 validator cannot compile.
 */
export function isToolSchema(schema: JsonSchema): boolean {
  const isPlainObject = schema.type === "object" && !(schema.anyOf ?? schema.oneOf ?? schema.allOf);
  const keywords = subschemas(schema).flatMap((part) => Object.keys(part));
  return isPlainObject && keywords.every((keyword) => KEYWORDS.has(keyword));
}
