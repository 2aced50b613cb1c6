import * as fc from "fast-check";
import { expect, test } from "vitest";

import { GO_ON } from "../model/conversation.ts";
import { writeHandover } from "./handover.ts";
import { unfolded } from "./read-handover.ts";

const PIECES = [
  "a",
  " b",
  "\n",
  "\n\n",
  "> ",
  "<user>",
  "</user>",
  "<task>",
  "</task>",
  "<plan>",
  "- read (done): x",
];
const text = fc
  .array(fc.constantFrom(...PIECES), { maxLength: 8 })
  .map((pieces) => `x${pieces.join("")}x`);
// Words that end their own entry and start another come back as two messages.
const words = text.filter((each) => !/\n<\/user>\n<user>\n/.test(each));
const message = fc.oneof(
  fc.record({ role: fc.constant("user"), text: words }),
  fc.record({
    role: fc.constant("user"),
    via: fc.constantFrom("answer", "refusal"),
    about: fc.constant("this"),
    text: words,
  }),
  fc.record({ role: fc.constant("assistant"), text }),
  fc.record({
    role: fc.constant("tool"),
    kind: fc.constant("execute"),
    name: fc.constant("sh"),
    title: fc.constant("ls"),
    status: fc.constant("failed"),
    exitCode: fc.constant(2),
    output: text,
  }),
);

test("a handover that is handed on is the same handover, and no output becomes the user's words", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(message, { minLength: 1, maxLength: 8 }), async (messages) => {
      const write = (all) => writeHandover({ messages: all, changes: [], task: GO_ON }).text;
      const back = unfolded({ role: "user", text: write(messages) });
      const said = (all) => all.filter(({ role }) => role === "user").map((each) => each.text);
      expect(said(back)).toEqual(said(messages));
      expect(write(back)).toBe(write(messages));
    }),
  );
});

test("the task of a handover is kept as the user's, with the plan and the files", () => {
  const messages = [{ role: "plan", steps: [{ text: "Test", status: "in_progress" }] }];
  const { text: handover } = writeHandover({
    messages,
    changes: [{ path: "a b", kind: "added" }],
    task: "Add tax",
  });
  expect(unfolded({ role: "user", text: handover })).toMatchObject([
    { paths: ["a b"] },
    ...messages,
    { role: "user", text: "Add tax" },
  ]);
});
