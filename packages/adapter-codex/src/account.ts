import { existsSync, readFileSync } from "node:fs";

import {
  type Account,
  type Billing,
  choosePayment,
  fingerprint,
  type Host,
  type NoPayment,
  rememberLogin,
} from "@stitchwork/core/adapter";
import { parse } from "smol-toml";

import { accountFiles, binaryName, codexHome } from "./cli.ts";
import type { Config } from "./protocol.ts";

const KEY_VARIABLES = ["CODEX_API_KEY", "OPENAI_API_KEY"];
const KEY_PROVIDER = "stitchwork-api-key";

type Login = Billing | "none";

/** How a thread is paid for. */
export interface Payment extends Account {
  /** The variable whose key is used instead of the stored login. */
  readonly keyVariable?: string;
}

/** The variables that locate Codex and its login. A key is one only where it would pay. */
export function loginEnv(host: Host): string[] {
  const config = readUserConfig(host);
  const providerKey = config.model_providers?.[config.model_provider ?? ""]?.env_key;
  const usesKey = host.settings.billing === "api" || !existsSync(codexHome(host, "auth.json"));
  const keys = providerKey ? [providerKey] : KEY_VARIABLES.filter(() => usesKey);
  return ["CODEX_HOME", "CODEX_PATH", ...keys];
}

/** Only the file of the login names its account. It is not opened, so each version counts as a login. */
export function loginId(host: Host): string {
  const file = codexHome(host, "auth.json");
  return file + fingerprint([file]);
}

export async function readLogin(host: Host): Promise<Login> {
  // A login in the keyring can change with no sign in any file.
  if (!existsSync(codexHome(host, "auth.json"))) return askLogin(host);
  const files = [host.requireBinary(binaryName(host)), ...accountFiles(host)];
  const sources = { files, variables: /^(CODEX|OPENAI)_/ };
  return (await rememberLogin(host, sources, () => askLogin(host))) as Login;
}

async function askLogin(host: Host): Promise<Login> {
  const { stdout, stderr } = await host.probe({
    command: host.requireBinary(binaryName(host)),
    args: ["login", "status"],
    watch: accountFiles(host),
  });
  const status = stdout + stderr;
  if (status.includes("Not logged in")) return "none";
  if (/Logged in using (ChatGPT|.*access token)/.test(status)) return "subscription";
  return /API key|Bedrock/.test(status) ? "api" : "unknown";
}

/** Answers from config.toml, because asking the app-server would start it for every routing. */
export async function readAccount(host: Host): Promise<Account> {
  const { billing, loggedIn } = await paymentOf(await readLogin(host), readUserConfig(host), host);
  return { billing, loggedIn };
}

export function readUserConfig(host: Host): Config {
  const file = codexHome(host, "config.toml");
  return parseConfig(existsSync(file) ? readFileSync(file, "utf8") : "");
}

/** Codex will say what is wrong with a broken one. */
export function parseConfig(text = ""): Config {
  try {
    return parse(text);
  } catch {
    return {};
  }
}

export function paymentOf(login: Login, config: Config, host: Host): Promise<Payment | NoPayment> {
  const id = config.model_provider ?? "openai";
  const provider = config.model_providers?.[id];
  const usesLogin = id === "openai" || (provider?.requires_openai_auth && !provider.env_key);
  return choosePayment<Payment>(host, {
    name: "Codex",
    loginStep: usesLogin ? "Run `codex login`" : `Stop using the model provider "${id}"`,
    keyStep: "Set CODEX_API_KEY",
    findLogin() {
      if (!usesLogin) return undefined;
      if (login === "subscription") return { billing: login, loggedIn: true };
      const mayDo = login === "unknown" && host.settings.billing !== "subscription";
      return mayDo ? { billing: login } : undefined;
    },
    findKey() {
      if (!usesLogin) {
        const isLocal = /^(ollama|lmstudio)$/.test(id) || isLoopback(provider?.base_url);
        return { billing: isLocal && !provider?.env_key ? "unknown" : "api" };
      }
      if (login === "api") return { billing: "api", loggedIn: true };
      const keyVariable = KEY_VARIABLES.find((name) => host.env[name]);
      return keyVariable ? { billing: "api", loggedIn: true, keyVariable } : undefined;
    },
  });
}

function isLoopback(url: string | null | undefined): boolean {
  return /^https?:\/\/(localhost|127\.0\.0\.1|\[::1\])[:/]/.test(url ?? "");
}

/**
 * The provider of a thread. The app-server ignores a key in its environment unless a provider names
 * the variable, so one is made that does, and the key never passes through Stitchwork.
 */
export function providerFor(
  { keyVariable }: Payment,
  config: Config,
): { modelProvider: string; settings: Config } {
  const id = config.model_provider ?? "openai";
  if (!keyVariable) return { modelProvider: id, settings: {} };

  const own = Object.entries(config.model_providers?.[id] ?? {});
  const provider = {
    name: "OpenAI",
    base_url: config.openai_base_url ?? "https://api.openai.com/v1",
    ...Object.fromEntries(own.filter(([, value]) => value !== null)),
    env_key: keyVariable,
    requires_openai_auth: false,
  };
  return {
    modelProvider: KEY_PROVIDER,
    settings: { model_providers: { [KEY_PROVIDER]: provider } },
  };
}
