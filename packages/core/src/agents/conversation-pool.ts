import type { Adapter, ConversationOptions } from "../adapter/adapter.ts";
import type { Environment } from "../base/home.ts";
import { fingerprint } from "../base/paths.ts";
import type { IdleCache } from "../process/idle-cache.ts";
import type { Ending } from "../process/process-scope.ts";
import { OpenConversation } from "./open-conversation.ts";
import type { AgentRegistry } from "./registry.ts";
import type { ToolDefinition } from "./tool-connection.ts";
import type { ToolServer } from "./tool-server.ts";

/** All that a conversation is opened with. Two of one kind can stand in for each other. */
export interface ConversationKind {
  readonly adapter: Adapter;
  readonly options: ConversationOptions;
  readonly env: Environment;
  /** They need `serveTools` to have been called. */
  readonly tools?: readonly ToolDefinition[];
}

interface Spare {
  readonly open: OpenConversation;
  /** The state of the files that it read, from just before it read them. */
  readonly files: string;
}

/** Opens a gateway's conversations, from a spare where one fits. */
export class ConversationPool {
  readonly #idle: IdleCache;
  readonly #all = new Set<OpenConversation>();
  readonly #spares = new WeakMap<AgentRegistry, Map<string, Spare>>();
  readonly #kinds = new WeakMap<OpenConversation, ConversationKind>();
  #toolServerStart: Promise<ToolServer> | undefined;
  #toolServer: ToolServer | undefined;
  #wantsSpares: boolean;

  constructor(idle: IdleCache, wantsSpares: boolean) {
    this.#idle = idle;
    this.#wantsSpares = wantsSpares;
  }

  /** Starts the server of the callers' tools, unless it is running. */
  async serveTools(): Promise<void> {
    this.#toolServerStart ??= import("./tool-server.ts").then(({ ToolServer }) =>
      ToolServer.start(),
    );
    this.#toolServer = await this.#toolServerStart;
  }

  open(registry: AgentRegistry, kind: ConversationKind): OpenConversation {
    const spares = this.#sparesOf(registry);
    const key = keyOf(kind);
    const spare = spares.get(key);
    if (spare) {
      spares.delete(key);
      spare.open.takeUp();
      if (spare.open.usable && spare.files === filesOf(spare.open)) return spare.open;
      void spare.open.close("keep");
    }
    return this.#start(registry, kind);
  }

  /** Closes a run's conversation, and opens the next one of its kind ahead of time. */
  recycle(registry: AgentRegistry, used: OpenConversation): void {
    // The result goes out first, and a program that is about to end starts nothing.
    setImmediate(() => {
      void used.close("keep").then(() => setTimeout(() => this.#prepare(registry, used)).unref());
    });
  }

  /** Resolves once no conversation with this id is open here. */
  async released(id: string | undefined): Promise<void> {
    const holders = [...this.#all].filter(({ conversation }) => id && conversation?.id === id);
    await Promise.all(holders.map((open) => open.close("keep")));
  }

  /** Closes a conversation. One that was cut off takes the spare of its kind with it. */
  async dismiss(registry: AgentRegistry, open: OpenConversation, ending: Ending): Promise<void> {
    const key = keyOf(this.#kindOf(open));
    const spare = ending === "keep" ? undefined : this.#sparesOf(registry).get(key);
    if (spare) this.#sparesOf(registry).delete(key);
    await Promise.all([open.close(ending), spare?.open.close("keep")]);
  }

  async close(): Promise<void> {
    this.#wantsSpares = false;
    await Promise.all([...this.#all].map((open) => open.close("keep")));
    await this.#toolServerStart?.then(
      (server) => server.close(),
      () => {},
    );
  }

  #prepare(registry: AgentRegistry, like: OpenConversation): void {
    const kind = this.#kindOf(like);
    const { adapter, options } = kind;
    const spares = this.#sparesOf(registry);
    const key = keyOf(kind);
    if (!this.#wantsSpares || options.resume || !adapter.filesReadAtOpen || spares.has(key)) return;
    const files = filesOf(like);
    if (files === undefined) return;

    const open = this.#start(registry, kind);
    spares.set(key, { open, files });
    open.keepIdle(() => {
      spares.delete(key);
      void open.close("keep");
    });
  }

  #start(registry: AgentRegistry, kind: ConversationKind): OpenConversation {
    const { adapter, options, env, tools } = kind;
    const connection = tools && this.#toolServer?.connect(tools);
    const whole = connection
      ? { ...options, mcpServers: [...options.mcpServers, connection.mcpServer] }
      : options;
    const open = new OpenConversation(
      adapter,
      whole,
      registry.scope(adapter, env),
      this.#idle,
      connection,
    );
    this.#kinds.set(open, kind);
    this.#all.add(open);
    void open.closed.then(() => this.#all.delete(open));
    return open;
  }

  #kindOf(open: OpenConversation): ConversationKind {
    return this.#kinds.get(open) as ConversationKind;
  }

  #sparesOf(registry: AgentRegistry): Map<string, Spare> {
    const spares = this.#spares.get(registry) ?? new Map<string, Spare>();
    this.#spares.set(registry, spares);
    return spares;
  }
}

function keyOf({ adapter, options, env, tools }: ConversationKind): string {
  return JSON.stringify([adapter.id, options, env, tools]);
}

/** The folder counts too, because agents show the model a listing of it. */
function filesOf({ adapter, options, scope }: OpenConversation): string | undefined {
  try {
    const files = fingerprint([options.cwd, ...(adapter.filesReadAtOpen?.(options, scope) ?? [])]);
    return [files, adapter.loginId?.(scope), adapter.settingsReadAtOpen?.(options, scope)].join();
  } catch {
    return undefined;
  }
}
