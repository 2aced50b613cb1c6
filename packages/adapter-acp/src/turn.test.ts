import { expect, test } from "vitest";

import { AcpTurn } from "./turn.ts";

const LIMIT = "Error: 429 You exceeded your current quota.";
const TOKENS = { inputTokens: 9, outputTokens: 9, totalTokens: 18 };

test.each([
  [[LIMIT], {}, "quota"],
  [["Error: 402 Nobody has seen this."], {}, "billing"],
  [[LIMIT], { stopReason: "refusal", usage: TOKENS }, "quota"],
  [[LIMIT], { usage: TOKENS }, undefined],
  [[LIMIT, " That is what the log says."], {}, undefined],
  [["The log says:\n", LIMIT], {}, undefined],
  [["Error: x is not defined"], {}, undefined],
])("the pieces %j, ending with %j, state %s", (pieces, response, kind) => {
  const events = [];
  const turn = new AcpTurn({ emit: (event) => events.push(event) }, {});
  for (const text of pieces) {
    turn.onUpdate({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
  }
  expect(turn.onResponse({ stopReason: "end_turn", ...response })?.kind).toBe(kind);
  turn.release();
  expect(events.map(({ text = "" }) => text).join("")).toBe(kind ? "" : pieces.join(""));
});
