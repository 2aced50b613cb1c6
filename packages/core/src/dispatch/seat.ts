import type { Adapter } from "../adapter/adapter.ts";
import { agentError, statedFailure } from "../adapter/failure.ts";
import type { CallerOptions } from "../options.ts";
import type { Ending } from "../process/process-scope.ts";
import type { SessionInfo } from "../sessions/records.ts";
import type { Conversations } from "./conversations.ts";
import type { Fleet } from "./fleet.ts";
import { agentEnvironment } from "./lineage.ts";
import { negotiate, type Terms } from "./negotiate.ts";
import type { OpenConversation } from "./open-conversation.ts";

/** The session that a seat belongs to. */
export interface SeatOwner {
  readonly info: SessionInfo;
  /** False for a run, whose conversation is never resumed. */
  readonly persists: boolean;
  readonly fleet: Fleet;
  readonly delegation: CallerOptions["delegation"];
  /** Records the conversation that now holds the session's history. */
  bind(conversation: SessionInfo["conversation"]): void;
  /** Its conversation was closed between turns. */
  onDormant(): void;
}

/** The agent in a seat. */
export interface Occupant extends Terms {
  readonly open: OpenConversation;
  /** The name of its delegation server. */
  readonly delegationServer: string | undefined;
  /** Whether the conversation already holds the session's history. */
  informed: boolean;
}

/** Holds a session's one conversation: opens, resumes, swaps and closes it. */
export class Seat {
  occupant: Occupant | undefined;
  readonly #owner: SeatOwner;
  readonly #conversations: Conversations;
  #leaving: Promise<void> | undefined;

  constructor(owner: SeatOwner, conversations: Conversations) {
    this.#owner = owner;
    this.#conversations = conversations;
  }

  /** Whether the session goes on after this turn. */
  get isLasting(): boolean {
    return this.#owner.persists;
  }

  /** Seats an agent, and resolves once its conversation is open. */
  async take(adapter: Adapter, signal: AbortSignal, onOpening?: OnOpening): Promise<Occupant> {
    const seated = this.occupant;
    seated?.open.unshelve();
    if (seated?.open.adapter.id === adapter.id && seated.open.usable) {
      onOpening?.(seated.open);
      return seated;
    }
    const leaving = this.vacate("keep");
    const { info, persists } = this.#owner;
    const known = info.conversation?.agent === adapter.id ? info.conversation : undefined;
    // Its place is taken by a handover, should the session come back to that agent.
    if (!known && info.conversation?.resumable === false) this.#owner.bind(undefined);
    if (!known || !persists || adapter.capabilities.stateless) {
      return this.#open(adapter, undefined, signal, onOpening);
    }
    // A vendor lets only one process at a time hold a conversation.
    await leaving;
    try {
      if (known.resumable) return await this.#open(adapter, known.id, signal, onOpening);
      const message = `${adapter.id} cannot resume a conversation once its process has ended. Start a new session.`;
      throw agentError({ kind: "conversation_lost", message });
    } catch (error) {
      const isLost = statedFailure(error)?.kind === "conversation_lost";
      if (!isLost || info.settings.mode === "persistent") throw error;
      void this.vacate("keep");
      return this.#open(adapter, undefined, signal, onOpening);
    }
  }

  /**
   * Notes that the agent has taken a prompt. Until then the vendor may have stored nothing, and a
   * remembered id would lead nowhere.
   */
  confirm(occupant: Occupant): void {
    const { adapter, conversation } = occupant.open;
    const { id, resumable = false } = conversation ?? {};
    const known = this.#owner.info.conversation;
    occupant.informed = !adapter.capabilities.stateless;
    if (known?.agent === adapter.id && known.id === id) return;
    this.#owner.bind({ agent: adapter.id, id, resumable });
  }

  /** Keeps the conversation warm between turns, for good if closing would lose it. */
  rest(): void {
    const { occupant } = this;
    if (!occupant) return;
    if (!this.#owner.persists) {
      this.occupant = undefined;
      this.#conversations.recycle(this.#owner.fleet, occupant.open);
      return;
    }
    if (occupant.informed && !occupant.open.conversation?.resumable) return;
    occupant.open.shelve(() => {
      void this.vacate("keep");
      this.#owner.onDormant();
    });
  }

  async vacate(ending: Ending): Promise<void> {
    const { occupant } = this;
    this.occupant = undefined;
    if (occupant) {
      this.#leaving = this.#conversations.dismiss(this.#owner.fleet, occupant.open, ending);
    }
    await this.#leaving;
  }

  async #open(
    adapter: Adapter,
    resume: string | undefined,
    signal: AbortSignal,
    onOpening: OnOpening | undefined,
  ): Promise<Occupant> {
    const { info, fleet, persists } = this.#owner;
    const delegation = persists ? await this.#owner.delegation?.(info) : undefined;
    try {
      signal.throwIfAborted();
      const context = { persist: persists, resume, delegation: delegation?.mcpServer };
      const terms = negotiate(fleet, adapter, info, context);
      const env = { ...agentEnvironment(fleet.scope(adapter), adapter, info), ...delegation?.env };
      const open = this.#conversations.open(fleet, adapter, terms.options, env);
      void open.closed.then(() => delegation?.revoke());

      const delegationServer = delegation?.mcpServer.name;
      const occupant = { ...terms, open, delegationServer, informed: resume !== undefined };
      this.occupant = occupant;
      onOpening?.(open);
      return open.ready.then(() => occupant);
    } catch (error) {
      delegation?.revoke();
      throw error;
    }
  }
}

/** Called as soon as there is a conversation whose processes can be watched. */
type OnOpening = (open: OpenConversation) => void;
