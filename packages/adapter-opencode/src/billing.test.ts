import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

import { expect, onTestFinished, test } from "vitest";

import { billingOf, withoutStrayKeys } from "./billing.ts";
import { dataFile } from "./config.ts";

function userWithKey(logins: string, billing?: string): any {
  const home = mkdtempSync(join(tmpdir(), "opencode-"));
  onTestFinished(() => rmSync(home, { recursive: true }));
  const host: any = { home, env: { OPENAI_API_KEY: "key" }, settings: { billing } };
  mkdirSync(dirname(dataFile(host, "auth.json")), { recursive: true });
  writeFileSync(dataFile(host, "auth.json"), logins);
  return host;
}

const LOGIN = '{"some":"login"}';

test.each([
  ["openai/gpt", "api"],
  [undefined, "api"],
  ["ollama/llama", "unknown"],
  ["github-copilot/gpt", "subscription"],
])("with a key and no login, %s is billed as %s", async (model, billing) => {
  expect(await billingOf(userWithKey("{}"), { cwd: "/", trusted: false, model })).toBe(billing);
});

test("a key is removed where OpenCode could pick it over a login", () => {
  const removes = (host: any, model?: string) => "OPENAI_API_KEY" in withoutStrayKeys(host, model);
  expect(removes(userWithKey(LOGIN))).toBe(true);
  expect(removes(userWithKey(LOGIN, "subscription"), "openai/gpt")).toBe(true);
  expect(removes(userWithKey(LOGIN), "openai/gpt")).toBe(false);
  expect(removes(userWithKey(LOGIN, "api"))).toBe(false);
  expect(removes(userWithKey("{}"))).toBe(false);
});
