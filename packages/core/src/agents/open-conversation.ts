import type { Adapter, Conversation, ConversationOptions } from "../adapter/adapter.ts";
import { isTooOld } from "../adapter/too-old.ts";
import { settlesWithin } from "../base/time.ts";
import { statedFailure } from "../process/agent-error.ts";
import type { ProcessExit } from "../process/agent-process.ts";
import type { IdleCache } from "../process/idle-cache.ts";
import type { Ending, ProcessScope } from "../process/process-scope.ts";
import type { ToolConnection } from "./tool-connection.ts";

/** How long an agent gets to stop, or to close a conversation, before its process is ended. */
export const GRACE_MS = 2000;
/** How long an agent gets to open a conversation. */
export const START_LIMIT_MS = 60_000;

/** A conversation, from the moment that it starts to open, with the processes that it holds. */
export class OpenConversation {
  readonly adapter: Adapter;
  readonly options: ConversationOptions;
  readonly scope: ProcessScope;
  readonly toolConnection: ToolConnection | undefined;
  readonly ready: Promise<Conversation>;
  /** Resolves once it has been closed and its processes have been let go. */
  readonly closed: Promise<void>;
  /** Set once it is open. */
  conversation: Conversation | undefined;
  /** Set if a process that it needs has ended. */
  exit: ProcessExit | undefined;
  readonly #idle: IdleCache;
  readonly #opening: Promise<Conversation>;
  readonly #closing = Promise.withResolvers<Ending>();
  #broken = false;
  #isClosing = false;
  #isRetired = false;
  #discard: (() => void) | undefined;

  constructor(
    adapter: Adapter,
    options: ConversationOptions,
    scope: ProcessScope,
    idle: IdleCache,
    toolConnection?: ToolConnection,
  ) {
    this.toolConnection = toolConnection;
    this.#idle = idle;
    this.adapter = adapter;
    this.options = options;
    this.scope = scope;
    scope.on("exit", (exit) => (this.exit ??= exit));
    scope.onRetired = async () => {
      this.#isRetired = true;
      this.#discard?.();
      if (this.#isClosing) await this.closed;
    };
    this.#opening = (async () => (this.conversation = await adapter.open(options, scope)))();
    this.ready = this.#opening.catch((error: unknown) => this.#blameVersion(error));
    this.ready.catch(() => {});
    this.closed = this.#closing.promise.then((ending) => this.#shutDown(ending));
  }

  /** Whether it can take a prompt, now or once it is open. */
  get usable(): boolean {
    return !this.#broken && !this.#isClosing && !this.exit;
  }

  /** Once its process has ended, waits until a start that failed has been explained. */
  async startExplained(): Promise<void> {
    if (await settlesWithin(this.#opening, GRACE_MS)) await this.ready.catch(() => {});
  }

  /** Waits for its next turn. `discard` is called when it has waited too long, or its process is to end. */
  keepIdle(discard: () => void, { isSession = false } = {}): void {
    this.#discard = discard;
    if (this.#isRetired) discard();
    else this.#idle.put(this, discard, { isSession });
  }

  takeUp(): void {
    this.#discard = undefined;
    this.#idle.take(this);
  }

  close(ending: Ending): Promise<void> {
    this.#isClosing = true;
    this.takeUp();
    this.#closing.resolve(ending);
    return this.closed;
  }

  async #blameVersion(error: unknown): Promise<never> {
    this.#broken = true;
    try {
      if (!statedFailure(error)) await this.adapter.version?.(this.scope);
    } catch (problem) {
      if (isTooOld(problem)) throw problem;
    }
    throw error;
  }

  async #shutDown(ending: Ending): Promise<void> {
    // An open that is still under way is closed too, should it yet succeed.
    const goodbye = this.ready.then((conversation) => conversation.close?.()).catch(() => {});
    const canAnswer = this.conversation && !this.exit && ending !== "kill";
    const stuck = canAnswer && !(await settlesWithin(goodbye, GRACE_MS));
    this.toolConnection?.revoke();
    await this.scope.end(stuck ? "retire" : ending);
  }
}
