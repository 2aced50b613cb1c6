import type { ContentBlock, PromptResponse } from "@agentclientprotocol/sdk/unstable";
import type {
  Conversation,
  Host,
  Prompt,
  TurnContext,
  TurnOutcome,
} from "@stitchwork/core/adapter";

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
  readonly retriesSilently: boolean;
  readonly warnings: readonly string[] | undefined;
  readonly #connection: Connection;
  readonly #session: Session;
  readonly #habits: AcpHabits;
  readonly #host: Host;
  #instructions: string | undefined;
  /** The last count of an agent that counts the whole session. */
  #counted: PromptResponse["usage"];

  constructor(
    connection: Connection,
    session: Session,
    habits: AcpHabits,
    launch: Launch,
    host: Host,
  ) {
    this.#host = host;
    this.id = session.id;
    this.resumable = canResume(connection);
    this.retriesSilently = !habits.announcesRetries?.(connection.agent);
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
      const stated = turn.onResponse({ ...response, usage: this.#usageOfTurn(response.usage) });
      turn.release();
      const failure =
        stated ??
        failureOfStop(response.stopReason, turn.isInAnswer) ??
        (turn.isInAnswer ? undefined : this.#habits.explainSilence?.(sessionId, this.#host));
      // An agent may drop a prompt that failed from its history, and the instructions with it.
      if (!failure) this.#instructions = undefined;
      return { failure };
    } catch (error) {
      turn.release();
      return { failure: failureOfError(error) };
    } finally {
      context.signal.removeEventListener("abort", cancel);
      turns.delete(sessionId);
    }
  }

  #usageOfTurn(usage: PromptResponse["usage"]): PromptResponse["usage"] {
    if (!usage || !this.#habits.countsWholeSession) return usage;
    const before: Record<string, unknown> = { ...this.#counted };
    this.#counted = usage;
    const counts = Object.entries(usage).flatMap(([name, count]) =>
      typeof count === "number"
        ? [[name, Math.max(0, count - Number(before[name] ?? 0))] as const]
        : [],
    );
    return { ...usage, ...Object.fromEntries(counts) };
  }

  #blocksOf({ text, attachments }: Prompt, context: TurnContext): ContentBlock[] {
    const blocks: ContentBlock[] = [];
    if (this.#instructions) blocks.push({ type: "text", text: `${this.#instructions}\n\n` });
    if (this.#instructions || LOOKS_LIKE_COMMAND.test(text)) {
      blocks.push({ type: "text", text: NOT_A_COMMAND });
    }
    blocks.push({ type: "text", text });

    const takes = this.#connection.agent.agentCapabilities?.promptCapabilities;
    for (const [type, files] of Map.groupBy(attachments, ({ mediaType }): "audio" | "image" =>
      /^audio\//i.test(mediaType) ? "audio" : "image",
    )) {
      if (takes?.[type]) {
        blocks.push(...files.map(({ mediaType, data }) => ({ type, mimeType: mediaType, data })));
      } else {
        const what = type === "audio" ? "audio, so none was" : "images, so none were";
        context.emit({ type: "warning", message: `The agent takes no ${what} sent.` });
      }
    }
    return blocks;
  }
}
