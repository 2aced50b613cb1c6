import {
  type AgentEvent,
  type AgentProcess,
  describeExit,
  type EventOf,
  type Host,
  RpcError,
  RpcPeer,
  splitLines,
} from "@stitchwork/core/adapter";

import { accountFiles, binaryName, VERSION } from "./cli.ts";
import { parseRetryLog, RETRY_LOG_FILTER } from "./failures.ts";
import { CommandHook } from "./hook.ts";
import type { Hook, Notification, Requirements, ServerRequest } from "./protocol.ts";

const SETTINGS = [
  "thread_unload_delay_secs=0",
  // Otherwise steering abandons the response in flight, and its tokens are never reported.
  "features.instant_interrupt=false",
  // These install things and write them into the user's config.
  "features.skill_mcp_dependency_install=false",
  "features.tool_suggest=false",
];

const UNWANTED_NOTIFICATIONS = [
  "hook/started",
  "item/commandExecution/outputDelta",
  "serverRequest/resolved",
  "thread/settings/updated",
  "thread/started",
  "thread/status/changed",
  "turn/diff/updated",
];

/** Takes the messages about a thread and its subagents. */
export interface ThreadListener {
  onNotification(notification: Notification): void;
  onRequest(request: ServerRequest): Promise<unknown>;
  onLoggedRetry(retry: EventOf<AgentEvent, "retry">): void;
  onExit(error: Error): void;
}

/** One `codex app-server` process, which serves many threads at once. */
export class AppServer {
  readonly listeners = new Map<string, ThreadListener>();
  /** The id of the running turn of each thread that has one. */
  readonly runningTurns = new Map<string, string>();
  /** A resumed thread's usage so far can come in one piece with the reply, before anyone listens. */
  readonly #unheardUsage = new Map<string, Notification>();
  readonly #peer: RpcPeer;
  readonly #home: string;
  #hooks: Promise<Hook[]> | undefined;
  #requirements: Promise<Requirements> | undefined;

  /** Joins the warm process, starting it if need be. */
  static join(host: Host): Promise<AppServer> {
    const overrides = [...SETTINGS, new CommandHook(host).setting].flatMap((setting) => [
      "-c",
      setting,
    ]);
    return host.share({
      command: host.requireBinary(binaryName(host)),
      args: ["app-server", ...overrides, ...(host.settings.extraArgs ?? [])],
      env: { RUST_LOG: `${host.env.RUST_LOG || "error"},${RETRY_LOG_FILTER}` },
      watch: accountFiles(host),
      connect: (process) => new AppServer(process, host.home).#initialize(),
    });
  }

  private constructor(process: AgentProcess, home: string) {
    this.#home = home;
    this.#peer = new RpcPeer(process, {
      onNotification: (method, params) => this.#notify({ method, params } as Notification),
      onRequest: (method, params) => {
        const request = { method, params } as ServerRequest;
        const listener = this.listeners.get(request.params.threadId);
        if (!listener) throw RpcError.methodNotFound(method);
        return listener.onRequest(request);
      },
    });
    process.on(
      "diagnostic",
      splitLines((line) => this.#readLog(line)),
    );
    process.on("exit", (exit) => {
      for (const listener of this.listeners.values()) {
        listener.onExit(new Error(describeExit(exit)));
      }
    });
  }

  listen(threadId: string, listener: ThreadListener): void {
    this.listeners.set(threadId, listener);
    const unheard = this.#unheardUsage.get(threadId);
    this.#unheardUsage.delete(threadId);
    if (unheard) listener.onNotification(unheard);
  }

  request<Result = unknown>(method: string, params: object): Promise<Result> {
    return this.#peer.request(method, params);
  }

  /** The hooks that are no project's. */
  hooks(): Promise<Hook[]> {
    return (this.#hooks ??= this.request<{ data: { hooks: Hook[] }[] }>("hooks/list", {
      cwds: [this.#home],
    }).then(({ data }) => data[0]?.hooks ?? []));
  }

  /** What an administrator allows. */
  requirements(): Promise<Requirements> {
    return (this.#requirements ??= this.request<{ requirements: Requirements | null }>(
      "configRequirements/read",
      {},
    ).then(({ requirements }) => requirements ?? {}));
  }

  async #initialize(): Promise<this> {
    const { userAgent } = await this.request<{ userAgent: string }>("initialize", {
      clientInfo: { name: "stitchwork", title: "Stitchwork", version: "1" },
      capabilities: {
        experimentalApi: true,
        requestAttestation: false,
        optOutNotificationMethods: UNWANTED_NOTIFICATIONS,
      },
    });
    VERSION.check(userAgent);
    this.#peer.notify("initialized");
    return this;
  }

  #notify(notification: Notification): void {
    const { method, params } = notification;
    if (method === "account/rateLimits/updated") {
      for (const listener of new Set(this.listeners.values())) {
        listener.onNotification(notification);
      }
      return;
    }
    if (method === "turn/started") this.runningTurns.set(params.threadId, params.turn.id);
    if (method === "turn/completed") this.runningTurns.delete(params.threadId);
    if (method === "thread/closed") this.#unheardUsage.delete(params.threadId);
    const listener = this.listeners.get(params?.threadId);
    if (listener) listener.onNotification(notification);
    else if (method === "thread/tokenUsage/updated") {
      this.#unheardUsage.set(params.threadId, notification);
    }
  }

  #readLog(line: string): void {
    const logged = parseRetryLog(line);
    if (!logged) return;
    for (const [threadId, turnId] of this.runningTurns) {
      if (turnId === logged.turnId) this.listeners.get(threadId)?.onLoggedRetry(logged.retry);
    }
  }
}
