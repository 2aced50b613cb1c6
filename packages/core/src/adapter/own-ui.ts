// The part of the adapter contract that is about the vendor's own terminal UI, and its records.
import type { Failure } from "../model/failure.ts";
import type { Attachment } from "../model/input.ts";
import type { MessageBody } from "../model/message.ts";
import type { ProcessSpec } from "../process/agent-process.ts";
import type { Host } from "../process/host.ts";

/** A spent plan, as the vendor's records show it. */
export interface RecordedLimit {
  readonly failure: Failure;
  /** When it was met, in epoch milliseconds. */
  readonly at: number;
}

/** One conversation in the vendor's store. */
export interface StoredConversation {
  readonly id: string;
  readonly updatedAt: number;
  /** The user's first message, whole. */
  readonly firstPrompt: string;
  /** Set if the last thing that happened in it was a refusal. */
  readonly limit?: RecordedLimit;
  /** True if it is still open, and the agent may go on by itself. */
  readonly isOpen?: boolean;
}

/** Which conversations are wanted. */
export interface StoreQuery {
  readonly cwd: string;
  /** The start of an id, or "". */
  readonly prefix: string;
  /** Those that were last changed before this time may be left out. */
  readonly since: number;
}

/** Reads the conversations that the CLI has recorded. It changes nothing there. */
export interface ConversationStore {
  /** A folder's conversations latest first, without those of subagents. Core stops early. */
  list(
    query: StoreQuery,
    host: Host,
  ): Iterable<StoredConversation> | AsyncIterable<StoredConversation>;
  /**
   * What still stands of a conversation, from its very start, or undefined if it is gone. A `user`
   * message holds only what the user said, or a handover as it was given.
   */
  read(
    conversation: { readonly id: string; readonly cwd: string },
    host: Host,
  ): MessageBody[] | undefined | Promise<MessageBody[] | undefined>;
}

/** How a UI is to start. */
export interface UiOptions {
  readonly cwd: string;
  readonly model?: string;
  /** The user's own arguments for the CLI. */
  readonly args: readonly string[];
  /** A first message, which may go on the command line. */
  readonly prompt?: string;
  /** What must reach the model before that, as the user's message. It goes neither there nor into the project. */
  readonly handover?: { readonly text: string; readonly attachments: readonly Attachment[] };
  /** Makes a private folder that lasts as long as the UI. */
  readonly folder: () => string;
}

/** The command that opens a UI, and how to learn that it has met a limit. */
export interface UiLaunch extends Omit<ProcessSpec, "cwd"> {
  /** What the agent will not get. */
  readonly warnings?: readonly string[];
  /** Called twenty times a second, with a way to get the ids of the UI's processes. */
  findLimit(pids: () => number[]): (RecordedLimit & { readonly id: string }) | undefined;
}

/** Opens the vendor's own terminal UI. */
export interface OwnUi {
  /** It sees to the billing rule, and leaves the rest of the user's settings as they are. */
  launch(options: UiOptions, host: Host): Promise<UiLaunch>;
  /** For a UI that asks nobody for trust: a file of this project through which it would run code. */
  untrustedCode?(cwd: string, host: Host): string | undefined;
}
