import { expect, test } from "vitest";

import { subschemas } from "./subschemas.ts";

test("finds nested schemas, and takes no property name or value for one", () => {
  const leaf = { const: { type: "not a schema" } };
  const list = { items: { anyOf: [leaf] }, additionalProperties: false };
  const root = { properties: { items: list } };
  expect(subschemas(root)).toEqual([root, list, list.items, leaf]);
});
