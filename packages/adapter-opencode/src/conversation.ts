import {
  type AgentEvent,
  type Conversation,
  type Prompt,
  type TurnContext,
  type TurnOutcome,
} from "@stitchwork/core/adapter";

import { ownFolders } from "./config.ts";
import type { Generation, Place, Session, Turn } from "./generation.ts";
import { projectInstructions } from "./instructions.ts";

const NOT_REPLACED: AgentEvent = {
  type: "warning",
  message: "OpenCode keeps its own system prompt, so yours was added to it.",
};

/** What a conversation is made of. */
export interface Parts extends Place {
  readonly generation: Generation;
  readonly session: Session;
  /** What to report at the start of each turn. */
  readonly notices: readonly AgentEvent[];
  /** Gives back what the conversation holds on the server. */
  release(): Promise<void>;
}

export class OpencodeConversation implements Conversation {
  readonly id: string;
  readonly resumable = true;
  readonly ownFolders: readonly string[];
  readonly #parts: Parts;
  #turn: Turn | undefined;
  #isWorthKeeping: boolean;

  constructor(parts: Parts) {
    this.id = parts.session.id;
    this.ownFolders = ownFolders(parts.host);
    this.#parts = parts;
    this.#isWorthKeeping = parts.options.resume !== undefined;
  }

  async prompt(prompt: Prompt, context: TurnContext): Promise<TurnOutcome> {
    const { generation, session, options, host, notices } = this.#parts;
    // It is a prompt that loads them, and they may have come since the conversation was opened.
    generation.refuseProject?.(options, host);
    for (const notice of notices) context.emit(notice);
    if (typeof options.systemPrompt === "string") context.emit(NOT_REPLACED);
    // Read for each prompt, as OpenCode does with the files of a trusted project.
    const found = options.trusted ? undefined : projectInstructions(options.cwd, host);
    for (const message of found?.warnings ?? []) context.emit({ type: "warning", message });
    this.#isWorthKeeping = options.persist;
    this.#turn = session.newTurn(context, found?.text);
    try {
      return await this.#turn.run(prompt);
    } finally {
      this.#turn = undefined;
    }
  }

  async steer(prompt: Prompt): Promise<boolean> {
    return this.#turn?.steer(prompt) ?? false;
  }

  async close(): Promise<void> {
    try {
      // A shell tool outlives the server unless its session is aborted.
      await this.#turn?.stop();
      if (!this.#isWorthKeeping) await this.#parts.call(`DELETE /session/${this.id}`);
    } finally {
      await this.#parts.release();
    }
  }
}
