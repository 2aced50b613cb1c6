import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";

import { type AgentProcess, parseJsonObject, splitLines } from "@stitchwork/core/adapter";

import type { SessionEvent } from "./api.ts";
import { VERSION } from "./version.ts";

export const USERNAME = "opencode";

/** A loaded directory takes about 60 MB, so only this many are kept once they are unused. */
const KEPT_DIRECTORIES = 4;

/**
 * What OpenCode would otherwise load inside a directory's first turn, where loading is slow to
 * abort, and where an abort can cut short a load that later turns depend on.
 */
const WARM_UPS = ["/config/providers", "/experimental/tool/ids", "/skill", "/api/reference"];

/** An error answer from the server. */
export class HttpError extends Error {
  override readonly name = "HttpError";
  readonly status: number;

  constructor(status: number, body: string) {
    const data = parseJsonObject(body)?.data as { message?: string } | undefined;
    super(`OpenCode: ${data?.message ?? (body.slice(0, 1000) || `status ${status}`)}`);
    this.status = status;
  }
}

/** Calls the API for one directory: `call("POST /session", body)`. */
export type Call = <Result = unknown>(route: string, body?: object) => Promise<Result>;

/** One `opencode serve` process. `fetch` would not do: its sockets keep a program alive. */
export class Server {
  /** Who hears the events of each session. A subagent's go to its parent's listener. */
  readonly listeners = new Map<string, (event: SessionEvent) => void>();
  readonly #url: string;
  readonly #auth: string;
  /** How many conversations each loaded directory has, from the least recently used. */
  readonly #users = new Map<string, number>();
  readonly #loaded = new Map<string, Promise<unknown>>();
  #unloading: Promise<unknown> = Promise.resolve();

  private constructor(url: string, password: string) {
    this.#url = url;
    this.#auth = `${USERNAME}:${password}`;
  }

  static async connect(process: AgentProcess, password: string): Promise<Server> {
    const url = await new Promise<string>((resolve) => {
      process.onLine((line) => {
        const found = /listening on (http:\S+)/.exec(line)?.[1];
        if (found) resolve(found);
        else process.diagnose(`${line}\n`);
      });
    });
    const server = new Server(url, password);
    const health = parseJsonObject(await text(await server.#send("GET /global/health")));
    if (typeof health?.version !== "string") throw new Error("OpenCode did not state its version.");
    VERSION.check(health.version);
    await server.#listen(process);
    return server;
  }

  /** Starts to use a directory. Each call needs its `leave`. */
  async enter(directory: string): Promise<Call> {
    this.#count(directory, 1);
    await this.#unloading;
    if (!this.#loaded.has(directory)) this.#loaded.set(directory, this.#load(directory));
    await this.#loaded.get(directory);
    return (route, body) => this.#call(directory, route, body);
  }

  leave(directory: string): void {
    this.#count(directory, -1);
    const unused = [...this.#users].filter(([, users]) => users === 0);
    for (const [oldest] of unused.slice(0, -KEPT_DIRECTORIES)) {
      this.#users.delete(oldest);
      this.#loaded.delete(oldest);
      const unload = this.#call(oldest, "POST /instance/dispose");
      this.#unloading = Promise.allSettled([this.#unloading, unload]);
    }
  }

  /** The answers are dropped unread: the list of providers holds their keys. */
  #load(directory: string): Promise<unknown> {
    const query = new URLSearchParams({ directory, "location[directory]": directory }).toString();
    const load = async (path: string): Promise<unknown> =>
      (await this.#send(`GET ${path}?${query}`)).on("error", () => {}).resume();
    return Promise.allSettled(WARM_UPS.map(load));
  }

  #count(directory: string, change: number): void {
    const users = (this.#users.get(directory) ?? 0) + change;
    this.#users.delete(directory);
    this.#users.set(directory, users);
  }

  async #call<Result>(directory: string, route: string, body?: object): Promise<Result> {
    const response = await this.#send(`${route}?directory=${encodeURIComponent(directory)}`, body);
    return JSON.parse((await text(response)) || "null") as Result;
  }

  async #send(route: string, body?: object): Promise<IncomingMessage> {
    const [method, path] = route.split(" ");
    const headers = body && { "content-type": "application/json" };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(this.#url + path, { method, headers, auth: this.#auth, agent: false }, resolve)
        .on("error", reject)
        .end(body && JSON.stringify(body));
    });
    const status = response.statusCode ?? 0;
    if (status >= 400) throw new HttpError(status, await text(response));
    return response;
  }

  /** Resolves at the first event, after which none is missed. */
  async #listen(process: AgentProcess): Promise<void> {
    const stream = await this.#send("GET /global/event");
    const { promise: connected, resolve } = Promise.withResolvers<void>();
    const read = splitLines((line) => {
      if (!line.startsWith("data:")) return;
      resolve();
      this.#route(parseJsonObject(line.slice("data:".length))?.payload as SessionEvent | undefined);
    });
    stream.setEncoding("utf8").on("data", (chunk: string) => {
      try {
        read(chunk);
      } catch (error) {
        stream.destroy(error as Error);
      }
    });
    stream.on("error", (error) => process.diagnose(`Its event stream ended: ${error.message}\n`));
    // Without events the server is of no use, and its end fails the turns that wait for them.
    stream.on("close", () => void process.stop());
    stream.socket.unref();
    await connected;
  }

  #route(event: SessionEvent | undefined): void {
    if (!event?.properties) return;
    const parent = event.type === "session.created" ? event.properties.info.parentID : undefined;
    this.listeners.get(parent ?? event.properties.sessionID ?? "")?.(event);
  }
}
