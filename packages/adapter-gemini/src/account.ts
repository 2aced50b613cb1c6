import { existsSync, readFileSync } from "node:fs";

import {
  type Account,
  agentError,
  type Billing,
  fingerprint,
  type Host,
  parseJsonObject,
} from "@stitchwork/core/adapter";

import { LOGIN_VARIABLES } from "./launch.ts";
import { readSettings, type Settings, userFile } from "./settings.ts";

const BILLING: Readonly<Record<string, Billing>> = {
  "oauth-personal": "subscription",
  "gemini-api-key": "api",
  "vertex-ai": "api",
};

export function accountOf(host: Host, { authType }: Settings): Account {
  const hasLogin = existsSync(userFile(host, "oauth_creds.json"));
  const hasKey = Boolean(host.env.GEMINI_API_KEY);
  const prefersLogin = hasLogin && host.settings.billing !== "api";
  const implied = hasKey ? "gemini-api-key" : undefined;
  const type = authType ?? (prefersLogin ? "oauth-personal" : implied);
  const billing = BILLING[type ?? ""] ?? "unknown";
  // Either may also be in the keychain or in a .env file, so absence proves nothing.
  const loggedIn = billing === "subscription" ? hasLogin : type === "gemini-api-key" && hasKey;
  return loggedIn ? { billing, loggedIn } : { billing };
}

/** The variables that locate Gemini's login. A key is one only where it would pay. */
export function loginEnv(host: Host): string[] {
  const usesKey = accountOf(host, readSettings(host)).billing === "api";
  const names = [...LOGIN_VARIABLES, "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_GEMINI_BASE_URL"];
  return ["GEMINI_CLI_HOME", ...names.filter((name) => usesKey || !name.endsWith("_KEY"))];
}

export function accountName(host: Host): string | undefined {
  const accounts = userFile(host, "google_accounts.json");
  const active = existsSync(accounts) && parseJsonObject(readFileSync(accounts, "utf8"))?.active;
  return typeof active === "string" ? active : undefined;
}

export function loginId(host: Host): string {
  const values = loginEnv(host).map((name) => host.env[name]);

  return JSON.stringify([
    readSettings(host).authType,
    accountName(host) ?? false,
    values,
    fingerprint([userFile(host, ".env")]),
  ]);
}

/**
 * Refuses to start when the attempt would not be billed as the user wants. Switching Gemini's
 * method would rewrite its settings and delete its login, so that is left to the user.
 */
export function requireBilling(host: Host, settings: Settings): Billing {
  const { billing } = accountOf(host, settings);
  const wanted = host.settings.billing ?? "auto";
  const step = 'Run "gemini" and choose the method with /auth.';
  if (wanted !== "auto" && billing !== "unknown" && billing !== wanted) {
    const message = `Gemini CLI is set up for ${billing} billing, but its "billing" setting is "${wanted}". ${step}`;
    throw agentError({ kind: "auth", message });
  }
  // With no method selected, Gemini takes any API key that it finds.
  if (settings.authType === undefined && [billing, wanted].includes("subscription")) {
    const message = `Gemini CLI has no login method selected, and would bill an API key. ${step}`;
    throw agentError({ kind: "auth", message });
  }
  return billing === "unknown" && wanted !== "auto" ? wanted : billing;
}
