import { expect, test } from "vitest";

import { isSafeToRepeat, withKey } from "./repeats.ts";

const call = (name, args = {}) => ({
  id: 1,
  method: "tools/call",
  params: { name, arguments: args },
});

test("a send gets one key, and keeps it or its own when it is sent again", () => {
  const keyed = withKey(call("cs_send"), { toolPrefix: "cs_" });
  expect(keyed.params.arguments.idempotencyKey).toEqual(expect.any(String));
  expect(withKey(keyed, { toolPrefix: "cs_" })).toEqual(keyed);
  expect(isSafeToRepeat(keyed, { toolPrefix: "cs_" })).toBe(true);
});

test.each(["agent_run", "skill_run", "subagent_create", "subagent_send", "a_later_tool"])(
  "%s is not repeated",
  (name) => {
    expect(isSafeToRepeat(call(name), {})).toBe(false);
  },
);
