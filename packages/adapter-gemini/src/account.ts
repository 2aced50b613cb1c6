import { existsSync, readFileSync } from "node:fs";

import {
  type Account,
  agentError,
  type Billing,
  type Failure,
  fingerprint,
  type Host,
  parseJsonObject,
} from "@stitchwork/core/adapter";

import { LOGIN_VARIABLES, usersEnvFiles } from "./launch.ts";
import { readSettings, type Settings, userFile } from "./settings.ts";

const BILLING: Readonly<Record<string, Billing>> = {
  "oauth-personal": "subscription",
  "gemini-api-key": "api",
  "vertex-ai": "api",
};

const PROJECT_VARIABLE = /^\s*(export )?GOOGLE_CLOUD_PROJECT(_ID)?\s*=\s*\S/m;

export const NOT_LOGGED_IN: Failure = {
  kind: "auth",
  message: "Gemini CLI is not logged in, or its login has expired.",
};

export function accountOf(host: Host, settings: Settings): Account {
  const account = methodOf(host, settings);
  if (account.billing !== "subscription") return account;
  const isMissing = !account.loggedIn && !hasLoginElsewhere(host);
  return {
    ...account,
    billing: billingOfLogin(host, settings),
    ...(isMissing && { loggedIn: false }),
  };
}

/** Google has ended the plans of personal logins. One that is left belongs to a Cloud project. */
function billingOfLogin(host: Host, { spendsCredits }: Settings): Billing {
  if (spendsCredits) return "overage";
  const { GOOGLE_CLOUD_PROJECT, GOOGLE_CLOUD_PROJECT_ID } = host.env;
  const isInFile = (file: string): boolean =>
    existsSync(file) && PROJECT_VARIABLE.test(readFileSync(file, "utf8"));
  const hasProject =
    GOOGLE_CLOUD_PROJECT || GOOGLE_CLOUD_PROJECT_ID || usersEnvFiles(host).some(isInFile);
  return hasProject || host.settings.billing === "subscription" ? "subscription" : "unknown";
}

function hasLoginElsewhere({ env }: Host): boolean {
  return Boolean(
    env.GEMINI_FORCE_ENCRYPTED_FILE_STORAGE ??
    env.GOOGLE_APPLICATION_CREDENTIALS ??
    env.GOOGLE_CLOUD_ACCESS_TOKEN,
  );
}

/** How the selected way of logging in usually pays. */
function methodOf(host: Host, { authType }: Settings): Account {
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
  const { billing } = methodOf(host, settings);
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
  const account = accountOf(host, settings);
  if (account.loggedIn === false) throw agentError(NOT_LOGGED_IN);
  if (billing === "subscription") return account.billing;
  return billing === "unknown" && wanted !== "auto" ? wanted : billing;
}
