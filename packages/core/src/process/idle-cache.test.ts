import { totalmem } from "node:os";

import { afterEach, expect, test, vi } from "vitest";

import { IdleCache } from "./idle-cache.ts";

afterEach(() => vi.restoreAllMocks());

function setUp(options = {}) {
  const available = vi.spyOn(process, "availableMemory").mockReturnValue(totalmem());
  const idle = new IdleCache(options);
  const discarded = [];
  const put = (kind, count) => {
    for (let index = 0; index < count; index++) {
      idle.put({}, () => discarded.push(`${kind} ${index}`), { isSession: kind === "session" });
    }
  };
  return { available, discarded, put };
}

test("with memory to spare, sessions stay and spares are capped", () => {
  const { discarded, put } = setUp();
  put("session", 64);
  put("spare", 18);
  expect(discarded).toEqual(["spare 0", "spare 1"]);
});

test("once memory is short, the oldest sessions go too", () => {
  const { available, discarded, put } = setUp();
  put("session", 17);
  available.mockReturnValue(1);
  put("spare", 1);
  expect(discarded).toEqual(["session 0", "session 1"]);
});

test("a given max counts everything", () => {
  const { discarded, put } = setUp({ max: 2 });
  put("session", 3);
  expect(discarded).toEqual(["session 0"]);
});
