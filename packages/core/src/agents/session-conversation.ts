import type { Adapter, Supervision } from "../adapter/adapter.ts";
import type { Environment } from "../base/home.ts";
import type { SessionInfo } from "../model/session.ts";
import type { McpServer } from "../model/settings.ts";
import { agentError, statedFailure } from "../process/agent-error.ts";
import type { Ending } from "../process/process-scope.ts";
import { conversationOptions, type ConversationSetup } from "./conversation-options.ts";
import { ConversationPool } from "./conversation-pool.ts";
import { agentEnvironment } from "./environment.ts";
import { OpenConversation } from "./open-conversation.ts";
import { AgentRegistry } from "./registry.ts";
import type { ToolDefinition } from "./tool-connection.ts";

/** One agent's connection back to the gateway. */
export interface Delegation {
  /** Its tools need no approval. */
  readonly mcpServer: McpServer;
  readonly env?: Environment;
  /** Called when the agent's conversation closes. */
  revoke(): void;
}

/** The session that a conversation belongs to. */
export interface ConversationOwner {
  readonly info: SessionInfo;
  readonly registry: AgentRegistry;
  /** The variables and tools that its request gave. */
  readonly env: Environment | undefined;
  readonly toolDefinitions: readonly ToolDefinition[] | undefined;
  /** Whether its conversation may be resumed, so that the vendor has to record it. */
  readonly persists: boolean;
  /** Connects the agent to the gateway, where its caller offers that. */
  delegation(): Delegation | Promise<Delegation> | undefined;
  /** Records the conversation that now holds the session's history. */
  bind(conversation: SessionInfo["conversation"]): void;
  /** Notes a conversation that a vendor is about to record. */
  noteRecord(agent: string, id: string): void;
  /** Its conversation was closed between turns. */
  onDormant(): void;
  supervisionOf(adapter: Adapter): Supervision;
}

/** The conversation that a session is on. */
export interface CurrentConversation extends ConversationSetup {
  readonly open: OpenConversation;
  /** Whose settings it was opened with. */
  readonly registry: AgentRegistry;
  /** The name of its delegation server. */
  readonly delegationServer: string | undefined;
}

/** Called as soon as there is a conversation whose processes can be watched. */
type OnOpening = (open: OpenConversation) => void;

/** Holds a session's one conversation: opens, resumes, swaps and closes it. */
export class SessionConversation {
  readonly #owner: ConversationOwner;
  readonly #pool: ConversationPool;
  #current: CurrentConversation | undefined;
  #knowsHistory = false;
  #closing: Promise<void> | undefined;

  constructor(owner: ConversationOwner, pool: ConversationPool) {
    this.#owner = owner;
    this.#pool = pool;
  }

  get current(): CurrentConversation | undefined {
    return this.#current;
  }

  /** Whether the current conversation already holds what was said in the session. */
  get knowsHistory(): boolean {
    return this.#knowsHistory;
  }

  /** Moves to an agent, and resolves once its conversation is open. */
  async open(
    adapter: Adapter,
    signal: AbortSignal,
    onOpening?: OnOpening,
  ): Promise<CurrentConversation> {
    const current = this.#current;
    current?.open.takeUp();
    if (
      current?.open.adapter.id === adapter.id &&
      current.open.usable &&
      !this.#isOutdated(current)
    ) {
      onOpening?.(current.open);
      return current;
    }

    const closing = this.close("keep");
    const { info } = this.#owner;
    const known = info.conversation?.agent === adapter.id ? info.conversation : undefined;
    // Its place is taken by a handover, should the session come back to that agent.
    if (!known && info.conversation?.resumable === false) this.#owner.bind(undefined);
    if (!known || !this.#owner.persists || adapter.capabilities.stateless) {
      return this.#start(adapter, undefined, signal, onOpening);
    }

    // A vendor lets only one process at a time hold a conversation.
    await Promise.all([closing, this.#pool.released(known.id)]);
    try {
      if (known.resumable) return await this.#start(adapter, known.id, signal, onOpening);
      const message = `${adapter.id} cannot resume a conversation once its process has ended. Start a new session.`;
      throw agentError({ kind: "conversation_lost", message });
    } catch (error) {
      const isLost = statedFailure(error)?.kind === "conversation_lost";
      if (!isLost || info.settings.mode === "persistent") throw error;
      void this.close("keep");
      return this.#start(adapter, undefined, signal, onOpening);
    }
  }

  /** Called just before a prompt is sent. From then on the vendor may hold the user's words. */
  beforePrompt(): void {
    const { adapter, conversation, options } = this.#current?.open ?? {};
    if (adapter && options?.persist && conversation?.id) {
      this.#owner.noteRecord(adapter.id, conversation.id);
    }
  }

  /**
   * Notes that the agent has taken a prompt. Until then the vendor may have stored nothing, and a
   * remembered id would lead nowhere.
   */
  confirm(): void {
    if (!this.#current) return;
    const { adapter, conversation } = this.#current.open;
    const { id, resumable = false } = conversation ?? {};
    const known = this.#owner.info.conversation;
    this.#knowsHistory = !adapter.capabilities.stateless;
    if (known?.agent !== adapter.id || known.id !== id) {
      this.#owner.bind({ agent: adapter.id, id, resumable: resumable && this.#owner.persists });
    }
  }

  /** Keeps the conversation warm between turns, for good if closing would lose it. */
  idle(): void {
    const open = this.#current?.open;
    if (!open) return;
    if (this.#owner.info.isRun) {
      this.#current = undefined;
      this.#pool.recycle(this.#owner.registry, open);
    } else if (!this.#knowsHistory || open.conversation?.resumable) {
      open.keepIdle(
        () => {
          void this.close("keep");
          this.#owner.onDormant();
        },
        { isSession: true },
      );
    }
  }

  async close(ending: Ending): Promise<void> {
    const open = this.#current?.open;
    this.#current = undefined;
    if (open) this.#closing = this.#pool.dismiss(this.#owner.registry, open, ending);
    await this.#closing;
  }

  /** Whether the settings have changed under it, and it can be opened again with nothing lost. */
  #isOutdated({ registry, open }: CurrentConversation): boolean {
    if (registry === this.#owner.registry) return false;
    return !this.#knowsHistory || (this.#owner.persists && open.conversation?.resumable === true);
  }

  async #start(
    adapter: Adapter,
    resume: string | undefined,
    signal: AbortSignal,
    onOpening: OnOpening | undefined,
  ): Promise<CurrentConversation> {
    const { info, registry, toolDefinitions: tools } = this.#owner;
    if (tools) await this.#pool.serveTools();
    const delegation = await this.#owner.delegation();
    try {
      signal.throwIfAborted();
      const context = {
        persist: this.#owner.persists,
        resume,
        delegation: delegation?.mcpServer,
        ...this.#owner.supervisionOf(adapter),
      };
      const setup = conversationOptions(registry, adapter, info, context);
      const env = {
        ...agentEnvironment(registry.scope(adapter), adapter, info),
        ...this.#owner.env,
        ...delegation?.env,
      };
      const open = this.#pool.open(registry, { adapter, options: setup.options, env, tools });
      void open.closed.then(() => delegation?.revoke());

      const current = { ...setup, open, registry, delegationServer: delegation?.mcpServer.name };
      this.#current = current;
      this.#knowsHistory = resume !== undefined;
      onOpening?.(open);
      return open.ready.then(() => current);
    } catch (error) {
      delegation?.revoke();
      throw error;
    }
  }
}
