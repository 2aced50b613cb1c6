import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { expect, onTestFinished, test } from "vitest";

import { configuredModel, hasConfiguredKey, mcpServerNames, projectCode } from "./config.ts";

test("OpenCode 2's forms of a model, a key and a server are read", () => {
  const config = {
    model: { providerID: "openai", model: "gpt" },
    providers: { openai: { settings: { apiKey: "key" } } },
    mcp: {
      old: { type: "local" },
      servers: { recent: { type: "local" } },
      timeout: { startup: 1 },
    },
  };
  const host: any = { home: "/nowhere", env: { OPENCODE_CONFIG_CONTENT: JSON.stringify(config) } };
  expect(configuredModel(host)).toBe("openai/gpt");
  expect(hasConfiguredKey(host, "openai")).toBe(true);
  expect(mcpServerNames(host, { cwd: "/", trusted: false })).toEqual(["old", "recent"]);
});

test("code above the repository's root counts as code that the UI would load", () => {
  const outer = mkdtempSync(join(tmpdir(), "opencode-"));
  onTestFinished(() => rmSync(outer, { recursive: true }));
  for (const name of [".opencode", "inner/.git"]) mkdirSync(join(outer, name), { recursive: true });
  expect(projectCode(join(outer, "inner"), { home: "/nowhere" } as any)).toBe(
    join(outer, ".opencode"),
  );
  expect(projectCode(join(outer, "inner"), { home: outer } as any)).toBeUndefined();
});
