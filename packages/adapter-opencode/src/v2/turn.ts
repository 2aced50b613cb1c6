import {
  addressOf,
  choicesOf,
  type Failure,
  type Prompt,
  type TurnContext,
  type TurnOutcome,
} from "@stitchwork/core/adapter";

import { CUT_OFF, forProvider } from "../failures.ts";
import type { OpenSession } from "../generation.ts";
import { detach, Requests } from "../requests.ts";
import { ticketFor } from "../shell.ts";
import type { Form, PermissionRequest, SessionEvent } from "./api.ts";
import { failureOf } from "./failures.ts";
import { Translator } from "./translator.ts";

const FAILED_FINISHES: Readonly<Record<string, Failure>> = {
  length: CUT_OFF,
  "content-filter": { kind: "other", message: "The provider's content filter stopped the answer." },
};

/** One turn. It ends when the session stops, with a failure or with nothing left in its inbox. */
export class Turn {
  readonly #open: OpenSession;
  readonly #context: TurnContext;
  readonly #prepare: () => Promise<void>;
  readonly #translator: Translator;
  readonly #requests: Requests;
  readonly #sessions = new Set<string>();
  /** Each gives the id of its message in the inbox. */
  readonly #posts: Promise<string>[] = [];
  readonly #delivered = new Set<string>();
  /** What was steered in, by its id in the inbox. */
  readonly #steered = new Map<string, string>();
  #state: "running" | "succeeded" | "stopped" = "running";
  #failure: Failure | undefined;
  #lastFinish = "";
  #wake: (() => void) | undefined;
  #over = false;

  constructor(open: OpenSession, context: TurnContext, prepare: () => Promise<void>) {
    this.#open = open;
    this.#context = context;
    this.#prepare = prepare;
    this.#translator = new Translator(open);
    this.#requests = new Requests(context, open.tickets);
  }

  async run(prompt: Prompt): Promise<TurnOutcome> {
    const { signal } = this.#context;
    if (signal.aborted) return {};
    this.#follow(this.#open.id);
    signal.addEventListener("abort", this.#abort);
    try {
      this.#posts.push(this.#prepare().then(() => this.#post(prompt)));
      // The list grows while the turn is steered.
      for (const post of this.#posts) await this.#answerTo(await post);
      this.#over = true;
      await this.#withdrawUnheard();
      const failure = this.#failure ?? FAILED_FINISHES[this.#lastFinish];
      return { failure: failure && forProvider(failure, this.#translator.model) };
    } finally {
      this.#over = true;
      this.#open.tickets?.revoke();
      signal.removeEventListener("abort", this.#abort);
      for (const session of this.#sessions) this.#open.server.listeners.delete(session);
    }
  }

  steer(prompt: Prompt): boolean {
    const previous = this.#posts.at(-1);
    if (!previous || this.#over || this.#context.signal.aborted) return false;
    const post = previous.then(async () => {
      const id = await this.#post(prompt);
      this.#steered.set(id, prompt.text);
      this.#reportHeard();
      return id;
    });
    // If the server dies, an earlier post ends the turn before this one is awaited.
    post.catch(() => {});
    this.#posts.push(post);
    return true;
  }

  stop(): Promise<unknown> {
    return this.#open.call(`POST /session/${this.#open.id}/interrupt`);
  }

  async #post({ text, attachments }: Prompt): Promise<string> {
    const { call, id } = this.#open;
    const files = attachments.map((image) => ({ uri: addressOf(image), name: image.name }));
    const body = { text, files, delivery: "steer" };
    return (await call<{ data: { id: string } }>(`POST /session/${id}/prompt`, body)).data.id;
  }

  #answerTo(message: string): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = () => {
        const isAnswered = this.#state === "succeeded" && this.#delivered.has(message);
        if (isAnswered || this.#state === "stopped") resolve();
      };
      this.#wake();
    });
  }

  /** The inbox is stored, so what a stopped turn leaves in it would be sent with the next one. */
  async #withdrawUnheard(): Promise<void> {
    const { call, id } = this.#open;
    const unheard = (await Promise.all(this.#posts)).filter((each) => !this.#delivered.has(each));
    if (unheard.length === 0) return;
    await Promise.allSettled(unheard.map((each) => call(`DELETE /session/${id}/inbox/${each}`)));
    await this.stop();
  }

  #follow(session: string): void {
    this.#sessions.add(session);
    this.#open.server.listeners.set(session, (event: SessionEvent) => {
      this.#receive(event);
      if (event.data.sessionID === this.#open.id) this.#track(event);
      for (const translated of this.#translator.read(event)) this.#context.emit(translated);
      this.#wake?.();
    });
  }

  /** What concerns the session and its subagents alike. */
  #receive({ type, data }: SessionEvent): void {
    switch (type) {
      case "permission.asked":
        return detach(this.#answer(data), this.#context);
      case "form.created":
        return detach(this.#ask(data.form), this.#context);
      case "session.created":
        return this.#follow(data.sessionID ?? "");
      case "session.tool.progress":
        // A subagent from an earlier turn is continued, not created.
        if (data.metadata?.sessionID) this.#follow(data.metadata.sessionID);
        return;
      case "session.execution.failed": {
        const failure = failureOf(data.error, Date.now());
        const isOwn = data.sessionID === this.#open.id;
        // The parent of a subagent would go on, on a plan that is spent.
        if (isOwn || failure.kind === "quota") this.#failure ??= failure;
        if (!isOwn && failure.kind === "quota") this.#abort();
        return;
      }
      default:
    }
  }

  /** Follows the state of the session itself. */
  #track({ type, data }: SessionEvent): void {
    switch (type) {
      case "session.execution.started":
        this.#state = "running";
        // An abort that overtakes its prompt finds nothing to stop.
        if (this.#context.signal.aborted || this.#failure) this.#abort();
        break;
      case "session.execution.succeeded":
        this.#state = "succeeded";
        break;
      case "session.execution.interrupted":
        this.#failure ??= { kind: "cancelled", message: `OpenCode stopped (${data.reason}).` };
        this.#state = "stopped";
        break;
      case "session.execution.failed":
        this.#state = "stopped";
        break;
      case "session.step.ended":
        this.#lastFinish = data.finish;
        break;
      case "session.inbox.delivered":
        this.#delivered.add(data.inboxID);
        this.#reportHeard();
        break;
      default:
    }
  }

  /** A message may be delivered before its id is known. */
  #reportHeard(): void {
    for (const [id, text] of this.#steered) {
      if (!this.#delivered.has(id)) continue;
      this.#steered.delete(id);
      this.#context.emit({ type: "heard", text });
    }
  }

  async #answer(request: PermissionRequest): Promise<void> {
    const { id, sessionID, action, source } = request;
    const route = `POST /session/${sessionID}/permission/${id}/reply`;
    await this.#translator.calls.arrival(source?.id);
    await this.#requests.answer(
      {
        permission: action,
        ticket: ticketFor(sessionID, source?.id),
        reply: (decision, message) => this.#open.call(route, { decision, message }),
      },
      ...this.#translator.actionFor(request),
    );
  }

  async #ask({ id, sessionID, metadata, fields }: Form): Promise<void> {
    const path = `/session/${sessionID}/form/${id}`;
    if (metadata?.kind !== "question") return this.#open.call(`DELETE ${path}`);
    const given = await this.#context.askUser(
      fields.map(({ description, options, type }) => ({
        question: description,
        ...choicesOf(options),
        multiple: type === "multiselect",
      })),
    );
    // The model is told that a missing answer is none, and goes on.
    const answers = fields.flatMap(({ key, type }, index) => {
      const choices = given?.[index] ?? [];
      return choices.length > 0
        ? [[key, type === "multiselect" ? choices : choices.join(", ")]]
        : [];
    });
    await this.#open.call(`POST ${path}/reply`, { answer: Object.fromEntries(answers) });
  }

  readonly #abort = (): void => detach(this.stop(), this.#context);
}
