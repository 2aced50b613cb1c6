// Version 1 of the Agent Client Protocol. Only the types come from its SDK, so none of that is loaded.
import type { NewSessionResponse, ToolCallUpdate } from "@agentclientprotocol/sdk/unstable";

export const PROTOCOL_VERSION = 1;
export const AUTH_REQUIRED = -32000;

/** The answer to opening, loading or resuming a session. */
export interface SessionResponse extends Partial<NewSessionResponse> {
  /** From before `configOptions`, and still all that some agents send. */
  readonly models?: { readonly currentModelId: string } | null;
}

/** What is known of a tool call, from all its updates. */
export type ToolCall = { [Field in keyof ToolCallUpdate]: NonNullable<ToolCallUpdate[Field]> };
