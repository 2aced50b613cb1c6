import { isOpenEnded } from "../model/action.ts";
import type { AgentEvent } from "../model/agent-events.ts";
import type { EventBody } from "../model/events.ts";
import { MAX_MESSAGE_LENGTH, MessageFold } from "../model/transcript.ts";

/** What an agent says and does in one attempt. It also marks where each message starts and ends. */
export class AttemptWork {
  readonly #number: number;
  readonly #fold = new MessageFold();
  readonly #runningTools = new Set<string>();
  readonly #seenTools = new Set<string>();
  /** The message that is streaming: the agent's id for it, and the session's. */
  #open: { readonly given: string | undefined; readonly messageId: string } | undefined;
  #messages = 0;
  #answer = "";
  #characters = 0;
  readonly #commands = new Set<string>();

  constructor(number: number) {
    this.#number = number;
  }

  /** Whether the agent has said or done anything. */
  get begun(): boolean {
    return this.#characters > 0 || this.#seenTools.size > 0;
  }

  /** The last message. */
  get answer(): string {
    return this.#answer.slice(-MAX_MESSAGE_LENGTH);
  }

  get answerWasCut(): boolean {
    return this.#answer.length > MAX_MESSAGE_LENGTH;
  }

  /** Every character of text and thought, for an estimate of tokens. */
  get characters(): number {
    return this.#characters;
  }

  get isInTool(): boolean {
    return this.#runningTools.size > 0;
  }

  /** Whether an event only adds to a call that has ended. */
  isAfterword(event: AgentEvent): boolean {
    return (
      event.type === "tool" &&
      event.status !== "running" &&
      this.#seenTools.has(event.id) &&
      !this.#runningTools.has(event.id)
    );
  }

  /** Whether a tool ran that may have left processes behind. */
  get ranCommands(): boolean {
    return this.#commands.size > 0;
  }

  /** The events of the session that an agent's event stands for. */
  add(event: AgentEvent): EventBody[] {
    const events = this.#withBoundaries(event);
    for (const each of events) {
      const [message] = this.#fold.add({ cursor: 0, at: 0, sessionId: "", ...each });
      if (message?.role === "assistant") this.#answer = message.text;
    }
    if (event.type === "text" || event.type === "thought") this.#characters += event.text.length;
    if (event.type === "tool") {
      this.#seenTools.add(event.id);
      // A command may turn out to be a read.
      if (isOpenEnded(event.kind)) this.#commands.add(event.id);
      else this.#commands.delete(event.id);
      if (event.status === "running") this.#runningTools.add(event.id);
      else this.#runningTools.delete(event.id);
    }
    return events;
  }

  /** Ends the message that is streaming, if one is. */
  endMessage(type: "text_end" | "text_reset" = "text_end"): EventBody[] {
    const open = this.#open;
    this.#open = undefined;
    return open ? [{ type, messageId: open.messageId }] : [];
  }

  #withBoundaries(event: AgentEvent): EventBody[] {
    switch (event.type) {
      case "text": {
        if (event.text === "") return [];
        if (this.#open && this.#open.given === event.messageId) {
          return [{ ...event, messageId: this.#open.messageId }];
        }
        const ending = this.endMessage();
        const messageId = `${this.#number}.${++this.#messages}`;
        this.#open = { given: event.messageId, messageId };
        return [...ending, { type: "text_start", messageId }, { ...event, messageId }];
      }
      case "text_reset":
        return this.endMessage("text_reset");
      case "tool":
        return this.#seenTools.has(event.id) ? [event] : [...this.endMessage(), event];
      case "step":
        return [];
      default:
        return [event];
    }
  }
}
