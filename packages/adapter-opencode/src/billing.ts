import { statSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";

import {
  type Billing,
  describeExit,
  type Environment,
  fingerprint,
  type Host,
  type PlannedWork,
  remember,
} from "@stitchwork/core/adapter";

import { configuredModel, dataFile, hasConfiguredKey } from "./config.ts";
import { storedCredentials } from "./v2/credentials.ts";
import { installedMajor } from "./version.ts";

const PLAN_PROVIDERS = /^(github-copilot|opencode-go$)|-(coding|token)-plan|-for-coding/;
const METERED_PROVIDERS = /^(amazon-bedrock|azure|google-vertex|deepseek)/;

/** The keys with which OpenCode turns a provider on unasked. */
const API_KEYS: Readonly<Record<string, readonly string[]>> = {
  anthropic: ["ANTHROPIC_API_KEY"],
  openai: ["OPENAI_API_KEY"],
  google: ["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
  openrouter: ["OPENROUTER_API_KEY"],
  xai: ["XAI_API_KEY"],
  groq: ["GROQ_API_KEY"],
  mistral: ["MISTRAL_API_KEY"],
  deepseek: ["DEEPSEEK_API_KEY"],
};
const ALL_KEYS = Object.values(API_KEYS).flat();

/** The providers whose login is a plan. Others sign in to an account that is billed by use. */
const PLAN_LOGINS = new Set(["openai", "githubcopilot"]);

const LOCATION_VARIABLE =
  /^(XDG_\w+_HOME|OPENCODE_(CONFIG|CONFIG_DIR|CONFIG_CONTENT|DB|AUTH_CONTENT))$/;

/** How a model is paid for, as far as that can be told without opening the file of logins. */
export async function billingOf(host: Host, work?: PlannedWork): Promise<Billing> {
  const provider = modelFor(host, work)?.split("/")[0];
  const { billing = "auto" } = host.settings;
  if (PLAN_PROVIDERS.test(provider ?? "")) return "subscription";
  if (METERED_PROVIDERS.test(provider ?? "")) return "api";
  if (billing !== "auto") return billing;

  const logins = await storedLogins(host);
  if (provider === undefined) {
    // OpenCode takes the model that was used last, which may be that of any provider.
    if (logins.size === 0) return ALL_KEYS.some((name) => host.env[name]) ? "api" : "unknown";
    return [...logins.values()].every((each) => each === "api") ? "api" : "unknown";
  }
  const stored = logins.get(simplified(provider));
  if (stored === "subscription" && hasConfiguredKey(host, provider, work)) return "unknown";
  return stored ?? (API_KEYS[provider]?.some((name) => host.env[name]) ? "api" : "unknown");
}

/** The model that some work would use, as `provider/model`. */
export function modelFor(host: Host, work?: PlannedWork): string | undefined {
  return work?.model ?? host.settings.model ?? configuredModel(host, work);
}

/** The variables that locate OpenCode's config and logins. A key is one only where no login is stored. */
export function loginEnv(host: Host): string[] {
  const provider = modelFor(host)?.split("/")[0] ?? "";
  const keys = hasLogin(host) ? [] : (API_KEYS[provider] ?? []);
  return [...Object.keys(host.env).filter((name) => LOCATION_VARIABLE.test(name)), ...keys];
}

export function loginId(host: Host): string {
  const file = dataFile(host, "auth.json");
  const keys = loginEnv(host).filter(
    (name) => ALL_KEYS.includes(name) || name === "OPENCODE_AUTH_CONTENT",
  );
  const active = storedCredentials(host).flatMap(({ id, active }) => (active === 0 ? [] : id));
  return JSON.stringify([file, fingerprint([file]), keys.map((name) => host.env[name]), ...active]);
}

/** How each stored login pays, by its provider. */
async function storedLogins(host: Host): Promise<Map<string, Billing>> {
  const logins = new Map<string, Billing>();
  if (!hasLogin(host)) return logins;
  const isFirst = (await installedMajor(host)) === 1;
  for (const { name, type } of isFirst ? await listedLogins(host) : storedCredentials(host)) {
    const provider = simplified(name);
    const billing = billingOfLogin(provider, type);
    // OpenCode 2 may have several for one provider.
    logins.set(provider, (logins.get(provider) ?? billing) === billing ? billing : "unknown");
  }
  return logins;
}

function billingOfLogin(provider: string, type: string): Billing {
  if (type === "oauth" && PLAN_LOGINS.has(provider)) return "subscription";
  // A coding plan is also reached with a key.
  const isKey = type === "api" || type === "key";
  return isKey && !/plan|coding|^opencodego$/.test(provider) ? "api" : "unknown";
}

/** OpenCode 1 lists its logins by name and type alone. */
async function listedLogins(host: Host): Promise<{ name: string; type: string }[]> {
  const command = host.requireBinary("opencode");
  const watch = [dataFile(host, "auth.json"), command];
  async function list(): Promise<string> {
    const exit = await host.probe({ command, args: ["auth", "list", "--pure"], watch });
    if (exit.exitCode !== 0) throw new Error(describeExit(exit));
    return stripVTControlCharacters(exit.stdout);
  }
  const listing = host.env.OPENCODE_AUTH_CONTENT ? await list() : await remember(host, watch, list);
  const lines = [...listing.matchAll(/^\S +(.+) (api|oauth|wellknown)$/gm)];
  return lines.map(([, name = "", type = ""]) => ({ name, type }));
}

/** The same for a provider's id and its name: "github-copilot" and "GitHub Copilot". */
function simplified(name: string): string {
  return name.toLowerCase().replaceAll(/[^a-z\d]/g, "");
}

/** Removes API keys wherever OpenCode could pick one over a login. */
export function withoutStrayKeys(host: Host, model: string | undefined): Environment {
  const { billing = "auto" } = host.settings;
  // For a chosen provider, OpenCode itself puts a stored login before a key.
  const mayDisplace = billing === "auto" && model === undefined && hasLogin(host);
  const stray = billing === "subscription" || mayDisplace ? ALL_KEYS : [];
  return Object.fromEntries(stray.map((name) => [name, undefined]));
}

export function hasLogin(host: Host): boolean {
  const size = statSync(dataFile(host, "auth.json"), { throwIfNoEntry: false })?.size ?? 0;
  return (
    size > "{}\n".length ||
    Boolean(host.env.OPENCODE_AUTH_CONTENT) ||
    storedCredentials(host).length > 0
  );
}
