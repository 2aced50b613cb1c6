import { expect, test } from "vitest";
import * as z from "zod";

import { testGateway } from "../../fixtures/gateway.ts";
import { fakeAdapter } from "../testing/index.ts";

const review = z.object({ score: z.int().max(5) });

function answering(...answers) {
  const agent = fakeAdapter({ script: () => answers.shift() });
  return {
    agent,
    run: (schema) => testGateway({ adapters: [agent] }).run({ prompt: "Rate it", schema }),
  };
}

test.each(['{"score":4}', '```json\r\n{"score":4}\r\n```\r\n', 'Here:\n```\n{"score":4}\n```'])(
  "accepts %j",
  async (answer) => {
    const { agent, run } = answering(answer);
    expect((await run(review)).data).toEqual({ score: 4 });
    expect(agent.turns[0].text).toContain('"maximum":5');
  },
);

test("allows one repair, in the same conversation", async () => {
  const { agent, run } = answering('{"score":9}', '{"score":5}');
  expect((await run(review)).data).toEqual({ score: 5 });
  expect(agent.turns[1]).toMatchObject({
    text: expect.stringContaining("score"),
    history: [agent.turns[0].text],
  });
});

test("and no second one", async () => {
  const { agent, run } = answering("Four", '{"score":"4"}', '{"score":4}');
  const result = await run(z.toJSONSchema(review));
  expect(result).toMatchObject({
    ok: false,
    output: '{"score":"4"}',
    failure: { kind: "invalid_output" },
  });
  expect([result.data, agent.turns.length]).toEqual([undefined, 2]);
});

test("leaves the schema to a vendor that supports it, and still validates", async () => {
  const answers = [{ data: { score: 9 } }, { data: { score: 1 } }];
  const capabilities = { permissions: ["approve-reads"], schema: () => true };
  const agent = fakeAdapter({ capabilities, script: () => answers.shift() });
  const result = await testGateway({ adapters: [agent] }).run({
    prompt: "Rate it",
    schema: review,
  });
  expect(result).toMatchObject({ data: { score: 1 }, output: '{"score":1}' });
  expect(agent.turns[0]).toMatchObject({
    text: "Rate it",
    options: { schema: { type: "object" } },
  });
});

test.each([
  [true, true],
  [false, false],
  [{ $async: true, type: "string" }, false],
  [{ $schema: "http://json-schema.org/draft-07/schema#", items: [{ type: "number" }] }, true],
])("takes the JSON Schema %j", async (schema, ok) => {
  expect((await answering("[1]", "[1]").run(schema)).ok).toBe(ok);
});

test("refuses a malformed, cyclic or unrepresentable schema before any agent starts", async () => {
  const cyclic = { items: {} };
  cyclic.items = cyclic;
  for (const schema of [{ type: "strnig" }, cyclic, z.date(), "{}", null]) {
    const { agent, run } = answering();
    await expect(run(schema)).rejects.toMatchObject({ code: "SCHEMA_INVALID" });
    expect(agent.turns).toEqual([]);
  }
});
