import { type JsonSchema, subschemas } from "@stitchwork/core/adapter";

const KEYWORDS = new Set(
  `$schema $defs $ref title description type enum const anyOf
  properties required additionalProperties items minItems maxItems
  minimum maximum exclusiveMinimum exclusiveMaximum multipleOf`.split(/\s+/),
);

/** Codex sends a schema in OpenAI's strict mode, which rejects the request for most schemas. */
export function isStrictSchema(schema: JsonSchema): boolean {
  return schema.type === "object" && !schema.anyOf && subschemas(schema).every(isStrict);
}

function isStrict(schema: JsonSchema): boolean {
  const keywords = Object.keys(schema);
  if (!keywords.every((keyword) => KEYWORDS.has(keyword))) return false;
  if (schema.$ref) return keywords.length === 1;
  const types = [schema.type].flat();
  if (types.includes("array") && (!schema.items || Array.isArray(schema.items))) return false;
  if (!types.includes("object")) return Boolean(schema.type ?? schema.anyOf);

  const required: unknown[] = Array.isArray(schema.required) ? schema.required : [];
  const names = Object.keys(schema.properties ?? {});
  const isClosed = schema.additionalProperties === false && schema.properties !== undefined;
  return isClosed && names.every((name) => required.includes(name));
}
