import { randomUUID } from "node:crypto";

import { attach, type HubRequest, type Link, type Refusal, refusalOf } from "@stitchwork/hub";
import type { ToolChoice } from "@stitchwork/mcp/greeting";

import { type Id, isRequest, type Message, refusalTo } from "./messages.ts";
import { isSafeToRepeat, withKey } from "./repeats.ts";

// One client's traffic with a hub, which goes on through that hub's death.

const HANDSHAKE_ID = "stitchwork-handshake";

const LOST: Refusal = {
  code: "HUB_UNAVAILABLE",
  message: "The hub stopped during this call. Check what was done, and call again.",
  retryable: true,
};

/** The client's side of a channel. */
export interface Listener {
  /** `line` is the message as it arrived, where that can be passed on unchanged. */
  toClient(message: Message, line?: string): void;
  warn(text: string): void;
}

/** Carries messages to a hub and back, and attaches again when the link is lost. */
export class HubConnection {
  readonly request: HubRequest;
  readonly #initialize: Message | undefined;
  readonly #listener: Listener;
  readonly #calls = new Map<Id, { message: Message; isRepeat: boolean }>();
  /** The hub's open requests, under ids that no other hub's can be mistaken for. */
  readonly #questions = new Map<Id, Id>();
  #link: Promise<Link> | undefined;
  #isRetired = false;

  constructor(request: HubRequest, initialize: Message | undefined, listener: Listener) {
    this.request = request;
    this.#initialize = initialize;
    this.#listener = listener;
    void this.#attached();
  }

  /** Sends a request, and sees to it that the client gets one response. */
  call(request: Message & { id: Id }, isRepeat = false): void {
    const message = withKey(request, this.#tools);
    this.#calls.set(message.id, { message, isRepeat });
    this.#attached().then(
      (link) => this.#calls.has(message.id) && link.send(message),
      (error: unknown) => this.#finish(refusalTo(message, refusalOf(error))),
    );
  }

  /** Passes on the client's cancellation or response, if it is about this channel's traffic. */
  tell(message: Message): void {
    const cancelled = message.params?.requestId;
    const id = this.#questions.get(message.id ?? "");
    if (id !== undefined) {
      this.#questions.delete(message.id ?? "");
      this.#withLink((link) => link.send({ ...message, id }));
    } else if (cancelled !== undefined && this.#calls.delete(cancelled)) {
      this.#withLink((link) => link.send(message));
      this.#closeIfDone();
    }
  }

  /** Leaves the hub once every call has its response. */
  retire(): void {
    this.#isRetired = true;
    this.#closeIfDone();
  }

  get #tools(): ToolChoice {
    return this.request.options as ToolChoice;
  }

  #attached(): Promise<Link> {
    if (this.#link) return this.#link;
    this.#link = this.#attach();
    this.#link.catch((error: unknown) => {
      // The next call tries again, so a mended config needs no restart.
      this.#link = undefined;
      this.#listener.warn(refusalOf(error).message);
    });
    return this.#link;
  }

  async #attach(): Promise<Link> {
    const { link, notices } = await attach(this.request);
    for (const notice of notices) this.#listener.warn(notice);
    if (this.#initialize) {
      link.send({ ...this.#initialize, id: HANDSHAKE_ID });
      link.send({ jsonrpc: "2.0", method: "notifications/initialized" });
    }
    link.read((line) => this.#fromHub(JSON.parse(line) as Message, line));
    void link.closed.then(() => this.#onLoss());
    return link;
  }

  #fromHub(message: Message, line: string): void {
    if (message.method === undefined) return this.#finish(message, line);
    if (isRequest(message)) {
      const id = randomUUID();
      this.#questions.set(id, message.id);
      return this.#listener.toClient({ ...message, id });
    }
    if (message.method !== "notifications/cancelled") return this.#listener.toClient(message, line);
    this.#withdraw((id) => id === message.params?.requestId);
  }

  #finish(response: Message, line?: string): void {
    if (!this.#calls.delete(response.id ?? HANDSHAKE_ID)) return;
    this.#listener.toClient(response, line);
    this.#closeIfDone();
  }

  #withdraw(isMeant: (id: Id) => boolean): void {
    for (const [requestId, id] of this.#questions) {
      if (!isMeant(id)) continue;
      this.#questions.delete(requestId);
      this.#listener.toClient({ method: "notifications/cancelled", params: { requestId } });
    }
  }

  #onLoss(): void {
    this.#link = undefined;
    this.#withdraw(() => true);
    for (const [id, { message, isRepeat }] of this.#calls) {
      const isUnsafe = !isSafeToRepeat(message, this.#tools);
      // Only once, in case this very call is what ended the hub.
      if (isRepeat || isUnsafe) this.#finish(refusalTo(message, LOST));
      else this.call({ ...message, id }, true);
    }
    if (!this.#isRetired) void this.#attached();
  }

  #closeIfDone(): void {
    if (this.#isRetired && this.#calls.size === 0) this.#withLink((link) => link.close());
  }

  #withLink(use: (link: Link) => void): void {
    this.#link?.then(use, () => {});
  }
}
