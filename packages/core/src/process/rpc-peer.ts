import { messageOf } from "../base/errors.ts";
import { type AgentProcess, describeExit } from "./agent-process.ts";

/** A JSON-RPC error, received or to be sent. */
export class RpcError extends Error {
  override readonly name = "RpcError";
  readonly code: number;
  readonly data: unknown;

  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.code = code;
    this.data = data;
  }

  static methodNotFound(method: string): RpcError {
    return new RpcError(-32601, `Method not found: ${method}`);
  }
}

/** What to do with the messages that the other side starts. */
export interface RpcHandlers {
  /** Returns the result, or throws to answer with an error. */
  onRequest(method: string, params: unknown): unknown;
  onNotification(method: string, params: unknown): void;
}

interface RpcMessage {
  readonly id?: number | string | null;
  readonly method?: string;
  readonly params?: unknown;
  readonly result?: unknown;
  readonly error?: { code: number; message: string; data?: unknown };
}

/** JSON-RPC in both directions over a process's stdio, one message a line. */
export class RpcPeer {
  readonly #process: AgentProcess;
  readonly #handlers: RpcHandlers;
  readonly #pending = new Map<RpcMessage["id"], PromiseWithResolvers<unknown>>();
  #lastId = 0;
  #gone: Error | undefined;

  constructor(process: AgentProcess, handlers: RpcHandlers) {
    this.#process = process;
    this.#handlers = handlers;
    process.onMessage((message) => this.#receive(message));
    process.on("exit", (exit) => {
      this.#gone = new Error(describeExit(exit));
      for (const request of this.#pending.values()) request.reject(this.#gone);
      this.#pending.clear();
    });
  }

  /** Rejects with an {@link RpcError}, or with a plain error if the process ends first. */
  request<Result = unknown>(method: string, params?: unknown): Promise<Result> {
    if (this.#gone) return Promise.reject(this.#gone);
    const id = ++this.#lastId;
    const request = Promise.withResolvers<unknown>();
    this.#pending.set(id, request);
    this.#send({ id, method, params });
    return request.promise as Promise<Result>;
  }

  notify(method: string, params?: unknown): void {
    this.#send({ method, params });
  }

  #send(message: RpcMessage): void {
    this.#process.send({ jsonrpc: "2.0", ...message });
  }

  #receive(message: RpcMessage): void {
    const { id, method, params, error } = message;
    // Each side numbers its own requests, so only the method tells a request from a reply.
    if (typeof method === "string") {
      if (id === undefined) this.#handlers.onNotification(method, params);
      else void this.#answer(id, method, params);
      return;
    }
    const request = this.#pending.get(id);
    this.#pending.delete(id);
    if (!request) this.#process.diagnose(`${JSON.stringify(message)}\n`);
    else if (error) request.reject(new RpcError(error.code, error.message, error.data));
    else request.resolve(message.result);
  }

  async #answer(id: RpcMessage["id"], method: string, params: unknown): Promise<void> {
    try {
      this.#send({ id, result: (await this.#handlers.onRequest(method, params)) ?? null });
    } catch (error) {
      const code = error instanceof RpcError ? error.code : -32603;
      this.#send({ id, error: { code, message: messageOf(error) } });
    }
  }
}
