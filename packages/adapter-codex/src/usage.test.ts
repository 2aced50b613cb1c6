import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "vitest";

import { tempFolder } from "../../core/fixtures/gateway.ts";
import { readUsage } from "./usage.ts";

const counts = (input_tokens) => ({ input_tokens, output_tokens: 0 });
const meta = (payload) => ({ type: "session_meta", payload });
const count = (last, total) => ({
  type: "event_msg",
  payload: {
    type: "token_count",
    info: { last_token_usage: counts(last), total_token_usage: counts(total) },
  },
});
const record = (tokens) => ({
  type: "token_usage_record",
  payload: { response_id: `r${tokens}`, thread_id: "t", usage: counts(tokens) },
});

test.each([
  [
    "an older Codex's, with a repeat",
    [[meta({ id: "a" }), count(10, 10), count(10, 10), count(5, 15)]],
    15,
  ],
  ["a newer one's", [[meta({ id: "a" }), record(10), count(10, 10)]], 10],
  [
    "an older one's that a newer one resumed",
    [[meta({ id: "a" }), count(10, 10), record(5), count(5, 15)]],
    15,
  ],
  [
    "two alike, and a fork",
    [
      [meta({ id: "a" }), count(10, 10)],
      [meta({ id: "b" }), count(10, 10)],
      [meta({ id: "c", forked_from_id: "a" }), count(10, 10), count(1, 11)],
    ],
    21,
  ],
])("each response of a rollout counts once: %s", async (_what, rollouts, total) => {
  const home = tempFolder();
  mkdirSync(join(home, ".codex/sessions"), { recursive: true });
  for (const [index, lines] of rollouts.entries()) {
    const text = lines
      .map((line) => `${JSON.stringify({ timestamp: new Date(), ...line })}\n`)
      .join("");
    writeFileSync(join(home, `.codex/sessions/${index}.jsonl`), text);
  }
  const batches = await Array.fromAsync(
    readUsage({ since: 0, positionOf: () => 0 }, { home, env: {} }),
  );
  const byId = new Map(
    batches.flatMap(({ records }) => records.map(({ id, tokens }) => [id, tokens])),
  );
  expect(byId.values().reduce((sum, tokens) => sum + tokens)).toBe(total);
});
