import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { expect, onTestFinished, test } from "vitest";

import { requireBilling } from "./account.ts";
import { readSettings } from "./settings.ts";

/** A user who has both a login and an API key. */
function billingFor(selectedType: string | undefined, billing?: string, env = {}, more = {}) {
  const home = mkdtempSync(join(tmpdir(), "gemini-"));
  onTestFinished(() => rmSync(home, { recursive: true }));
  mkdirSync(join(home, ".gemini"));
  const settings = JSON.stringify({ security: { auth: { selectedType } }, ...more });
  writeFileSync(join(home, ".gemini", "settings.json"), `\uFEFF// mine\r\n${settings}`);
  writeFileSync(join(home, ".gemini", "oauth_creds.json"), "");
  const host: any = { home, env: { GEMINI_API_KEY: "stray", ...env }, settings: { billing } };
  return requireBilling(host, readSettings(host));
}

test("the selected method decides the billing", () => {
  expect(billingFor("gemini-api-key")).toBe("api");
  expect(billingFor("gateway")).toBe("unknown");
});

test("a Google login is a plan only with a Cloud project, and while it spends no credits", () => {
  const project = { GOOGLE_CLOUD_PROJECT: "work" };
  expect(billingFor("oauth-personal")).toBe("unknown");
  expect(billingFor("oauth-personal", "subscription")).toBe("subscription");
  expect(billingFor("oauth-personal", "auto", project)).toBe("subscription");
  expect(
    billingFor("oauth-personal", "auto", project, { billing: { overageStrategy: "always" } }),
  ).toBe("overage");
});

test("a key is not used in place of a login unless the user says so", () => {
  expect(() => billingFor(undefined)).toThrow("would bill an API key");
  expect(billingFor(undefined, "api")).toBe("api");
  expect(() => billingFor("gemini-api-key", "subscription")).toThrow("/auth");
});
