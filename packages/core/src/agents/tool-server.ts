// Every agent takes MCP servers, so the caller's tools reach them as one, on loopback.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

import { TOOL_SERVER, type ToolDefinition, type ToolConnection } from "./tool-connection.ts";

/** The revisions that have the same handshake and the same calls, newest first. */
const PROTOCOLS = ["2025-11-25", "2025-06-18", "2025-03-26"];
/** Clients give up on a call that is silent for a minute. */
const HEARTBEAT_MS = 15_000;
const METHOD_NOT_FOUND = { code: -32_601, message: "Method not found" };
const NO_TURN = { isError: true, content: [{ type: "text", text: "No turn is running." }] };

interface Message {
  readonly id?: string | number;
  readonly method?: string;
  readonly params?: {
    readonly protocolVersion?: string;
    readonly name?: string;
    readonly arguments?: unknown;
    readonly requestId?: string | number;
    readonly _meta?: { readonly progressToken?: string | number };
  };
}

interface Client {
  readonly connection: ToolConnection;
  readonly tools: readonly ToolDefinition[];
  /** The calls that are under way, by their request's id. */
  readonly calls: Map<Message["id"], AbortController>;
}

/** Serves each conversation its own tools, under a token that only it has. */
export class ToolServer {
  readonly #server: Server;
  /** By the value of their Authorization header. */
  readonly #clients = new Map<string, Client>();

  static async start(): Promise<ToolServer> {
    const started = new ToolServer();
    await once(started.#server.listen(0, "127.0.0.1"), "listening");
    return started;
  }

  private constructor() {
    // An idle connection that this end closes could be lost just as an agent uses it again.
    this.#server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
      this.#serve(request, response).catch(() => response.destroy());
    });
    // A turn keeps the program alive, and an idle agent must not.
    this.#server.on("connection", (socket) => socket.unref()).unref();
  }

  connect(tools: readonly ToolDefinition[]): ToolConnection {
    const { port } = this.#server.address() as AddressInfo;
    const authorization = `Bearer ${randomBytes(24).toString("hex")}`;
    const connection: ToolConnection = {
      mcpServer: {
        type: "http",
        name: TOOL_SERVER,
        url: `http://127.0.0.1:${port}/mcp`,
        headers: { Authorization: authorization },
      },
      wasListed: false,
      revoke: () => void this.#clients.delete(authorization),
    };
    this.#clients.set(authorization, { connection, tools, calls: new Map() });
    return connection;
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const client = this.#clients.get(request.headers.authorization ?? "");
    // Not 401, which would send the agent looking for a login.
    if (!client) return void response.writeHead(404).end();
    if (request.method !== "POST") return void response.writeHead(405, { allow: "POST" }).end();
    const message = (await json(request).catch(() => undefined)) as Message | undefined;
    if (typeof message?.method !== "string") return void response.writeHead(400).end();

    const { id, method, params } = message;
    if (method === "notifications/cancelled") client.calls.get(params?.requestId)?.abort();
    if (id === undefined) return void response.writeHead(202).end();
    if (method === "tools/call") return serveCall(client, message, response);
    const result = resultOf(client, message);
    answer(response, result ? { id, result } : { id, error: METHOD_NOT_FOUND });
  }
}

function resultOf({ connection, tools }: Client, { method, params }: Message): object | undefined {
  switch (method) {
    case "initialize":
      return {
        protocolVersion: PROTOCOLS.find((each) => each === params?.protocolVersion) ?? PROTOCOLS[0],
        capabilities: { tools: {} },
        serverInfo: { name: TOOL_SERVER, version: "1" },
      };
    case "tools/list":
      connection.wasListed = true;
      return { tools };
    case "ping":
      return {};
    default:
      return undefined;
  }
}

/** The answer of a slow tool, or of one that waits for a person, becomes a stream with signs of life. */
async function serveCall(
  { connection, calls }: Client,
  { id, params = {} }: Message,
  response: ServerResponse,
): Promise<void> {
  const { name = "", arguments: input, _meta: { progressToken } = {} } = params;
  const givenUp = new AbortController();
  const giveUp = (): void => givenUp.abort();
  calls.set(id, givenUp);
  response.on("close", giveUp);

  let progress = 0;
  const heartbeat = setInterval(() => {
    if (progress === 0) response.writeHead(200, { "content-type": "text/event-stream" });
    const beat = { progressToken, progress: ++progress };
    const notice = frame({ method: "notifications/progress", params: beat });
    response.write(progressToken === undefined ? ":\n\n" : `data: ${notice}\n\n`);
  }, HEARTBEAT_MS).unref();
  try {
    const result = (await connection.onCall?.(name, input ?? {}, givenUp.signal)) ?? NO_TURN;
    answer(response.off("close", giveUp), { id, result });
  } finally {
    clearInterval(heartbeat);
    calls.delete(id);
  }
}

function answer(response: ServerResponse, message: object): void {
  if (response.headersSent) response.end(`data: ${frame(message)}\n\n`);
  else response.setHeader("content-type", "application/json").end(frame(message));
}

function frame(message: object): string {
  return JSON.stringify({ jsonrpc: "2.0", ...message });
}
