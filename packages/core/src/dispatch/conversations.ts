import type { Adapter, ConversationOptions } from "../adapter/adapter.ts";
import { fingerprint } from "../paths.ts";
import type { Environment } from "../process/host.ts";
import type { Ending } from "../process/process-scope.ts";
import type { WarmShelf } from "../process/warm-shelf.ts";
import type { Fleet } from "./fleet.ts";
import { OpenConversation } from "./open-conversation.ts";

interface Spare {
  readonly open: OpenConversation;
  /** The state of the files that it read, from just before it read them. */
  readonly files: string;
}

/** Opens a gateway's conversations, from a spare where one fits. */
export class Conversations {
  readonly #shelf: WarmShelf;
  readonly #all = new Set<OpenConversation>();
  readonly #spares = new WeakMap<Fleet, Map<string, Spare>>();
  #wantsSpares: boolean;

  constructor(shelf: WarmShelf, wantsSpares: boolean) {
    this.#shelf = shelf;
    this.#wantsSpares = wantsSpares;
  }

  open(
    fleet: Fleet,
    adapter: Adapter,
    options: ConversationOptions,
    env: Environment,
  ): OpenConversation {
    const spares = this.#sparesOf(fleet);
    const key = keyOf(adapter, options, env);
    const spare = spares.get(key);
    if (spare) {
      spares.delete(key);
      spare.open.unshelve();
      if (spare.open.usable && spare.files === filesOf(spare.open)) return spare.open;
      void spare.open.close("keep");
    }
    return this.#start(fleet, adapter, options, env);
  }

  /** Closes a run's conversation, and opens the next one of its kind ahead of time. */
  recycle(fleet: Fleet, used: OpenConversation): void {
    // The result goes out first, and a program that is about to end starts nothing.
    setImmediate(() => {
      void used.close("keep").then(() => setTimeout(() => this.#prepare(fleet, used)).unref());
    });
  }

  /** Closes a conversation. One that was cut off takes the spare of its kind with it. */
  async dismiss(fleet: Fleet, open: OpenConversation, ending: Ending): Promise<void> {
    const key = keyOf(open.adapter, open.options, open.scope.env);
    const spare = ending === "keep" ? undefined : this.#sparesOf(fleet).get(key);
    if (spare) this.#sparesOf(fleet).delete(key);
    await Promise.all([open.close(ending), spare?.open.close("keep")]);
  }

  async close(): Promise<void> {
    this.#wantsSpares = false;
    await Promise.all([...this.#all].map((open) => open.close("keep")));
  }

  #prepare(fleet: Fleet, like: OpenConversation): void {
    const { adapter, options, scope } = like;
    const spares = this.#sparesOf(fleet);
    const key = keyOf(adapter, options, scope.env);
    if (!this.#wantsSpares || !adapter.filesReadAtOpen || spares.has(key)) return;
    const files = filesOf(like);
    if (files === undefined) return;

    const open = this.#start(fleet, adapter, options, scope.env);
    spares.set(key, { open, files });
    open.shelve(() => {
      spares.delete(key);
      void open.close("keep");
    });
  }

  #start(
    fleet: Fleet,
    adapter: Adapter,
    options: ConversationOptions,
    env: Environment,
  ): OpenConversation {
    const open = new OpenConversation(adapter, options, fleet.scope(adapter, env), this.#shelf);
    this.#all.add(open);
    void open.closed.then(() => this.#all.delete(open));
    return open;
  }

  #sparesOf(fleet: Fleet): Map<string, Spare> {
    const spares = this.#spares.get(fleet) ?? new Map<string, Spare>();
    this.#spares.set(fleet, spares);
    return spares;
  }
}

function keyOf(adapter: Adapter, options: ConversationOptions, env: Environment): string {
  return JSON.stringify([adapter.id, options, env]);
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
