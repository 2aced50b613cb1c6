import type { JsonSchema } from "../model/input.ts";

const HOLD_NAMED = ["properties", "$defs", "definitions"];
const HOLD_SCHEMAS = ["items", "additionalProperties", "anyOf", "oneOf", "allOf", "not"];

/**
 * A schema and those nested in its properties, items, definitions and alternatives. With it, an
 * adapter can tell whether a schema keeps to the part of the standard that its vendor accepts.
 */
export function subschemas(schema: JsonSchema): JsonSchema[] {
  const named = HOLD_NAMED.flatMap((keyword): unknown[] => Object.values(schema[keyword] ?? {}));
  const nested = [...named, ...HOLD_SCHEMAS.flatMap((keyword) => schema[keyword])];
  return [schema, ...nested.filter(isSchema).flatMap(subschemas)];
}

/** Whether it uses a keyword as only the older drafts do, which the vendors would misread. */
export function usesOldKeywords(schema: JsonSchema): boolean {
  return subschemas(schema).some(
    ({ items, exclusiveMinimum, exclusiveMaximum }) =>
      Array.isArray(items) ||
      [exclusiveMinimum, exclusiveMaximum].some((bound) => typeof bound === "boolean"),
  );
}

function isSchema(value: unknown): value is JsonSchema {
  return typeof value === "object" && value !== null;
}
