import { expect, test } from "vitest";

import { compileJsonSchema } from "./json-schema.ts";

const draft = (number) => `http://json-schema.org/draft-0${number}/schema#`;

test.each([
  [{ $schema: draft(4), id: "https://example.com/a", minimum: 1, exclusiveMinimum: true }, 2, 1],
  [{ minimum: 1, exclusiveMinimum: true }, 2, 1],
  [{ $schema: draft(4), exclusiveMinimum: 1 }, 2, 1],
  [
    { $schema: draft(6), id: "old", items: [{ type: "string" }], additionalItems: false },
    ["a"],
    ["a", 1],
  ],
  [{ items: [{ type: "string" }] }, ["a", 1], [1]],
  [{ $schema: draft(7), $ref: draft(7) }, { type: "string" }, { type: 1 }],
  [{ $schema: draft(4), properties: { a: { $ref: draft(4) } } }, { a: {} }, { a: 1 }],
  [{ $schema: draft(7), $id: draft(7), type: "object" }, {}, 1],
  [{ $schema: draft(7), pattern: String.raw`^\_\d$` }, "_1", "1"],
  [{ $schema: draft(7), dependencies: { a: ["b"] } }, { a: 1, b: 1 }, { a: 1 }],
  [{ $schema: draft(4), enum: ["a", "a"], required: [] }, "a", "b"],
  [{ prefixItems: [{ type: "string" }], items: false }, ["a"], ["a", 1]],
])("%j takes %j and refuses %j", async (schema, good, bad) => {
  const findProblem = await compileJsonSchema(schema);
  expect([findProblem(good), findProblem(bad)]).toEqual([undefined, expect.any(String)]);
});
