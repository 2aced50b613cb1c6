import { randomUUID } from "node:crypto";

import type {
  Billing,
  Conversation,
  ConversationOptions,
  Host,
  Prompt,
  TurnContext,
  TurnOutcome,
} from "@stitchwork/core/adapter";

import type { ClaudeProcess, ProcessListener } from "./claude-process.ts";
import { configPath } from "./cli.ts";
import { Gate } from "./gate.ts";
import type { ProjectInstructions } from "./instructions.ts";
import type { ControlRequest, Message } from "./protocol.ts";
import { Translator } from "./translator.ts";

/** Text in which the CLI would expand a `/command` or an `@path`. */
const EXPANDABLE = /^\s*\/|@/;

/** The folder in which the CLI has saved a long output. Its name cannot be told beforehand. */
const SAVED_OUTPUT = /(?<=saved to:? )\/.*?\/projects\/[\w-]+\/[\da-f-]{36}\/tool-results(?=\/)/;

/** A prompt and what was steered into it. The CLI may answer them in one result or in several. */
interface Turn {
  readonly context: TurnContext;
  readonly gate: Gate;
  readonly ended: PromiseWithResolvers<TurnOutcome>;
  /** The ids of the messages that have no answer yet. */
  readonly unanswered: Set<string>;
  /** The texts that were steered in and are still in the CLI's queue, by id. */
  readonly queued: Map<string, string>;
  /** Whether a result is still to come. */
  working: boolean;
  outcome?: TurnOutcome;
}

/** One Claude Code session, in a process of its own. */
export class ClaudeConversation implements Conversation, ProcessListener {
  readonly id: string;
  readonly resumable: boolean;
  readonly warnings: readonly string[] | undefined;
  readonly ownFolders: string[];
  readonly #projects: string;
  readonly #instructions: ProjectInstructions | undefined;
  readonly #claude: ClaudeProcess;
  readonly #options: ConversationOptions;
  readonly #translator: Translator;
  #turn: Turn | undefined;

  constructor(
    id: string,
    claude: ClaudeProcess,
    options: ConversationOptions,
    {
      billing,
      instructions,
      host,
    }: { billing: Billing; instructions?: ProjectInstructions; host: Host },
  ) {
    this.ownFolders = [configPath(host, "skills"), configPath(host, "plugins/cache")];
    this.#projects = configPath(host, "projects/");
    this.warnings = instructions?.found.warnings;
    this.#instructions = instructions;
    this.id = id;
    this.resumable = options.persist;
    this.#claude = claude;
    this.#options = options;
    this.#translator = new Translator(billing, { isResumed: options.resume !== undefined });
    claude.listener = this;
  }

  async prompt(prompt: Prompt, context: TurnContext): Promise<TurnOutcome> {
    for (const event of this.#translator.startTurn()) context.emit(event);
    context.signal.throwIfAborted();
    const turn: Turn = {
      context,
      gate: new Gate(this.#options, context, this.#instructions),
      ended: Promise.withResolvers(),
      unanswered: new Set(),
      queued: new Map(),
      working: false,
    };
    this.#send(prompt, turn);
    this.#turn = turn;
    context.signal.addEventListener("abort", this.#interrupt);
    try {
      return await turn.ended.promise;
    } finally {
      context.signal.removeEventListener("abort", this.#interrupt);
    }
  }

  async steer(prompt: Prompt): Promise<boolean> {
    const turn = this.#turn;
    if (!turn || turn.context.signal.aborted || turn.outcome?.failure) return false;
    turn.queued.set(this.#send(prompt, turn), prompt.text);
    return true;
  }

  onMessage(message: Message): void {
    const turn = this.#turn;
    for (const event of this.#translator.translate(message)) {
      const [saved] =
        (event.type === "tool" && SAVED_OUTPUT.exec(event.output?.slice(0, 2000) ?? "")) || [];
      if (saved?.startsWith(this.#projects) && !saved.includes("..")) this.ownFolders.push(saved);
      turn?.context.emit(event);
    }
    if (!turn) return;

    if (message.type === "command_lifecycle" && message.state === "started") {
      const text = turn.queued.get(message.command_uuid);
      if (text !== undefined) turn.context.emit({ type: "heard", text });
    }
    if (message.type === "command_lifecycle" && turn.unanswered.has(message.command_uuid)) {
      if (message.state === "started") turn.working = true;
      else if (message.state !== "queued") turn.unanswered.delete(message.command_uuid);
    } else if (message.type === "result") {
      turn.working = false;
      if (!turn.outcome?.failure) turn.outcome = this.#translator.outcome(message);
      for (const id of message.user_message_uuids ?? []) turn.unanswered.delete(id);
      // What was steered in would otherwise start a turn of its own.
      if (message.is_error && turn.unanswered.size > 0) this.#interrupt();
    }
    if (turn.working || turn.unanswered.size > 0) return;
    this.#turn = undefined;
    turn.ended.resolve(turn.outcome ?? {});
  }

  async onRequest(request: ControlRequest): Promise<object> {
    if (!this.#turn) throw new Error("No turn is running.");

    return this.#turn.gate.answer(request);
  }

  onExit(error: Error): void {
    this.#turn?.ended.reject(error);
    this.#turn = undefined;
  }

  #send({ text, attachments }: Prompt, turn: Turn): string {
    const uuid = randomUUID();
    const images = attachments.map(({ mediaType, data }) => ({
      type: "image",
      source: { type: "base64", media_type: mediaType, data },
    }));
    this.#claude.send({
      type: "user",
      uuid,
      parent_tool_use_id: null,
      message: { role: "user", content: [...images, { type: "text", text }] },
      // Only where needed, because it also drops the turn's listing of skills and tools.
      ...(EXPANDABLE.test(text) && { client_composed: true }),
    });
    turn.unanswered.add(uuid);
    return uuid;
  }

  readonly #interrupt = (): void => {
    // It fails only if the process has ended, which ends the turn too.
    this.#claude.request("interrupt", { cancel_queued: true }).catch(() => {});
  };
}
