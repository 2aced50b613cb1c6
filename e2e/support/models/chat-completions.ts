// OpenAI's Chat Completions wire format, which OpenCode and Qwen Code both speak.
import { randomUUID } from "node:crypto";

import { DEFAULT_USAGE, type Exchange, type ModelRequest, type Reply } from "../model-server.ts";

export interface ToolCall {
  readonly name: string;
  readonly args: object;
}

/** What differs between the CLIs. */
export interface ChatClient {
  /** The status with which a spent plan is refused. Default 429. */
  readonly spentStatus?: number;
  callFor(reply: Extract<Reply, { type: "write" | "shell" | "mcp" }>): ToolCall;
  ask(request: Omit<ModelRequest, "at">, offered: { tools: string[] }): Promise<Reply>;
}

interface Message {
  readonly role: string;
  readonly content: string | null | readonly { text?: string }[];
}

interface Body {
  readonly model: string;
  readonly messages: readonly Message[];
  readonly tools?: readonly { function: { name: string } }[];
}

const ERRORS = {
  "usage-limit": {
    status: 429,
    code: "insufficient_quota",
    message: "You exceeded your current quota, please check your plan and billing details.",
  },
  "rate-429": {
    status: 429,
    code: "rate_limit_exceeded",
    message: "Rate limit reached for requests.",
  },
  overloaded: { status: 503, code: "server_error", message: "The server is overloaded." },
  auth: { status: 401, code: "invalid_api_key", message: "Incorrect API key provided." },
};

export async function handleChatCompletion(exchange: Exchange, client: ChatClient): Promise<void> {
  const { path, headers, raw, response } = exchange;
  if (path !== "/v1/chat/completions") return exchange.json(404, { error: { message: path } });
  const { model, messages, tools = [] } = JSON.parse(raw) as Body;
  const at = messages.findLastIndex(({ role }) => role === "user");
  const toolResults = messages.slice(at + 1).filter(({ role }) => role === "tool");
  const reply = await client.ask(
    { headers, raw, model, prompt: textOf(messages[at]), toolResults: toolResults.map(textOf) },
    { tools: tools.map((tool) => tool.function.name) },
  );

  if (reply.type === "hang") return;
  if (reply.type === "error") {
    const { status, code, message } = ERRORS[reply.error];
    const body = { error: { message, type: code, code } };
    if (reply.error !== "usage-limit") return exchange.json(status, body);
    return exchange.json(client.spentStatus ?? status, body, { "retry-after": 7200 });
  }

  const send = (choice: object, usage?: object): void => {
    const choices = [{ index: 0, ...choice }];
    const chunk = { id: "chatcmpl-mock", object: "chat.completion.chunk", model, choices, usage };
    response.write(`data: ${JSON.stringify(chunk)}\n\n`);
  };
  response.writeHead(200, { "content-type": "text/event-stream" });
  if (reply.type === "disconnect") {
    send({ delta: { content: reply.text } });
    setTimeout(() => response.destroy(), 100);
    return;
  }

  if (reply.type === "text" || reply.type === "json") {
    const text = reply.type === "text" ? reply.text : JSON.stringify(reply.value);
    const half = Math.ceil(text.length / 2);
    if ("thought" in reply) send({ delta: { reasoning_content: reply.thought } });
    for (const content of [text.slice(0, half), text.slice(half)]) send({ delta: { content } });
  } else {
    const { name, args } = reply.type === "tool" ? reply : client.callFor(reply);
    const call = { name, arguments: JSON.stringify(args) };
    const id = `call_${randomUUID().slice(0, 8)}`;
    send({ delta: { tool_calls: [{ index: 0, id, type: "function", function: call }] } });
  }

  const { input, output, cached = 0, reasoning = 0 } = reply.usage ?? DEFAULT_USAGE;
  const finish_reason = reply.type === "text" || reply.type === "json" ? "stop" : "tool_calls";
  const usage = {
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
    prompt_tokens_details: { cached_tokens: cached },
    completion_tokens_details: { reasoning_tokens: reasoning },
  };
  send({ delta: {}, finish_reason }, usage);
  response.end("data: [DONE]\n\n");
}

/** Kilo adds a part of its own to each of the user's messages. */
function textOf(message: Message | undefined): string {
  const content = message?.content ?? "";
  return typeof content === "string"
    ? content
    : (content.findLast(({ text }) => text && !text.includes("<environment_details>"))?.text ?? "");
}
