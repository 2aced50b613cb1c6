// An OpenAI-compatible provider for OpenCode.
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";

import type { Dialect, Reply } from "../model-server.ts";
import { CLI_SET } from "../sandbox.ts";
import { handleChatCompletion, type ToolCall } from "./chat-completions.ts";

export const IS_OPENCODE_2: boolean = CLI_SET === "opencode2";

/** The arguments for one prompt to the bare CLI. OpenCode 2 would leave a background service. */
export const OPENCODE_RUN: string[] = IS_OPENCODE_2 ? ["run", "--standalone"] : ["run"];

/** What its tools call the path of a file. */
export const OPENCODE_PATH: string = IS_OPENCODE_2 ? "path" : "filePath";

export interface OpencodeDialectOptions {
  /** Top-level keys for the user's `opencode.json`. */
  readonly config?: Record<string, unknown>;
  /** The status with which a spent plan is refused. */
  readonly spentStatus?: number;
}

const MODEL = {
  limit: { context: 200_000, output: 8000 },
  modalities: { input: ["text", "image"], output: ["text"] },
};

export function opencodeDialect(options: OpencodeDialectOptions = {}): Dialect {
  return {
    agent: "opencode",
    model: "mock/mock-model",

    async install(home, url) {
      const config = {
        $schema: "https://opencode.ai/config.json",
        model: "mock/mock-model",
        enabled_providers: ["mock"],
        autoupdate: false,
        share: "disabled",
        ...(IS_OPENCODE_2 && { experimental: { todo: true } }),
        provider: {
          mock: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: `${url}/v1`, apiKey: "mock-key" },
            models: { "mock-model": MODEL, "mock-other": MODEL },
          },
        },
        ...options.config,
      };
      const folder = join(home, ".config", "opencode");
      await mkdir(folder, { recursive: true });
      await writeFile(join(folder, "opencode.json"), JSON.stringify(config, null, 2));
      return {
        OPENCODE_DISABLE_AUTOUPDATE: "1",
        OPENCODE_DISABLE_MODELS_FETCH: "1",
        OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
        OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
        // OpenCode installs its plugin package at start-up; this keeps that off the network.
        npm_config_offline: "true",
        npm_config_registry: `${url}/npm/`,
      };
    },

    handle: (exchange, ask) =>
      handleChatCompletion(exchange, {
        callFor,
        spentStatus: options.spentStatus,
        async ask(request, { tools }) {
          const isTitleCall = tools.length === 0 && request.raw.includes("title generator");
          if (isTitleCall) return { type: "text", text: "Mock title" };
          const reply = await ask(request);
          if (reply.type !== "json" || !tools.includes("StructuredOutput")) return reply;
          const args = reply.value as object;
          return { type: "tool", name: "StructuredOutput", args, usage: reply.usage };
        },
      }),
  };
}

function callFor(reply: Extract<Reply, { type: "write" | "shell" | "mcp" }>): ToolCall {
  switch (reply.type) {
    case "write":
      return { name: "write", args: { [OPENCODE_PATH]: reply.path, content: reply.content } };
    case "shell":
      if (IS_OPENCODE_2) return { name: "shell", args: { command: reply.command } };
      return { name: "bash", args: { command: reply.command, description: "Run it" } };
    case "mcp":
      return { name: `${reply.server}_${reply.tool}`, args: reply.args };
  }
}
