import {
  addressOf,
  type AgentEvent,
  type Conversation,
  type ConversationOptions,
  type Host,
  type Prompt,
  type TurnContext,
  type TurnOutcome,
} from "@stitchwork/core/adapter";

import { ownFolders, refuseUntrustedPlugins } from "./config.ts";
import { projectInstructions } from "./instructions.ts";
import { type OpenSession, Turn } from "./turn.ts";

const NOT_REPLACED: AgentEvent = {
  type: "warning",
  message: "OpenCode keeps its own system prompt, so yours was added to it.",
};

/** What a conversation is made of. */
export interface Parts {
  readonly open: OpenSession;
  /** The agent whose rules the session has. */
  readonly agent: string | undefined;
  /** The model's level of effort. */
  readonly variant: string | undefined;
  readonly options: ConversationOptions;
  readonly host: Host;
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
  #instructions: string | undefined;
  #isWorthKeeping: boolean;

  constructor(parts: Parts) {
    this.id = parts.open.id;
    this.ownFolders = ownFolders(parts.host);
    this.#parts = parts;
    this.#isWorthKeeping = parts.options.resume !== undefined;
  }

  async prompt(prompt: Prompt, context: TurnContext): Promise<TurnOutcome> {
    const { open, options, host, notices } = this.#parts;
    // It is a prompt that loads them, and they may have come since the conversation was opened.
    refuseUntrustedPlugins(options, host);
    for (const notice of notices) context.emit(notice);
    if (typeof options.systemPrompt === "string") context.emit(NOT_REPLACED);
    // Read for each prompt, as OpenCode does with the files of a trusted project.
    const found = options.trusted ? undefined : projectInstructions(options.cwd, host);
    for (const message of found?.warnings ?? []) context.emit({ type: "warning", message });
    this.#instructions = found?.text;
    this.#isWorthKeeping = options.persist;
    this.#turn = new Turn(open, context);
    try {
      return await this.#turn.run(this.#bodyOf(prompt));
    } finally {
      this.#turn = undefined;
    }
  }

  async steer(prompt: Prompt): Promise<boolean> {
    return this.#turn?.steer(prompt.text, this.#bodyOf(prompt)) ?? false;
  }

  async close(): Promise<void> {
    const { call, id } = this.#parts.open;
    try {
      // A shell tool outlives the server unless its session is aborted.
      if (this.#turn) await call(`POST /session/${id}/abort`);
      if (!this.#isWorthKeeping) await call(`DELETE /session/${id}`);
    } finally {
      await this.#parts.release();
    }
  }

  #bodyOf({ text, attachments }: Prompt): object {
    const { model, schema, systemPrompt } = this.#parts.options;
    const callers = typeof systemPrompt === "string" ? systemPrompt : systemPrompt?.append;
    const [providerID, ...modelPath] = model?.split("/") ?? [];
    const images = attachments.map((image) => ({
      type: "file",
      mime: image.mediaType,
      filename: image.name,
      url: addressOf(image),
    }));
    return {
      agent: this.#parts.agent,
      variant: this.#parts.variant,
      parts: [{ type: "text", text }, ...images],
      model: model && { providerID, modelID: modelPath.join("/") },
      system: [this.#instructions, callers].filter(Boolean).join("\n\n") || undefined,
      format: schema && { type: "json_schema", schema },
    };
  }
}
