import type { ContentBlock } from "@agentclientprotocol/sdk";
import type {
  EventOf,
  GatewayEvent,
  Message,
  PermissionRequest,
  Sessions,
  Turn,
  UserMessage,
} from "@stitchwork/core";
import { messageOf } from "@stitchwork/core/base";
import { MessageFold, occasionOf } from "@stitchwork/core/transcript";

import type { Editor } from "./editor.ts";
import { ToolCards } from "./tool-cards.ts";

const CHUNKS = {
  user: "user_message_chunk",
  assistant: "agent_message_chunk",
  thought: "agent_thought_chunk",
} as const;

/** Shows a thread in the editor, as it happens or as it was, and brings back the user's answers. */
export class ThreadView {
  readonly #editor: Editor;
  readonly #sessions: Sessions;
  readonly #cwd: string;
  /** An agent repeats its warnings in every turn. */
  readonly #warned = new Set<string>();
  /** For each request that the user has before them, what takes it away. */
  readonly #asking = new Map<string, AbortController>();
  #cards: ToolCards;
  #agent: string | undefined;
  /** The message whose text was the last thing shown. */
  #lastTextId: string | undefined;

  constructor(editor: Editor, sessions: Sessions, cwd: string) {
    this.#editor = editor;
    this.#sessions = sessions;
    this.#cwd = cwd;
    this.#cards = new ToolCards(cwd);
  }

  async replay(messages: readonly Message[]): Promise<void> {
    for (const message of messages) {
      if (message.role === "user") await this.#showUser(message);
      else if (message.role === "end") await this.#showEnd(message);
      else if (message.role !== "notice" || message.failover) await this.#show(message);
      this.#agent = message.agent ?? this.#agent;
    }
  }

  async follow(turn: Turn): Promise<void> {
    const fold = new MessageFold();
    this.#cards = new ToolCards(this.#cwd);
    this.#lastTextId = undefined;
    for await (const event of turn) {
      await this.#react(event);
      for (const message of fold.add(event)) {
        // The fold gives a growing message whole, and the editor takes only what is new.
        const isPiece = event.type === "text" || event.type === "thought";
        await this.#show(isPiece ? ({ ...message, text: event.text } as Message) : message);
      }
    }
    for (const update of this.#cards.leftOver()) await this.#editor.show(update);
  }

  async #react(event: GatewayEvent): Promise<void> {
    switch (event.type) {
      case "failover":
        this.#agent = event.to;
        return;
      case "attempt":
        return this.#announce(event);
      case "text_reset":
        return this.#say("That answer broke off.");
      case "permission_requested":
        return void this.#ask(event.request);
      case "permission_resolved":
        this.#asking.get(event.request.id)?.abort();
        if (!event.request.questions) await this.#editor.show(this.#cards.ask(event.request));
        return;
      default:
    }
  }

  /** An agent whose limit is known is passed over with no failover. */
  async #announce({ agent }: EventOf<GatewayEvent, "attempt">): Promise<void> {
    const before = this.#agent ?? agent;
    this.#agent = agent;
    if (before !== agent) await this.#say(`${agent} takes over from ${before}.`);
  }

  async #show(message: Message): Promise<void> {
    switch (message.role) {
      case "assistant": {
        if (message.text === "") return;
        // An editor may join two messages that nothing stands between.
        const gap = (this.#lastTextId ?? message.id) === message.id ? "" : "\n\n";
        this.#lastTextId = message.id;
        return this.#write(message, { type: "text", text: gap + message.text });
      }
      case "thought":
        return this.#write(message, { type: "text", text: message.text });
      case "tool":
        if (message.status === "running") this.#lastTextId = undefined;
        return this.#editor.show(this.#cards.report(message));
      case "plan":
        return this.#editor.show({
          sessionUpdate: "plan",
          entries: message.steps.map(({ text, status }) => ({
            content: text,
            status,
            priority: "medium",
          })),
        });
      case "notice": {
        const { topic, text } = message;
        if (topic === "failover" || topic === "waiting") return this.#say(text);
        if ((topic !== "warning" && topic !== "retry") || this.#warned.has(text)) return;
        if (topic === "warning") this.#warned.add(text);
        return this.#editor.warn(text);
      }
      default:
    }
  }

  async #showUser(message: Message & UserMessage): Promise<void> {
    const { text, attachments = [], via, state } = message;
    this.#cards = new ToolCards(this.#cwd);
    this.#lastTextId = undefined;
    if (state || text === "") return;
    await this.#write(message, {
      type: "text",
      text: via ? `(${occasionOf(message)}) ${text}` : text,
    });
    for (const { mediaType: mimeType, data } of attachments) {
      await this.#write(message, { type: "image", mimeType, data });
    }
  }

  async #showEnd({ result: { failure } }: Message & { role: "end" }): Promise<void> {
    if (failure) await this.#say(failure.message);
  }

  #write(
    { id, role }: { id: string; role: keyof typeof CHUNKS },
    content: ContentBlock,
  ): Promise<void> {
    return this.#editor.show({ sessionUpdate: CHUNKS[role], messageId: id, content });
  }

  #say(line: string): Promise<void> {
    this.#lastTextId = undefined;
    return this.#editor.say(line);
  }

  /** It never rejects, and the turn's other events go on meanwhile. */
  async #ask(request: PermissionRequest): Promise<void> {
    const asking = new AbortController();
    this.#asking.set(request.id, asking);
    const put = async (): ReturnType<Editor["askQuestions"]> => {
      if (request.questions) return this.#editor.askQuestions(request.questions, asking.signal);
      const update = this.#cards.ask(request);
      const { sessionUpdate: _kind, ...card } = update;
      await this.#editor.show(update);
      return this.#editor.askPermission(request, card, asking.signal);
    };
    const decision = await put().catch((error: unknown) => ({
      unanswered: `the editor could not ask (${messageOf(error).slice(0, 200)})`,
    }));
    this.#asking.delete(request.id);
    try {
      this.#sessions.respond(request.id, decision);
    } catch {
      // It has expired or was cancelled meanwhile, and the agent has been told so.
    }
  }
}
