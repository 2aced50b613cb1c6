import type { LanguageModelV4StreamPart as Part } from "@ai-sdk/provider";
import type { GatewayEvent, Message, ToolMessage } from "@stitchwork/core";
import { MessageFold } from "@stitchwork/core/transcript";

import type { TextMode } from "./settings.ts";

const WITHDRAWN = { stitchwork: { withdrawn: true } };

/** Turns the events of one turn into the parts of a stream. */
export class PartWriter {
  /** All the text that has gone out. */
  text = "";
  readonly #turnId: string;
  readonly #mode: TextMode;
  readonly #fold = new MessageFold();
  /** For each call that has gone out, whether its result has too. */
  readonly #calls = new Map<string, boolean>();
  /** The latest message. Only what follows it tells whether it was finished. */
  #message: { readonly id: string; readonly held: string[] } | undefined;
  #reasoningId: string | undefined;

  /** With `final`, the text is what `answer` is given, and the messages before it are reasoning. */
  constructor(turnId: string, mode: TextMode) {
    this.#turnId = turnId;
    this.#mode = mode;
  }

  get callIds(): string[] {
    return [...this.#calls.keys()];
  }

  *add(event: GatewayEvent): Generator<Part> {
    switch (event.type) {
      case "text_start":
        yield* this.#endPassages();
        this.#message = { id: this.#idOf(event.cursor), held: [] };
        if (this.#mode === "live") yield* this.#begin(this.#message.id);
        return;
      case "text":
        if (this.#message && this.#mode === "live") yield this.#write(this.#message.id, event.text);
        else this.#message?.held.push(event.text);
        return;
      case "text_reset":
        return yield* this.#withdraw();
      case "thought":
        if (!this.#reasoningId) {
          this.#reasoningId = this.#idOf(event.cursor);
          yield { type: "reasoning-start", id: this.#reasoningId };
        }
        return yield { type: "reasoning-delta", id: this.#reasoningId, delta: event.text };
      case "attempt_ended":
        if (event.failure && event.failure.kind !== "truncated") yield* this.#withdraw();
        yield* this.#endReasoning();
        break;
      default:
    }
    for (const message of this.#fold.add(event)) {
      if (message.role === "tool") yield* this.#report(message);
    }
  }

  /** Ends the text with the turn's answer, unless that has already gone out. */
  *answer(text: string): Generator<Part> {
    if (this.#mode === "final") this.#message = undefined;
    yield* this.#endPassages();
    if (this.text !== "" || text === "") return;
    const id = this.#idOf("answer");
    yield* this.#begin(id);
    yield this.#write(id, text);
    yield { type: "text-end", id };
  }

  /** Short and plain, since the messages may go on to a provider that is strict about ids. */
  #idOf(place: number | string): string {
    return `${this.#turnId.slice(0, 13)}-${place}`.replace(".", "-");
  }

  *#begin(id: string): Generator<Part> {
    yield { type: "text-start", id };
    // The AI SDK joins the parts with nothing between them.
    if (this.text !== "") yield this.#write(id, "\n\n");
  }

  #write(id: string, delta: string): Part {
    this.text += delta;
    return { type: "text-delta", id, delta };
  }

  *#withdraw(): Generator<Part> {
    const id = this.#message?.id;
    this.#message = undefined;
    if (id && this.#mode === "live") yield { type: "text-end", id, providerMetadata: WITHDRAWN };
  }

  *#endReasoning(): Generator<Part> {
    if (this.#reasoningId) yield { type: "reasoning-end", id: this.#reasoningId };
    this.#reasoningId = undefined;
  }

  *#endPassages(): Generator<Part> {
    yield* this.#endReasoning();
    if (!this.#message) return;
    const { id, held } = this.#message;
    this.#message = undefined;
    if (this.#mode === "final") {
      yield { type: "reasoning-start", id };
      yield { type: "reasoning-delta", id, delta: held.join("") };
      return yield { type: "reasoning-end", id };
    }
    if (this.#mode === "messages") yield* this.#begin(id);
    for (const delta of held) yield this.#write(id, delta);
    yield { type: "text-end", id };
  }

  *#report(call: Message & ToolMessage): Generator<Part> {
    const { name: toolName, kind, title, status, output } = call;
    const toolCallId = this.#idOf(call.id);
    // Unless it is dynamic, the AI SDK marks a call of a tool that it was not given as invalid.
    const names = { toolCallId, toolName, dynamic: true };
    const hasEnded = this.#calls.get(toolCallId);
    if (hasEnded) return;
    this.#calls.set(toolCallId, status !== "running");
    if (hasEnded === undefined) {
      yield* this.#endPassages();
      const input = JSON.stringify(call.input ?? { title, paths: call.paths });
      const providerMetadata = { stitchwork: { kind, title } };
      yield { type: "tool-call", ...names, input, providerExecuted: true, providerMetadata };
    }
    if (status === "running") return;
    const isError = status !== "completed";
    yield { type: "tool-result", ...names, result: output ?? (isError ? status : ""), isError };
  }
}
