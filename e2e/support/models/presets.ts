// OpenAI-compatible providers for Copilot, Kilo and Pi.
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

import type { Dialect } from "../model-server.ts";
import { handleChatCompletion } from "./chat-completions.ts";
import { opencodeDialect } from "./opencode.ts";

const MODEL = "mock-model";

export function copilotDialect(): Dialect {
  return {
    agent: "copilot",
    model: MODEL,
    install: async (_home, url) => ({
      COPILOT_PROVIDER_BASE_URL: `${url}/v1`,
      COPILOT_PROVIDER_API_KEY: "mock-key",
      COPILOT_MODEL: MODEL,
      COPILOT_OFFLINE: "true",
    }),
    handle: (exchange, ask) =>
      handleChatCompletion(exchange, {
        ask,
        callFor(reply) {
          if (reply.type === "mcp") {
            return { name: `${reply.server}-${reply.tool}`, args: reply.args };
          }
          return reply.type === "write"
            ? { name: "create", args: { path: reply.path, file_text: reply.content } }
            : { name: "bash", args: { command: reply.command, description: "Run it" } };
        },
      }),
  };
}

/** Kilo is a fork of OpenCode. */
export function kiloDialect(): Dialect {
  return {
    ...opencodeDialect(),
    agent: "kilocode",
    // It sits out a 429 without a word.
    handle: (exchange, ask) => opencodeDialect({ spentStatus: 403 }).handle(exchange, ask),
    async install(home, url) {
      const models = { [MODEL]: { limit: { context: 200_000, output: 8000 } } };
      const mock = {
        npm: "@ai-sdk/openai-compatible",
        options: { baseURL: `${url}/v1`, apiKey: "mock-key" },
        models,
      };
      await put(join(home, ".config/kilo/kilo.json"), {
        model: `mock/${MODEL}`,
        enabled_providers: ["mock"],
        autoupdate: false,
        provider: { mock },
      });
      return {
        KILO_DISABLE_AUTOUPDATE: "1",
        KILO_DISABLE_MODELS_FETCH: "1",
        KILO_DISABLE_LSP_DOWNLOAD: "1",
        KILO_DISABLE_DEFAULT_PLUGINS: "1",
        KILO_TELEMETRY_LEVEL: "off",
        npm_config_offline: "true",
        npm_config_registry: `${url}/npm/`,
      };
    },
  };
}

export function piDialect(): Dialect {
  return {
    agent: "pi",
    model: MODEL,
    async install(home, url) {
      const mock = {
        baseUrl: `${url}/v1`,
        api: "openai-completions",
        apiKey: "mock-key",
        models: [{ id: MODEL }],
      };
      await put(join(home, ".pi/agent/models.json"), { providers: { mock } });
      await put(join(home, ".pi/agent/settings.json"), {
        defaultProvider: "mock",
        defaultModel: MODEL,
      });
      return { PI_OFFLINE: "1", npm_config_offline: "true", npm_config_registry: `${url}/npm/` };
    },
    handle: (exchange, ask) =>
      handleChatCompletion(exchange, {
        ask,
        callFor(reply) {
          if (reply.type === "mcp") throw new Error("Pi takes no MCP servers.");
          return reply.type === "write"
            ? { name: "write", args: { path: reply.path, content: reply.content } }
            : { name: "bash", args: { command: reply.command } };
        },
      }),
  };
}

async function put(file: string, content: object): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, JSON.stringify(content));
}
