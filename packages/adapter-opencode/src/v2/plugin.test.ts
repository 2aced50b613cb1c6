import { expect, test } from "vitest";

import { requirePlugin } from "./plugin.ts";

const ours = (state) => ({ source: { path: "/support/0a-opencode-plugin" }, state });

function listing(...lists): any {
  return async () => ({ data: lists.shift() });
}

test("a plugin that comes late is waited for, and one that fails refuses the run", async () => {
  await expect(requirePlugin(listing([], [ours({ status: "active" })]))).resolves.toBeUndefined();
  await expect(
    requirePlugin(listing([], [ours({ status: "failed", error: "No hook" })])),
  ).rejects.toThrow("did not load the plugin that makes it ask (No hook)");
});
