import {
  choicesOf,
  type Prompt,
  type TurnContext,
  type TurnOutcome,
} from "@stitchwork/core/adapter";

import { failureOfError, forProvider } from "../failures.ts";
import type { OpenSession } from "../generation.ts";
import { detach, Requests } from "../requests.ts";
import { HttpError } from "../server.ts";
import { ticketFor } from "../shell.ts";
import type { ToolMetadata } from "../tools.ts";
import type {
  AssistantMessage,
  Part,
  PermissionRequest,
  QuestionRequest,
  SessionEvent,
  VendorError,
} from "./api.ts";
import { Translator } from "./translator.ts";

const EVENT_LAG_MS = 1000;

/**
 * One turn. Its end is the answer to the blocking message call, because "idle" also comes while
 * OpenCode is still winding up, and a prompt that is sent then is never answered.
 */
export class Turn {
  readonly #open: OpenSession;
  readonly #context: TurnContext;
  readonly #bodyOf: (prompt: Prompt) => object;
  readonly #translator: Translator;
  readonly #requests: Requests;
  readonly #startedAt = Date.now();
  readonly #sessions = new Set<string>();
  readonly #completed = new Set<string>();
  readonly #posts: Promise<AssistantMessage | HttpError>[] = [];
  #error: VendorError | undefined;
  #wake: (() => void) | undefined;
  /** What was steered in, and is not yet in the session. */
  readonly #steered = new Set<string>();
  #over = false;

  constructor(open: OpenSession, context: TurnContext, bodyOf: (prompt: Prompt) => object) {
    this.#bodyOf = bodyOf;
    this.#open = open;
    this.#context = context;
    this.#translator = new Translator(open);
    this.#requests = new Requests(context, open.tickets);
  }

  async run(prompt: Prompt): Promise<TurnOutcome> {
    const { signal } = this.#context;
    if (signal.aborted) return {};
    this.#follow(this.#open.id);
    signal.addEventListener("abort", this.#abort);
    try {
      this.#post(prompt);
      let last: AssistantMessage | HttpError | undefined;
      // The list grows while the turn is steered.
      for (const post of this.#posts) last = await post;
      this.#over = true;
      return await this.#outcomeOf(last);
    } finally {
      this.#over = true;
      this.#open.tickets?.revoke();
      signal.removeEventListener("abort", this.#abort);
      for (const session of this.#sessions) this.#open.server.listeners.delete(session);
    }
  }

  steer(prompt: Prompt): boolean {
    if (this.#over || this.#context.signal.aborted) return false;
    this.#steered.add(prompt.text);
    this.#post(prompt);
    return true;
  }

  stop(): Promise<unknown> {
    return this.#open.call(`POST /session/${this.#open.id}/abort`);
  }

  #post(prompt: Prompt): void {
    const body = this.#bodyOf(prompt);
    const { call, id } = this.#open;
    const post = call<{ info: AssistantMessage }>(`POST /session/${id}/message`, body).then(
      ({ info }) => info,
      (error: unknown) => (error instanceof HttpError ? error : Promise.reject(error)),
    );
    // If the server dies, an earlier post ends the turn before this one is awaited.
    post.catch(() => {});
    this.#posts.push(post);
  }

  async #outcomeOf(last: AssistantMessage | HttpError | undefined): Promise<TurnOutcome> {
    let error: VendorError | undefined;
    let data: unknown;
    if (last instanceof HttpError) {
      // The answer says only that something went wrong. The cause comes as an event.
      await this.#until(() => this.#error !== undefined, EVENT_LAG_MS);
      error = this.#error ?? { name: last.name, data: { message: last.message } };
    } else if (last?.time.completed && last.time.created >= this.#startedAt) {
      // Events travel on another connection, and may be behind.
      await this.#until(() => this.#completed.has(last.id));
      ({ error, structured: data } = last);
      if (last.finish === "length") error ??= { name: "MessageOutputLengthError" };
      if (last.finish === "content-filter") error ??= { name: "ContentFilterError" };
    }

    const failure = error && failureOfError(error);
    return { failure: failure && forProvider(failure, this.#translator.model), data };
  }

  #until(condition: () => boolean, limitMs?: number): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = () => condition() && resolve();
      this.#wake();
      if (limitMs !== undefined) setTimeout(resolve, limitMs).unref();
    });
  }

  #follow(session: string): void {
    this.#sessions.add(session);
    this.#open.server.listeners.set(session, (event: SessionEvent) => {
      this.#receive(event);
      this.#wake?.();
    });
  }

  #receive(event: SessionEvent): void {
    switch (event.type) {
      case "permission.asked": {
        return detach(this.#answer(event.properties), this.#context);
      }
      case "question.asked":
        return detach(this.#ask(event.properties), this.#context);
      case "session.created":
        this.#follow(event.properties.info.id);
        break;
      case "session.error":
        this.#error ??= event.properties.error;
        break;
      case "session.status":
        // An abort that overtakes its prompt finds nothing to stop.
        if (event.properties.status.type === "busy" && this.#context.signal.aborted) this.#abort();
        break;
      case "message.updated":
        if ("completed" in event.properties.info.time) {
          this.#completed.add(event.properties.info.id);
        }
        break;
      case "message.part.updated":
        this.#onPart(event.properties.part);
        break;
      default:
    }
    for (const translated of this.#translator.read(event)) this.#context.emit(translated);
  }

  async #answer(request: PermissionRequest): Promise<void> {
    const { id, permission, sessionID, tool } = request;
    await this.#translator.calls.arrival(tool?.callID);
    await this.#requests.answer(
      {
        permission,
        ticket: ticketFor(sessionID, tool?.callID),
        reply: (reply, message) =>
          this.#open.call(`POST /permission/${id}/reply`, { reply, message }),
      },
      ...this.#translator.actionFor(request),
    );
  }

  async #ask({ id, questions }: QuestionRequest): Promise<void> {
    const given = await this.#context.askUser(
      questions.map(({ question, options, multiple }) => ({
        question,
        ...choicesOf(options),
        multiple,
      })),
    );
    // The model is told that an empty answer is none, and goes on.
    const answers = given ?? questions.map(() => []);
    await this.#open.call(`POST /question/${id}/reply`, { answers });
  }

  #onPart(part: Part): void {
    if (part.type === "text" && this.#steered.has(part.text)) {
      this.#context.emit({ type: "heard", text: part.text });
    }
    if (part.type !== "tool" || part.tool !== "task" || part.state.status === "pending") return;
    // A subagent from an earlier turn is continued, not created.
    const { sessionId }: ToolMetadata = part.state.metadata ?? {};
    if (sessionId) this.#follow(sessionId);
  }

  readonly #abort = (): void => detach(this.stop(), this.#context);
}
