import { expect, test } from "vitest";

import { plainKeys } from "./ask.ts";

test.each([
  ["y", "y"],
  ["\x1b[121u\x1b[121;1:3u", "y"],
  ["\x1b[13u", "\r"],
  ["\x1b[99;5u", "\x03"],
  ["\x1b[27;5;99~", "\x03"],
  ["\x1b[27u", "\x1b"],
  ["\x1b[<35;10;5M\x1b[I\x1b[A\x1b]11;rgb:0/0/0\x07", ""],
])("%j is the keys %j", (input, keys) => {
  expect(plainKeys(input)).toBe(keys);
});
