// A made-up OpenAI account: the login that Codex stores, its plan windows, and its refusals.
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";

import type { Reply } from "../model-server.ts";

export const CODEX_API_KEY = "sk-mock";

/** `used` and `credits` are read for each request, so a test may change them. */
export interface CodexOptions {
  /** More fields for the usage report. */
  report?: object;
  /** Default `subscription`. */
  login?: "subscription" | "api-key" | "none";
  /** `websocket` is Codex's built-in provider. The default, `sse`, is a custom one. */
  transport?: "sse" | "websocket";
  /** The used fraction of the 5-hour window. Default 0.12. */
  used?: number;
  /** Whether bought credits pay for use past the plan. */
  credits?: boolean;
}

type Headers = Record<string, string>;

const HOUR = 3600;

function inSeconds(seconds: number): number {
  return Math.floor(Date.now() / 1000) + seconds;
}

export async function installCodex(
  home: string,
  url: string,
  { login = "subscription", transport = "sse" }: CodexOptions,
): Promise<Record<string, string>> {
  const customProvider = [
    'model_provider = "mock"',
    'model_providers.mock.name = "mock"',
    `model_providers.mock.base_url = "${url}/v1"`,
    "model_providers.mock.requires_openai_auth = true",
  ];
  const config = [
    `openai_base_url = "${url}/v1"`,
    `chatgpt_base_url = "${url}/backend-api"`,
    "check_for_update_on_startup = false",
    "analytics.enabled = false",
    "feedback.enabled = false",
    'otel.metrics_exporter = "none"',
    "features.plugins = false",
    "features.apps = false",
    ...(transport === "sse" ? customProvider : []),
  ];
  const folder = join(home, ".codex");
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, "config.toml"), `${config.join("\n")}\n`);
  if (login !== "none") {
    const apiKey = { auth_mode: "apikey", OPENAI_API_KEY: CODEX_API_KEY };
    const auth = login === "api-key" ? apiKey : subscriptionLogin();
    await writeFile(join(folder, "auth.json"), JSON.stringify(auth));
  }
  return { CODEX_REFRESH_TOKEN_URL_OVERRIDE: `${url}/oauth/token` };
}

function subscriptionLogin(): object {
  const claims = {
    email: "user@example.com",
    exp: inSeconds(24 * HOUR),
    "https://api.openai.com/auth": {
      chatgpt_plan_type: "plus",
      chatgpt_account_id: "acct-mock",
      chatgpt_user_id: "user-mock",
    },
  };
  const jwt = [{ alg: "none" }, claims, "mock"]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return {
    auth_mode: "chatgpt",
    tokens: { id_token: jwt, access_token: jwt, refresh_token: "mock", account_id: "acct-mock" },
    last_refresh: new Date().toISOString(),
  };
}

/** The plan's windows, as response headers, as a WebSocket event and as the usage report. */
export function planWindows({
  used = 0.12,
  credits: hasCredits = false,
  login,
  report: more,
}: CodexOptions): {
  headers: Headers;
  event: object;
  report: object;
} {
  const windows = {
    primary: { used_percent: used * 100, window_minutes: 300, reset_at: inSeconds(2 * HOUR) },
    secondary: { used_percent: 40, window_minutes: 10_080, reset_at: inSeconds(72 * HOUR) },
  };
  const credits = { has_credits: hasCredits, unlimited: false };
  const headers: Headers = {};
  for (const [group, fields] of Object.entries({ ...windows, credits })) {
    for (const [name, value] of Object.entries(fields)) {
      headers[`x-codex-${group}-${name.replaceAll("_", "-")}`] = String(value);
    }
  }
  const [primary_window, secondary_window] = Object.values(windows).map((window) => ({
    used_percent: Math.round(window.used_percent),
    limit_window_seconds: window.window_minutes * 60,
    reset_after_seconds: window.reset_at - inSeconds(0),
    reset_at: window.reset_at,
  }));
  return {
    headers: login === "api-key" ? {} : headers,
    event: { plan_type: "plus", rate_limits: windows, credits },
    report: {
      plan_type: "plus",
      account_id: "acct-mock",
      user_id: "user-mock",
      rate_limit: { allowed: used < 1, limit_reached: used >= 1, primary_window, secondary_window },
      credits,
      ...more,
    },
  };
}

export function refusalOf(
  kind: Extract<Reply, { type: "error" }>["error"],
  options: CodexOptions,
): { status: number; error: object; headers?: Headers } {
  switch (kind) {
    case "usage-limit": {
      const error = {
        type: "usage_limit_reached",
        message: "The usage limit has been reached",
        plan_type: "plus",
        resets_at: inSeconds(2 * HOUR),
      };
      const { headers } = planWindows({ ...options, used: 1, credits: false });
      return { status: 429, error, headers };
    }
    case "rate-429": {
      const message = "Rate limit reached. Please try again in 2s.";
      const error = { type: "requests", code: "rate_limit_exceeded", message };
      return { status: 429, error, headers: { "retry-after": "2" } };
    }
    case "overloaded": {
      const message = "The server is overloaded.";
      return {
        status: 503,
        error: { type: "server_error", code: "server_is_overloaded", message },
      };
    }
    case "auth": {
      const message = "Incorrect API key provided.";
      const error = { type: "invalid_request_error", code: "invalid_api_key", message };
      return { status: 401, error };
    }
  }
}
