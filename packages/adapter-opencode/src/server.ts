import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";

import { type AgentProcess, parseJsonObject, splitLines } from "@stitchwork/core/adapter";

import { checkVersion } from "./version.ts";

export const USERNAME = "opencode";

/** A loaded directory takes about 60 MB, so only this many are kept once they are unused. */
const KEPT_DIRECTORIES = 4;

/** How one generation's server is spoken to. */
export interface Wire {
  /** What the path of every call begins with. */
  readonly base: string;
  /** The query parameter that names a directory. */
  readonly directoryKey: string;
  readonly paths: Readonly<Record<"version" | "events", string>>;
  /** What to load before a directory's first turn. */
  readonly warmUps: readonly string[];
  /** The route that unloads a directory. */
  readonly unload: string;
  /** An event, and the session whose listener is to hear it. */
  address(message: Record<string, unknown>): [session: string | undefined, event: unknown];
}

/** An error answer from the server. */
export class HttpError extends Error {
  override readonly name = "HttpError";
  readonly status: number;

  constructor(status: number, body: string) {
    const error = parseJsonObject(body);
    const data = (error?.data ?? error) as { message?: string } | undefined;
    super(`OpenCode: ${data?.message ?? (body.slice(0, 1000) || `status ${status}`)}`);
    this.status = status;
  }
}

/** Calls the API for one directory: `call("POST /session", body)`. */
export type Call = <Result = unknown>(route: string, body?: object) => Promise<Result>;

/** One `opencode serve` process. `fetch` would not do: its sockets keep a program alive. */
export class Server {
  /** Who hears the events of each session. A subagent's go to its parent's listener. */
  readonly listeners = new Map<string, (event: never) => void>();
  readonly #wire: Wire;
  readonly #url: string;
  readonly #auth: string;
  /** How many conversations each loaded directory has, from the least recently used. */
  readonly #users = new Map<string, number>();
  readonly #loaded = new Map<string, Promise<unknown>>();
  #unloading: Promise<unknown> = Promise.resolve();

  private constructor(wire: Wire, url: string, password: string) {
    this.#wire = wire;
    this.#url = url + wire.base;
    this.#auth = `${USERNAME}:${password}`;
  }

  static async connect(wire: Wire, process: AgentProcess, password: string): Promise<Server> {
    const url = await new Promise<string>((resolve) => {
      process.onLine((line) => {
        const found = /(?:listening on |^\{"url":")(http:[^\s"]+)/.exec(line)?.[1];
        if (found) resolve(found);
        else process.diagnose(`${line}\n`);
      });
    });
    const server = new Server(wire, url, password);
    const health = parseJsonObject(await text(await server.#send(`GET ${wire.paths.version}`)));
    if (typeof health?.version !== "string") throw new Error("OpenCode did not state its version.");
    checkVersion(health.version);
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
      const unload = this.#call(oldest, this.#wire.unload);
      this.#unloading = Promise.allSettled([this.#unloading, unload]);
    }
  }

  /** The answers are dropped unread: the list of providers holds their keys. */
  #load(directory: string): Promise<unknown> {
    const query = new URLSearchParams({ directory, "location[directory]": directory }).toString();
    const load = async (path: string): Promise<unknown> =>
      (await this.#send(`GET ${path}?${query}`)).on("error", () => {}).resume();
    return Promise.allSettled(this.#wire.warmUps.map(load));
  }

  #count(directory: string, change: number): void {
    const users = (this.#users.get(directory) ?? 0) + change;
    this.#users.delete(directory);
    this.#users.set(directory, users);
  }

  async #call<Result>(directory: string, route: string, body?: object): Promise<Result> {
    const query = `${this.#wire.directoryKey}=${encodeURIComponent(directory)}`;
    const response = await this.#send(`${route}?${query}`, body);
    return JSON.parse((await text(response)) || "null") as Result;
  }

  async #send(route: string, body?: object): Promise<IncomingMessage> {
    // Importing it would run its lazy getters, and so load the whole of fetch into every program.
    const { request } = process.getBuiltinModule("node:http");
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
    const stream = await this.#send(`GET ${this.#wire.paths.events}`);
    const { promise: connected, resolve } = Promise.withResolvers<void>();
    const read = splitLines((line) => {
      if (!line.startsWith("data:")) return;
      resolve();
      const [session, event] = this.#wire.address(
        parseJsonObject(line.slice("data:".length)) ?? {},
      );
      this.listeners.get(session ?? "")?.(event as never);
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
}
