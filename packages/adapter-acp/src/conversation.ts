import type { ContentBlock, PromptResponse } from "@agentclientprotocol/sdk/unstable";
import type { Conversation, Prompt, TurnContext, TurnOutcome } from "@stitchwork/core/adapter";

import type { Connection } from "./connection.ts";
import { failureOfError, failureOfStop } from "./failures.ts";
import type { AcpHabits, Launch } from "./habits.ts";
import { canResume, type Session } from "./session.ts";
import { AcpTurn } from "./turn.ts";

/** Agents run a prompt that starts like this as a command of their own. */
const LOOKS_LIKE_COMMAND = /^\s*[/$!]/;
const NOT_A_COMMAND = "The user's message follows.\n\n";

export class AcpConversation implements Conversation {
  readonly id: string;
  readonly resumable: boolean;
  readonly warnings: readonly string[] | undefined;
  readonly #connection: Connection;
  readonly #session: Session;
  readonly #habits: AcpHabits;
  #instructions: string | undefined;

  constructor(connection: Connection, session: Session, habits: AcpHabits, launch: Launch) {
    this.id = session.id;
    this.resumable = canResume(connection);
    this.#connection = connection;
    this.#session = session;
    this.#habits = habits;
    this.#instructions = launch.instructions;
    this.warnings = launch.warnings;
  }

  async prompt(prompt: Prompt, context: TurnContext): Promise<TurnOutcome> {
    if (context.signal.aborted) return {};
    const { peer, turns } = this.#connection;
    const sessionId = this.id;
    const turn = new AcpTurn(context, this.#habits);
    const cancel = (): void => peer.notify("session/cancel", { sessionId });

    for (const notice of this.#session.notices) context.emit(notice);
    turns.set(sessionId, turn);
    context.signal.addEventListener("abort", cancel);
    try {
      const params = { sessionId, prompt: this.#blocksOf(prompt, context) };
      const response = await peer.request<PromptResponse>("session/prompt", params);
      turn.onResponse(response);
      // An agent may drop a prompt that failed from its history, and the instructions with it.
      if (response.stopReason === "end_turn") this.#instructions = undefined;
      return { failure: failureOfStop(response.stopReason, turn.isInAnswer) };
    } catch (error) {
      return { failure: failureOfError(error) };
    } finally {
      context.signal.removeEventListener("abort", cancel);
      turns.delete(sessionId);
    }
  }

  #blocksOf({ text, attachments }: Prompt, context: TurnContext): ContentBlock[] {
    const blocks: ContentBlock[] = [];
    if (this.#instructions) blocks.push({ type: "text", text: `${this.#instructions}\n\n` });
    if (this.#instructions || LOOKS_LIKE_COMMAND.test(text)) {
      blocks.push({ type: "text", text: NOT_A_COMMAND });
    }
    blocks.push({ type: "text", text });

    if (this.#connection.agent.agentCapabilities?.promptCapabilities?.image) {
      for (const { mediaType, data } of attachments) {
        blocks.push({ type: "image", mimeType: mediaType, data });
      }
    } else if (attachments.length > 0) {
      context.emit({ type: "warning", message: "The agent takes no images, so none were sent." });
    }
    return blocks;
  }
}
