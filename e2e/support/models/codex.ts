// The OpenAI Responses API, as far as Codex uses it: over server-sent events or a WebSocket.
import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";

import { type WebSocket, WebSocketServer } from "ws";

import { type Ask, DEFAULT_USAGE, type Dialect, type Reply } from "../model-server.ts";
import { type CodexOptions, installCodex, planWindows, refusalOf } from "./codex-account.ts";
import { inPieces } from "./pieces.ts";

export { CODEX_API_KEY, type CodexOptions } from "./codex-account.ts";

interface Tool {
  type: string;
  name?: string;
  tools?: Tool[];
}

interface Item {
  type?: string;
  role?: string;
  content?: { type: string; text?: string }[];
  output?: string | { text?: string }[];
  tools?: Tool[];
  [field: string]: unknown;
}

interface Body {
  model: string;
  input: Item[];
  tools?: Tool[];
  /** False when Codex only warms the connection up. */
  generate?: boolean;
  previous_response_id?: string;
}

type Send = (type: string, fields: object) => void;
type Answer = Exclude<Reply, { type: "error" }>;

/** Text that the CLI itself sends as the user's. */
const INJECTED = /^(<(environment_context|turn_aborted|\/?image|subagent_)|# AGENTS\.md)/;

export function codexDialect(options: CodexOptions = {}): Dialect {
  const sockets = new WebSocketServer({ noServer: true });
  return {
    agent: "codex",
    model: process.env.E2E_CLIS === "oldest" ? "gpt-6-astra" : "gpt-6.3-astra",
    install: (home, url) => installCodex(home, url, options),
    async handle(exchange, ask) {
      const { path, headers, response } = exchange;
      // An empty list leaves Codex with its bundled catalog.
      if (path.endsWith("/models")) return exchange.json(200, { models: [] });
      if (path.endsWith("/wham/usage")) return exchange.json(200, planWindows(options).report);
      if (path === "/oauth/token") {
        return exchange.json(401, { error: { code: "refresh_token_expired" } });
      }
      if (!path.endsWith("/responses")) return exchange.json(404, { error: "not mocked" });

      const body = JSON.parse(exchange.raw) as Body;
      const reply = await askAbout(body, headers, ask);
      if (reply.type === "error") {
        const { status, error, headers: extra } = refusalOf(reply.error, options);
        return exchange.json(status, { error }, extra);
      }
      const { headers: quota } = planWindows(options);
      response.writeHead(200, { "content-type": "text/event-stream", ...quota });
      stream(newId("resp"), body, reply, (type, fields) => {
        response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
      });
      if (reply.type === "disconnect") setTimeout(() => response.destroy(), 100);
      else if (reply.type !== "hang") response.end();
    },
    upgrade(request, socket, head, ask) {
      sockets.handleUpgrade(request, socket, head, (client) => {
        serveSocket(client, request.headers, ask, options);
      });
    },
  };
}

function serveSocket(
  client: WebSocket,
  headers: IncomingMessage["headers"],
  ask: Ask,
  options: CodexOptions,
): void {
  const send: Send = (type, fields) => client.send(JSON.stringify({ type, ...fields }));
  // On a socket, Codex sends only what is new since the last response.
  let history: Item[] = [];

  async function respond(body: Body): Promise<void> {
    const id = newId("resp");
    history = body.previous_response_id ? [...history, ...body.input] : body.input;
    if (body.generate === false) {
      send("response.created", { response: { id } });
      return send("response.completed", { response: { id } });
    }
    const whole = { ...body, input: history };
    const reply = await askAbout(whole, headers, ask);
    if (reply.type === "error") return send("error", refusalOf(reply.error, options));
    if (options.login !== "api-key") send("codex.rate_limits", planWindows(options).event);
    history = [...history, ...stream(id, whole, reply, send)];
    if (reply.type === "disconnect") setTimeout(() => client.terminate(), 100);
  }

  client.on("error", () => {});
  client.on("message", (data: Buffer) => {
    respond(JSON.parse(data.toString()) as Body).catch(() => client.terminate());
  });
}

function askAbout(body: Body, headers: IncomingMessage["headers"], ask: Ask): Promise<Reply> {
  let prompt = "";
  let toolResults: string[] = [];
  for (const { type, role, content, output } of body.input) {
    if (type?.endsWith("_call_output")) {
      const text = typeof output === "string" ? output : output?.map((part) => part.text).join("");
      toolResults.push(text ?? "");
    }
    const said = content?.findLast(({ text }) => text !== undefined && !INJECTED.test(text));
    if (role === "user" && said) {
      prompt = said.text ?? "";
      toolResults = [];
    }
  }
  return ask({ headers, raw: JSON.stringify(body), model: body.model, prompt, toolResults });
}

function newId(prefix: string): string {
  return `${prefix}_${randomUUID().replaceAll("-", "")}`;
}

/** Sends the events of one response, and returns its items. */
function stream(id: string, body: Body, reply: Answer, send: Send): Item[] {
  send("response.created", { response: { id } });
  if (reply.type === "hang") return [];

  const items = itemsOf(reply, body);
  for (const [index, item] of items.entries()) {
    const place = { item_id: item.id, output_index: index };
    if (item.type === "reasoning" && reply.type === "text") {
      send("response.output_item.added", { ...place, item: { ...item, summary: [] } });
      const delta = { ...place, summary_index: 0, delta: reply.thought };
      send("response.reasoning_summary_text.delta", delta);
    } else if (item.type === "message") {
      send("response.output_item.added", { ...place, item: { ...item, content: [] } });
      for (const delta of inPieces(item.content?.[0]?.text ?? "")) {
        send("response.output_text.delta", { ...place, content_index: 0, delta });
      }
    }
    if (reply.type === "disconnect") return [];
    send("response.output_item.done", { ...place, item });
  }
  const { input, output, cached = 0, reasoning = 0 } = reply.usage ?? DEFAULT_USAGE;
  const usage = {
    input_tokens: input,
    input_tokens_details: { cached_tokens: cached },
    output_tokens: output,
    output_tokens_details: { reasoning_tokens: reasoning },
    total_tokens: input + output,
  };
  send("response.completed", { response: { id, usage } });
  return items;
}

function itemsOf(reply: Exclude<Answer, { type: "hang" }>, body: Body): Item[] {
  const say = (text: string): Item => ({
    type: "message",
    id: newId("msg"),
    role: "assistant",
    content: [{ type: "output_text", text }],
  });
  switch (reply.type) {
    case "disconnect":
      return [say(reply.text)];
    case "text": {
      if (!reply.thought) return [say(reply.text)];
      const summary = [{ type: "summary_text", text: reply.thought }];
      return [{ type: "reasoning", id: newId("rs"), summary }, say(reply.text)];
    }
    case "json":
      return [say(JSON.stringify(reply.value))];
    case "write": {
      const lines = reply.content.replace(/\n$/, "").replaceAll(/^/gm, "+");
      const patch = `*** Begin Patch\n*** Add File: ${reply.path}\n${lines}\n*** End Patch\n`;
      return [call(body, "apply_patch", patch)];
    }
    case "shell":
      return [call(body, "exec_command", { cmd: reply.command, yield_time_ms: 30_000 })];
    case "mcp":
      return [call(body, `mcp__${reply.server}__${reply.tool}`.replaceAll("-", "_"), reply.args)];
    case "tool":
      return [call(body, reply.name, reply.args)];
  }
}

/** Calls a tool directly if the request offers it, and otherwise from a script given to `exec`. */
function call(body: Body, name: string, args: object | string): Item {
  const offered = [body, ...body.input].flatMap(({ tools = [] }) => tools);
  const holder = offered.find(({ tools }) => tools?.some((tool) => tool.name === name));
  const common = { call_id: newId("call"), name, namespace: holder?.name };
  if (holder ?? offered.some((tool) => tool.name === name)) {
    return typeof args === "string"
      ? { ...common, type: "custom_tool_call", input: args }
      : { ...common, type: "function_call", arguments: JSON.stringify(args) };
  }
  const script = `text(await tools.${name}(${JSON.stringify(args)}));`;
  const input = `// @exec: {"yield_time_ms": 120000}\n${script}`;
  return { ...common, type: "custom_tool_call", name: "exec", input };
}
