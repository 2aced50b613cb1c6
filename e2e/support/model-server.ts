// A model server on loopback that a real agent CLI runs against, with no account.
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Duplex } from "node:stream";
import { buffer } from "node:stream/consumers";
import { zstdDecompressSync } from "node:zlib";

/** Token counts as Stitchwork reports them: input includes cached, output includes reasoning. */
export interface ModelUsage {
  readonly input: number;
  readonly output: number;
  readonly cached?: number;
  readonly reasoning?: number;
}

export const DEFAULT_USAGE: ModelUsage = { input: 100, output: 20 };

/** What the model does, in terms that every vendor's dialect can say. */
export type Reply = { readonly usage?: ModelUsage } & (
  | { readonly type: "text"; readonly text: string; readonly thought?: string }
  /** A structured answer, through the vendor's native means when the request offers them. */
  | { readonly type: "json"; readonly value: unknown }
  | { readonly type: "write"; readonly path: string; readonly content: string }
  | { readonly type: "shell"; readonly command: string }
  | { readonly type: "mcp"; readonly server: string; readonly tool: string; readonly args: object }
  /** Any other tool, by the vendor's name for it. */
  | { readonly type: "tool"; readonly name: string; readonly args: object }
  | { readonly type: "error"; readonly error: "usage-limit" | "rate-429" | "overloaded" | "auth" }
  /** Streams this text, then cuts the connection. */
  | { readonly type: "disconnect"; readonly text: string }
  | { readonly type: "hang" }
);

/** One request for the main model. Side calls, such as token counts, are not listed. */
export interface ModelRequest {
  readonly at: number;
  readonly headers: IncomingMessage["headers"];
  /** The whole body, for asking what the model could see. */
  readonly raw: string;
  readonly model: string;
  /** The newest text from the user. */
  readonly prompt: string;
  /** The results of the tools called since then, oldest first. */
  readonly toolResults: readonly string[];
}

export type Script = (request: ModelRequest) => Reply | Promise<Reply>;

/** One HTTP request, as a dialect sees it. */
export interface Exchange {
  readonly path: string;
  readonly headers: IncomingMessage["headers"];
  readonly raw: string;
  readonly response: ServerResponse;
  json(status: number, value: unknown, headers?: Record<string, string | number>): void;
}

/** Records a request for the main model and gets the scripted reply. */
export type Ask = (request: Omit<ModelRequest, "at">) => Promise<Reply>;

/** One vendor's wire format. */
export interface Dialect {
  readonly agent: string;
  /** A model to pin, so that the CLI makes no routing call. */
  readonly model: string;
  /** Writes the CLI's config under `home`, and returns the variables that point it at `url`. */
  install(home: string, url: string): Promise<Record<string, string>>;
  handle(exchange: Exchange, ask: Ask): Promise<void>;
  upgrade?(request: IncomingMessage, socket: Duplex, head: Buffer, ask: Ask): void;
}

export interface ModelServer {
  readonly agent: string;
  readonly model: string;
  readonly url: string;
  readonly env: Record<string, string>;
  readonly requests: ModelRequest[];
  /** Sets the replies. A list gives one for each step of a turn, and then the model echoes. */
  script(script: Script | Reply | readonly Reply[]): void;
  /** Sees each exchange first, and returns true once it has answered. */
  intercept: ((exchange: Exchange) => boolean | void) | undefined;
  /** Edits each piece of a reply, for what the dialect cannot say. */
  rewrite: ((piece: string) => string) | undefined;
  /** Forgets the requests and goes back to echoing. */
  reset(): void;
  close(): Promise<void>;
}

export async function startModelServer(dialect: Dialect, home: string): Promise<ModelServer> {
  const requests: ModelRequest[] = [];
  const echo: Script = ({ prompt }) => ({ type: "text", text: `${dialect.agent} says: ${prompt}` });
  let current = echo;

  const ask: Ask = async (fields) => {
    const request = { at: Date.now(), ...fields };
    requests.push(request);
    return current(request);
  };

  async function handle(exchange: Exchange): Promise<void> {
    const { intercept, rewrite } = model;
    if (intercept?.(exchange)) return;
    const { response } = exchange;
    if (rewrite) {
      const [write, end] = [response.write.bind(response), response.end.bind(response)];
      Object.assign(response, {
        write: (piece: string) => write(rewrite(piece)),
        end: (piece = "") => end(rewrite(piece)),
      });
    }
    await dialect.handle(exchange, ask);
  }

  const server = createServer((request, response) => {
    readExchange(request, response)
      .then((exchange) => handle(exchange))
      .catch((error: Error) => response.destroy(error));
  });
  const upgraded = new Set<Duplex>();
  if (dialect.upgrade) {
    server.on("upgrade", (request, socket, head) => {
      upgraded.add(socket);
      dialect.upgrade?.(request, socket, head, ask);
    });
  }
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  const model: ModelServer = {
    agent: dialect.agent,
    model: dialect.model,
    url,
    intercept: undefined,
    rewrite: undefined,
    env: await dialect.install(home, url),
    requests,
    script(script) {
      if (typeof script === "function") current = script;
      else if ("type" in script) current = () => script;
      else current = (request) => script[request.toolResults.length] ?? echo(request);
    },
    reset() {
      requests.length = 0;
      model.intercept = model.rewrite = undefined;
      current = echo;
    },
    close() {
      for (const socket of upgraded) socket.destroy();
      server.closeAllConnections();
      return new Promise((resolve) => server.close(() => resolve()));
    },
  };
  return model;
}

async function readExchange(request: IncomingMessage, response: ServerResponse): Promise<Exchange> {
  const bytes = await buffer(request);
  const { headers, url = "/" } = request;
  return {
    path: new URL(url, "http://localhost").pathname,
    headers,
    raw: (headers["content-encoding"] === "zstd" ? zstdDecompressSync(bytes) : bytes).toString(),
    response,
    json(status, value, extra) {
      response.writeHead(status, { "content-type": "application/json", ...extra });
      response.end(JSON.stringify(value));
    },
  };
}
