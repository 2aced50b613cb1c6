import {
  type AgentEvent,
  type Conversation,
  type ConversationOptions,
  type Prompt,
  Tickets,
  type TurnContext,
  type TurnOutcome,
} from "@stitchwork/core/adapter";

import type { AppServer, ThreadListener } from "./app-server.ts";
import type { AsyncQuestion, Notification, ServerRequest, Turn, UserInput } from "./protocol.ts";
import { answerRequest } from "./requests.ts";
import type { Supervision } from "./supervision.ts";
import { type ThreadFacts, Translator } from "./translator.ts";

/** An open thread, and what its conversation needs to know about it. */
export interface Thread extends ThreadFacts, Supervision {
  readonly effort: string | undefined;
  readonly tickets: Tickets;
  readonly ownFolders: readonly string[];
  readonly warnings: readonly string[];
  isForbidden(script: string): Promise<boolean>;
}

/** One of Codex's turns. An answer that comes too late to steer it starts another. */
interface Run {
  readonly context: TurnContext;
  readonly started: PromiseWithResolvers<string | undefined>;
  readonly ended: PromiseWithResolvers<Turn>;
  /** For each question, the answer if it has yet to be delivered. */
  readonly lateAnswers: Promise<string | undefined>[];
  /** What was steered in. Codex holds it back until the next model request. */
  readonly steered: Set<string>;
}

/** A thread on the shared app-server, with the subagents that it spawns. */
export class CodexConversation implements Conversation, ThreadListener {
  readonly id: string;
  readonly resumable: boolean;
  readonly warnings: readonly string[];
  readonly ownFolders: readonly string[];
  readonly #server: AppServer;
  readonly #thread: Thread;
  readonly #options: ConversationOptions;
  readonly #translator: Translator;
  readonly #threadIds = new Set<string>();
  readonly #closed = Promise.withResolvers<void>();
  /** Warnings from between turns, such as an MCP server that did not start. */
  readonly #warnings: AgentEvent[] = [];
  #run: Run | undefined;
  /** The signal of the latest turn. */
  #stopped: AbortSignal | undefined;

  constructor(server: AppServer, thread: Thread, options: ConversationOptions) {
    this.id = thread.id;
    this.resumable = options.persist;
    this.warnings = thread.warnings;
    this.ownFolders = thread.ownFolders;
    this.#server = server;
    this.#thread = thread;
    this.#options = options;
    this.#translator = new Translator(thread);
    this.#follow(thread.id);
  }

  async prompt(prompt: Prompt, context: TurnContext): Promise<TurnOutcome> {
    const opening = [...this.#translator.startTurn(), ...this.#warnings.splice(0)];
    for (const event of opening) context.emit(event);
    const run: Run = {
      context,
      started: Promise.withResolvers(),
      ended: Promise.withResolvers(),
      lateAnswers: [],
      steered: new Set(),
    };
    // Codex refuses an interrupt until it has announced the turn.
    const interrupt = (): void => void run.started.promise.then(() => this.#interrupt(this.id));
    context.signal.throwIfAborted();
    context.signal.addEventListener("abort", interrupt);
    this.#run = run;
    this.#stopped = context.signal;
    try {
      await this.#startTurn(prompt);
      const { status, error } = await run.ended.promise;
      await this.#stopLeftovers(status !== "completed" || context.signal.aborted);
      if (status !== "completed") {
        return { failure: this.#translator.failure(error ?? { message: "Codex was stopped." }) };
      }
      const { blocked } = this.#translator;
      if (blocked !== undefined) return { failure: { kind: "other", message: blocked } };
    } finally {
      context.signal.removeEventListener("abort", interrupt);
      run.started.resolve(undefined);
      this.#thread.tickets.revoke();
      this.#run = undefined;
    }
    const text = (await Promise.all(run.lateAnswers)).filter(Boolean).join("\n");
    return text && !context.signal.aborted ? this.prompt({ text, attachments: [] }, context) : {};
  }

  async steer(prompt: Prompt): Promise<boolean> {
    const expectedTurnId = await this.#run?.started.promise;
    if (!expectedTurnId) return false;
    this.#run?.steered.add(prompt.text);
    return this.#attempt("turn/steer", {
      threadId: this.id,
      expectedTurnId,
      input: inputOf(prompt),
    });
  }

  async close(): Promise<void> {
    const leaving = [...this.#threadIds].map((threadId) =>
      this.#attempt("thread/unsubscribe", { threadId }),
    );
    const [left] = await Promise.all(leaving);
    // A thread cannot be resumed while it is still being unloaded.
    if (left && this.resumable) await this.#closed.promise;
    for (const threadId of this.#threadIds) this.#server.listeners.delete(threadId);
  }

  onNotification(notification: Notification): void {
    const { method, params } = notification;
    const run = this.#run;
    const isOwn = params.threadId === this.id;
    // A resumed thread first repeats the usage of its last turn, which only sets the baseline.
    const isOld =
      method === "thread/tokenUsage/updated" &&
      params.turnId !== this.#server.runningTurns.get(params.threadId);
    for (const event of this.#translator.translate(notification)) {
      if (run && !isOld) run.context.emit(event);
      else if (event.type === "warning") this.#warnings.push(event);
    }

    if (method === "turn/started" && isOwn) run?.started.resolve(params.turn.id);
    if (method === "turn/completed" && isOwn) run?.ended.resolve(params.turn);
    if (method === "thread/closed" && isOwn) this.#closed.resolve();
    // An older version may enter a command in its list only after the turn has been stopped and cleaned up.
    const isLate =
      method === "item/started" &&
      params.item.type === "commandExecution" &&
      this.#stopped?.aborted;
    if (isLate) {
      void this.#attempt("thread/backgroundTerminals/clean", { threadId: params.threadId });
    }
    if (method !== "item/completed") return;
    const { item } = params;
    if (item.type === "userMessage" && isOwn) {
      const text = item.content.find((part) => part.type === "text")?.text ?? "";
      if (run?.steered.has(text)) run.context.emit({ type: "heard", text });
    }
    if (item.type === "subAgentActivity") this.#follow(item.agentThreadId);
    if (item.type === "collabAgentToolCall") {
      for (const threadId of item.receiverThreadIds) this.#follow(threadId);
    }
    if (item.type === "agentMessage" && item.questions && run) {
      run.lateAnswers.push(this.#ask(item.questions, run.context));
    }
  }

  onRequest(request: ServerRequest): Promise<unknown> {
    const { openPatches } = this.#translator;
    return answerRequest(request, {
      ...this.#thread,
      openPatches,
      toolUnderWay: (server) => this.#translator.toolUnderWay(server),
      turn: this.#run?.context,
    });
  }

  onLoggedRetry(retry: AgentEvent): void {
    this.#run?.context.emit(retry);
  }

  onExit(error: Error): void {
    this.#run?.ended.resolve({ id: "", status: "failed", error });
    this.#closed.resolve();
  }

  #follow(threadId: string): void {
    this.#threadIds.add(threadId);
    this.#server.listen(threadId, this);
  }

  #startTurn(prompt: Prompt): Promise<unknown> {
    return this.#server.request("turn/start", {
      threadId: this.id,
      input: inputOf(prompt),
      sandboxPolicy: this.#thread.sandboxPolicy,
      effort: this.#thread.effort,
      outputSchema: this.#options.schema,
    });
  }

  /** The model goes on working while it waits for these answers. */
  async #ask(asked: readonly AsyncQuestion[], context: TurnContext): Promise<string | undefined> {
    const questions = asked.map(({ title, options }) => ({
      question: title,
      options: options ?? [],
    }));
    const choices = await context.askUser(questions);
    if (!choices) return undefined;
    const text = asked.map(({ title }, at) => `${title} ${choices[at]?.join(", ")}`).join("\n");
    return (await this.steer({ text, attachments: [] })) ? undefined : text;
  }

  /** Subagents outlive a turn, and commands outlive even an interrupt. */
  async #stopLeftovers(commandsToo: boolean): Promise<void> {
    const stopping = [...this.#threadIds].map(async (threadId) => {
      const wasWorking = await this.#interrupt(threadId);
      if (commandsToo || wasWorking) {
        await this.#attempt("thread/backgroundTerminals/clean", { threadId });
      }
    });
    await Promise.all(stopping);
  }

  async #interrupt(threadId: string): Promise<boolean> {
    const turnId = this.#server.runningTurns.get(threadId);
    return turnId !== undefined && this.#attempt("turn/interrupt", { threadId, turnId });
  }

  /** For a request that fails when what it is about has just ended. */
  #attempt(method: string, params: object): Promise<boolean> {
    return this.#server.request(method, params).then(
      () => true,
      () => false,
    );
  }
}

function inputOf({ text, attachments }: Prompt): UserInput[] {
  const images = attachments.map(({ mediaType, data }): UserInput => ({
    type: "image",
    url: `data:${mediaType};base64,${data}`,
  }));
  return [...images, { type: "text", text, text_elements: [] }];
}
