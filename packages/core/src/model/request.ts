import type { AroundVerify } from "./command.ts";
import type { ConversationRef } from "./conversation.ts";
import type { Attachment, JsonSchema, Metadata, SessionSettings, TurnInput } from "./input.ts";
import type { MessageBody } from "./message.ts";
import type { PermissionHandler } from "./permissions.ts";
import type { StandardSchema } from "./standard-schema.ts";
import type { HostTools } from "./tools.ts";

/** A Standard Schema that can give a JSON Schema, such as zod's, which types the answer; or a JSON Schema. */
export type OutputSchema<Data = unknown> = StandardSchema<Data> | JsonSchema | boolean;

/** How to set up a session. */
export interface SessionOptions<
  Data = unknown,
  Inputs = Record<string, unknown>,
> extends SessionSettings {
  /** Functions in this process that the agent may call. An agent that cannot take them is not used. */
  readonly tools?: HostTools<Inputs>;
  /** More variables for the agent, its commands and `verify`. Undefined removes one. They are never stored. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** Your own JSON, which comes back on every event and result. No agent sees it. */
  readonly metadata?: Metadata;
  /** Every answer is validated against it, and comes back as `data`. */
  readonly schema?: OutputSchema<Data>;
  /** Answers what the mode does not approve, and the agent's questions. */
  readonly onPermission?: PermissionHandler;
  /** Wraps each run of `verify`. What it throws fails the turn. */
  readonly aroundVerify?: AroundVerify;
  /** Messages to start from, such as another session's `transcript()`. */
  readonly history?: readonly MessageBody[];
  /** A conversation to start from, as `gateway.conversations` lists it. */
  readonly from?: ConversationRef;
}

/** An image: a file's path, from the session's folder; its bytes; or base64 with a media type. */
export type ImageSource =
  | string
  | Uint8Array
  | { readonly path: string }
  | { readonly data: Uint8Array; readonly name?: string; readonly mediaType?: string }
  | Attachment;

/** What a caller says in one turn. */
export interface TurnRequest extends Omit<TurnInput, "attachments"> {
  /** Up to 32 images. */
  attachments?: readonly ImageSource[];
}

/** One message to a session. */
export interface SendRequest extends TurnRequest {
  /** Cancels the turn. */
  readonly signal?: AbortSignal;
  /** Your own JSON, which comes back on the turn's events and result, on top of the session's. */
  readonly metadata?: Metadata;
}

/** All that a run takes beside its task. */
export interface RunOptions<Data = unknown, Inputs = Record<string, unknown>>
  extends Omit<SessionOptions<Data, Inputs>, "mode">, Omit<SendRequest, "prompt" | "metadata"> {
  /** Follows up on an earlier conversation: its `sessionId`, or the start of that. */
  readonly resume?: string;
}

/** A task in the caller's own words. */
export interface PromptTask extends Pick<TurnInput, "prompt"> {
  readonly skill?: undefined;
  readonly input?: undefined;
}

/** A task that a skill describes. */
export interface SkillTask {
  /** The skill's name. */
  readonly skill: string;
  /** The text for the skill's `{{input}}`. */
  readonly input?: string;
  readonly prompt?: undefined;
}

/** A task for a session of one turn: a `prompt`, or a `skill` with its `input`. */
export type RunRequest<Data = unknown, Inputs = Record<string, unknown>> = RunOptions<
  Data,
  Inputs
> &
  (PromptTask | SkillTask);

/** A run's request in which the task may be missing. */
export type RunDraft = RunOptions & Partial<Record<"prompt" | "skill" | "input", string>>;
