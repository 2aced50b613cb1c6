import { existsSync } from "node:fs";

import {
  type Account,
  choosePayment,
  type Host,
  type NoPayment,
  parseJsonObject,
  rememberLogin,
} from "@stitchwork/core/adapter";

import { accountFiles, binaryName, configPath, NOT_BARE, readUserSettings } from "./cli.ts";
import { accountName } from "./login.ts";

/** Any of these beats a login. As settings, the blanks also cover keys in the user's settings. */
const WITHOUT_KEYS = { apiKeyHelper: "", env: { ANTHROPIC_API_KEY: "", ANTHROPIC_AUTH_TOKEN: "" } };
const WITHOUT_LOGIN_TOKEN = { env: { CLAUDE_CODE_OAUTH_TOKEN: "" } };
const VENDOR = /^https?:\/\/[\w.-]+\.anthropic\.com([:/]|$)/;
const LOCAL = /^https?:\/\/(localhost|127\.0\.0\.1)([:/]|$)/;

/** Any other seat may be billed by use, and counts as a plan only once it has shown a window. */
const PLANS = new Set(["pro", "max", "team"]);

/** How a conversation is paid for. */
export interface Payment extends Account {
  /** The settings that make the CLI use it. */
  readonly settings?: { env: object };
  /** True for a login, whether or not it is on a plan. */
  readonly isLogin?: boolean;
}

interface AuthStatus {
  readonly loggedIn?: boolean;
  readonly authMethod?: string;
  readonly apiKeySource?: string;
  readonly subscriptionType?: string | null;
}

/** The rest names the user. */
const KEPT_FIELDS: (keyof AuthStatus)[] = [
  "loggedIn",
  "authMethod",
  "apiKeySource",
  "subscriptionType",
];

export async function readAccount(host: Host): Promise<Account> {
  const { billing, loggedIn } = await paymentOf(host);
  return { billing, loggedIn };
}

export async function paymentOf(host: Host): Promise<Payment | NoPayment> {
  const chosen = await choosePayment(host, {
    name: "Claude Code",
    loginStep: "Run `claude auth login`",
    keyStep: "Set ANTHROPIC_API_KEY",
    findLogin: () => findLogin(host),
    findKey: () => findKey(host),
    // The login must not go to another company's endpoint.
    prefersKey: usesOtherEndpoint(host),
  });
  if (!("problem" in chosen) || (host.settings.billing ?? "auto") !== "auto") return chosen;
  // It may have a way in that is not known here.
  const { loggedIn } = await readStatus(host, WITHOUT_KEYS);
  return loggedIn === false ? chosen : { billing: "unknown" };
}

async function findLogin(host: Host): Promise<Payment | undefined> {
  const { authMethod, apiKeySource, subscriptionType } = await readStatus(host, WITHOUT_KEYS);
  if ((authMethod !== "claude.ai" && authMethod !== "oauth_token") || apiKeySource) {
    return undefined;
  }
  const isPlan =
    host.settings.billing === "subscription" || !subscriptionType || PLANS.has(subscriptionType);
  return {
    billing: isPlan ? "subscription" : "unknown",
    loggedIn: true,
    isLogin: true,
    settings: WITHOUT_KEYS,
  };
}

async function findKey(host: Host): Promise<Payment | undefined> {
  const { loggedIn, authMethod, apiKeySource } = await readStatus(host, WITHOUT_LOGIN_TOKEN);
  const isKey = loggedIn && (authMethod !== "claude.ai" || apiKeySource);
  return isKey ? { billing: "api", loggedIn, settings: WITHOUT_LOGIN_TOKEN } : undefined;
}

async function readStatus(host: Host, settings: object): Promise<AuthStatus> {
  // A login in the Keychain can change with no sign in any file.
  if (!existsSync(configPath(host, ".credentials.json")) && !host.env.CLAUDE_CODE_OAUTH_TOKEN) {
    return askStatus(host, settings);
  }
  const sources = {
    files: [host.requireBinary(binaryName(host)), ...accountFiles(host)],
    variables: /^(CLAUDE|ANTHROPIC)_/,
    question: JSON.stringify(settings),
    key: accountName(host),
  };
  const answer = await rememberLogin(host, sources, async () =>
    JSON.stringify(await askStatus(host, settings), KEPT_FIELDS),
  );
  return JSON.parse(answer) as AuthStatus;
}

async function askStatus(host: Host, settings: object): Promise<AuthStatus> {
  const { stdout } = await host.probe({
    command: host.requireBinary(binaryName(host)),
    args: ["--settings", JSON.stringify(settings), "auth", "status"],
    env: NOT_BARE,
    watch: accountFiles(host),
    // A login in the Keychain changes none of those files.
    key: accountName(host),
  });
  return parseJsonObject(stdout) ?? {};
}

function usesOtherEndpoint(host: Host): boolean {
  const { ANTHROPIC_BASE_URL: url, ANTHROPIC_AUTH_TOKEN: token } = {
    ...host.env,
    ...readUserSettings(host).env,
  };
  // A local proxy with a token of its own usually forwards to another company.
  return Boolean(url && !VENDOR.test(url) && (token || !LOCAL.test(url)));
}
