import { type Account, type Host, parseJsonObject } from "@stitchwork/core";

import { accountFiles, binaryName, NOT_BARE, readUserSettings } from "./cli.ts";

/** Any of these beats a login. As settings, the blanks also cover keys in the user's settings. */
const WITHOUT_KEYS = { apiKeyHelper: "", env: { ANTHROPIC_API_KEY: "", ANTHROPIC_AUTH_TOKEN: "" } };
const WITHOUT_LOGIN_TOKEN = { env: { CLAUDE_CODE_OAUTH_TOKEN: "" } };
const VENDOR_OR_LOCAL = /^https?:\/\/([\w.-]+\.anthropic\.com|localhost|127\.0\.0\.1)([:/]|$)/;

/** Any other seat may be billed by use, and counts as a plan only once it has shown a window. */
const PLANS = new Set(["pro", "max", "team"]);

/** How a conversation is paid for. */
export interface Payment extends Account {
  /** The settings that make the CLI use it. */
  readonly settings?: { env: object };
  /** True for a login, whether or not it is on a plan. */
  readonly isLogin?: boolean;
  /** Why Claude Code cannot be used as the user asked. */
  readonly problem?: string;
}

interface AuthStatus {
  readonly loggedIn?: boolean;
  readonly authMethod?: string;
  readonly apiKeySource?: string;
  readonly subscriptionType?: string | null;
}

export async function readAccount(host: Host): Promise<Account> {
  const { billing, loggedIn } = await choosePayment(host);
  return { billing, loggedIn };
}

export async function choosePayment(host: Host): Promise<Payment> {
  const wanted = host.settings.billing ?? "auto";
  if (wanted === "subscription") {
    const step = "Run `claude auth login`, or change agents.claude.billing.";
    return (await findLogin(host)) ?? refusal(`Claude Code is not on a Claude plan. ${step}`);
  }
  if (wanted === "api") {
    const step = "Set ANTHROPIC_API_KEY, or change agents.claude.billing.";
    return (await findKey(host)) ?? refusal(`Claude Code has no API key. ${step}`);
  }
  // A key that goes with another company's endpoint is not stray, and the login must not go there.
  const [first, second] = usesOtherEndpoint(host) ? [findKey, findLogin] : [findLogin, findKey];
  const found = (await first(host)) ?? (await second(host));
  if (found) return found;
  const { loggedIn } = await readStatus(host, WITHOUT_KEYS);
  return loggedIn === false
    ? refusal("Claude Code is not logged in. Run `claude auth login`.")
    : { billing: "unknown" };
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

function refusal(problem: string): Payment {
  return { billing: "unknown", loggedIn: false, problem };
}

async function readStatus(host: Host, settings: object): Promise<AuthStatus> {
  const { stdout } = await host.probe({
    command: host.requireBinary(binaryName(host)),
    args: ["--settings", JSON.stringify(settings), "auth", "status"],
    env: NOT_BARE,
    watch: accountFiles(host),
  });
  return parseJsonObject(stdout) ?? {};
}

function usesOtherEndpoint(host: Host): boolean {
  const url = readUserSettings(host).env?.ANTHROPIC_BASE_URL ?? host.env.ANTHROPIC_BASE_URL;
  return Boolean(url) && !VENDOR_OR_LOCAL.test(url ?? "");
}
