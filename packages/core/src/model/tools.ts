// Functions in the caller's process that an agent may call. The AI SDK's `tool()` has this shape.
import type { JsonSchema } from "./input.ts";
import type { StandardSchema } from "./standard-schema.ts";

/** What the AI SDK's `jsonSchema()` and `zodSchema()` give. */
export interface WrappedSchema<Input = unknown> {
  readonly _type: Input;
  readonly jsonSchema: object | PromiseLike<object>;
  readonly validate?: (value: unknown) => Parsed<Input> | PromiseLike<Parsed<Input>>;
}

type Parsed<Input> =
  | { readonly success: true; readonly value: Input }
  | { readonly success: false; readonly error: Error };

/** Describes an object. A Standard Schema, such as zod's, and the AI SDK's schemas also type it. */
export type ToolSchema<Input = unknown> =
  | StandardSchema<Input>
  | WrappedSchema<Input>
  | (() => WrappedSchema<Input>)
  | JsonSchema;

/** What a tool is told of one call. */
export interface ToolCallOptions {
  /** Unique to this call. */
  readonly toolCallId: string;
  /** Aborts when the attempt ends or is stopped, or the agent gives up on the call. */
  readonly signal: AbortSignal;
  /** The same signal, under the AI SDK's name. */
  readonly abortSignal: AbortSignal;
  /** Empty. The AI SDK's tools expect this and `context`. */
  readonly messages: never[];
  readonly context: Record<string, never>;
}

/** A function of yours that the agent may call. */
export interface HostTool<Input = unknown> {
  /** Tells the model what it is for. */
  readonly description?: string | Method<[options: Pick<ToolCallOptions, "context">], string>;
  /** Arguments that do not fit never reach `execute`. */
  readonly inputSchema: ToolSchema<Input>;
  /**
   * The model gets a string as it is, anything else as JSON, and what is thrown as an error. It is
   * optional only because it is so in the AI SDK's type: a tool without it is refused.
   */
  execute?(input: Input, options: ToolCallOptions): unknown;
  /** Puts the call to `onPermission` first, whatever the mode. */
  readonly needsApproval?:
    | boolean
    | Method<[input: Input, options: ToolCallOptions], boolean | PromiseLike<boolean>>;
  /** Turns the output into what the model sees, such as an image, as in the AI SDK. */
  toModelOutput?(call: { toolCallId: string; input: Input; output: unknown }): unknown;
}

/** Declared as a method, so that a tool of any input is a `HostTool`. */
type Method<Args extends unknown[], Result> = { call(...args: Args): Result }["call"];

/** Tools by their names. `Inputs` has the type of each one's arguments, and is inferred. */
export type HostTools<Inputs = Record<string, unknown>> = {
  readonly [Name in keyof Inputs]: HostTool<Inputs[Name]>;
};
