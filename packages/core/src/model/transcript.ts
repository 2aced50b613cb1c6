// The one fold of events into messages. It has no dependencies, so that a page can use it.
import { isChange, type ToolAction } from "./action.ts";
import type { EventOf } from "./agent-events.ts";
import type { EventPlace, GatewayEvent } from "./events.ts";
import type {
  AgentMessage,
  Message,
  MessageBody,
  MessagePlace,
  ToolMessage,
  UserMessage,
} from "./message.ts";
import { noticeOf, undoText } from "./notices.ts";
import { type Denial, isGrant, type PermissionRequest } from "./permissions.ts";

export { formatDuration, formatTime } from "../base/format.ts";
export type * from "./message.ts";
export * from "./notices.ts";
export { GO_ON } from "./conversation.ts";
export * from "./window-text.ts";
export { traitsOf } from "./failure.ts";
export { isBilled } from "./quota.ts";

/** The longest message that is kept, in characters. Past it, the beginning is dropped. */
export const MAX_MESSAGE_LENGTH = 64 * 1024 * 1024;

type Passage = MessagePlace & AgentMessage;
type Call = MessagePlace & ToolMessage;

/**
 * Turns one session's events into messages, and keeps only those that are still growing. It may
 * start at any event.
 */
export class MessageFold {
  /** The prompts of the turns that have not started, by turn. */
  readonly #waiting = new Map<string | undefined, MessagePlace & UserMessage>();
  /** The attempt's calls that may still change, by the agent's id for them. */
  readonly #calls = new Map<string, Call>();
  #text: { readonly key: string | undefined; message: Passage } | undefined;
  #thought: Passage | undefined;
  #agent: string | undefined;
  #hasAnswer = false;
  #made = { cursor: -1, count: 0 };

  /** The messages that the event adds or replaces. A withdrawn message comes back with no text. */
  add(event: GatewayEvent): Message[] {
    switch (event.type) {
      case "history":
        return event.messages.map((body) => this.#make(event, body));
      case "queued": {
        const { prompt: text, attachments } = event;
        const message = this.#make(event, { role: "user", text, attachments, state: "queued" });
        this.#waiting.set(event.turnId, message);
        return [message];
      }
      case "started":
        this.#hasAnswer = false;
        return this.#leaveQueue(event, undefined);
      case "steered":
        return [
          this.#make(event, {
            role: "user",
            via: "steering",
            text: event.prompt,
            attachments: event.attachments,
          }),
        ];
      case "undo":
        return [this.#make(event, { role: "user", via: "undo", text: undoText(event.changes) })];
      case "text":
        return event.text ? [this.#addText(event)] : [];
      case "text_end":
        this.#text = undefined;
        return [];
      case "text_reset": {
        const withdrawn = this.#text?.message;
        this.#text = undefined;
        return withdrawn ? [{ ...withdrawn, text: "" }] : [];
      }
      case "thought":
        if (!event.text) return [];
        this.#thought = extended(
          this.#thought ?? this.#make(event, { role: "thought", text: "" }),
          event.text,
        );
        return [this.#thought];
      case "tool":
        return [this.#addCall(event)];
      case "denied":
        return [this.#deny(event)];
      case "plan":
        return [this.#make(event, { role: "plan", steps: event.steps })];
      case "attempt": {
        const stopped = this.#endAttempt();
        this.#agent = event.agent;
        this.#hasAnswer = false;
        return [...stopped, ...this.#notice(event)];
      }
      case "attempt_ended":
        return this.#endAttempt();
      case "permission_resolved": {
        const said = wordsOfUser(event.request);
        return said.length > 0 ? said.map((body) => this.#make(event, body)) : this.#notice(event);
      }
      case "result":
        return this.#endTurn(event);
      default:
        return this.#notice(event);
    }
  }

  #make<const Body extends MessageBody>(
    { cursor, at, turnId }: EventPlace,
    body: Body,
  ): MessagePlace & Body {
    const count = this.#made.cursor === cursor ? this.#made.count + 1 : 0;
    this.#made = { cursor, count };
    const agent = body.role === "user" ? undefined : this.#agent;
    return { id: `${cursor}.${count}`, at, turnId, agent, ...body };
  }

  #notice(event: GatewayEvent): Message[] {
    const notice = noticeOf(event);
    return notice ? [this.#make(event, notice)] : [];
  }

  #leaveQueue({ turnId }: EventPlace, state: UserMessage["state"]): Message[] {
    const prompt = this.#waiting.get(turnId);
    this.#waiting.delete(turnId);
    return prompt ? [{ ...prompt, state }] : [];
  }

  #addText(event: EventOf<GatewayEvent, "text">): Passage {
    if (!this.#text || this.#text.key !== event.messageId) {
      this.#text = {
        key: event.messageId,
        message: this.#make(event, { role: "assistant", text: "" }),
      };
    }
    this.#thought = undefined;
    this.#hasAnswer = true;
    return (this.#text.message = extended(this.#text.message, event.text));
  }

  #addCall(event: EventOf<GatewayEvent, "tool">): Call {
    const { id, kind, name, title, status, mcpServer, output, exitCode } = event;
    const known = this.#calls.get(id) ?? this.#calls.get(deniedKey(title));
    this.#calls.delete(deniedKey(title));
    if (!known) this.#text = this.#thought = undefined;

    // Each event has the call's whole state, but an agent may leave out what it has already said.
    const { paths = known?.paths, input = known?.input, diff = known?.diff } = event;
    const ending =
      known?.status === "denied"
        ? { status: known.status, output: known.output }
        : { status, output, exitCode };
    const body = {
      role: "tool",
      kind,
      name,
      title,
      mcpServer,
      paths,
      input,
      diff,
      ...ending,
    } as const;
    const call = known ? { ...known, ...body } : this.#make(event, body);
    // Enough stays for a repeat to find its place.
    this.#calls.set(
      id,
      status === "running"
        ? call
        : { ...call, input: undefined, diff: undefined, output: undefined },
    );
    return call;
  }

  /** A request names no call, so it is taken to be about the running one that does the same. */
  #deny(event: EventOf<GatewayEvent, "denied">): Call {
    const { kind, name, title, paths, message: output } = event.denial;
    const running = [...this.#calls].filter(([, call]) => call.status === "running");
    const [key = deniedKey(title), known] =
      running.find(([, call]) => isSameAction(call, event.denial)) ?? [];
    const ending = { status: "denied", output } as const;
    const call = known
      ? { ...known, ...ending }
      : this.#make(event, { role: "tool", kind, name, title, paths, ...ending });
    this.#calls.set(key, call);
    return call;
  }

  #endAttempt(): Call[] {
    const running = [...this.#calls.values()].filter(({ status }) => status === "running");
    this.#calls.clear();
    this.#text = this.#thought = undefined;
    return running.map((call) => ({ ...call, status: "stopped" }));
  }

  #endTurn(event: EventOf<GatewayEvent, "result">): Message[] {
    // A turn that never started has nothing to do with the one that is running.
    if (this.#waiting.has(event.turnId)) return this.#leaveQueue(event, "withdrawn");
    const { result } = event;
    const messages: Message[] = this.#endAttempt();
    // An agent may give a structured answer without writing any text.
    if (result.output && !this.#hasAnswer) {
      messages.push(this.#make(event, { role: "assistant", text: result.output }));
    }
    messages.push(this.#make(event, { role: "end", result }));
    this.#agent = undefined;
    return messages;
  }
}

/**
 * The messages that one session's events add up to, kept current as more events come.
 *
 * @example
 * const transcript = new Transcript();
 * for await (const event of gateway.stream({ prompt: "Explain src/" })) {
 *   transcript.add(event);
 *   draw(transcript.messages);
 * }
 */
export class Transcript {
  readonly #fold = new MessageFold();
  readonly #settled = new Map<string, Message>();
  readonly #queued = new Map<string, Message>();

  constructor(events: Iterable<GatewayEvent> = []) {
    for (const event of events) this.add(event);
  }

  /** In order. The prompts that still wait come last, so that each answer follows its own. */
  get messages(): Message[] {
    return [...this.#settled.values(), ...this.#queued.values()];
  }

  add(event: GatewayEvent): void {
    for (const message of this.#fold.add(event)) {
      const isQueued = message.role === "user" && message.state === "queued";
      const isWithdrawn = message.role === "assistant" && message.text === "";
      this.#queued.delete(message.id);
      if (isWithdrawn) this.#settled.delete(message.id);
      else (isQueued ? this.#queued : this.#settled).set(message.id, message);
    }
  }
}

function extended(passage: Passage, more: string): Passage {
  const text = passage.text + more;
  // Cutting copies the text, so it waits until there is a good deal to cut.
  return {
    ...passage,
    text: text.length > 1.5 * MAX_MESSAGE_LENGTH ? text.slice(-MAX_MESSAGE_LENGTH - 1) : text,
  };
}

/** Where a denied call waits for the agent to report it. */
function deniedKey(title: string): string {
  return `denied ${title}`;
}

/** A denial may name by a short path the file that the call names in full. */
function isSameAction(call: ToolAction, { name, title, paths: [path] = [] }: Denial): boolean {
  const isSameFile =
    isChange(call.kind) && path !== undefined && call.paths?.[0]?.endsWith(path) === true;
  return call.title === title || (call.name === name && isSameFile);
}

function wordsOfUser(request: PermissionRequest): UserMessage[] {
  const { questions = [], answers, outcome, reason = "", title } = request;
  if (answers) {
    return questions.map(({ question }, index) => ({
      role: "user",
      via: "answer",
      about: question,
      text: answers[index]?.join(", ") ?? "",
    }));
  }
  const isRefusal = outcome !== undefined && !isGrant(outcome) && request.unanswered === undefined;
  return isRefusal ? [{ role: "user", via: "refusal", about: title, text: reason }] : [];
}
