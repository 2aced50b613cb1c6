// OpenCode's HTTP API. Only the types come from its SDK, so none of that is loaded.
import type { AssistantMessage, Event, SessionStatus } from "@opencode-ai/sdk/v2/types";

export type {
  Agent,
  AssistantMessage,
  Message,
  Part,
  PermissionRequest,
  PermissionRule as Rule,
  QuestionRequest,
  Session,
  ToolPart,
} from "@opencode-ai/sdk/v2/types";

/** What every error of the API may hold. */
export interface VendorError {
  readonly name: string;
  readonly data?: {
    readonly message?: string;
    readonly statusCode?: number;
    readonly responseBody?: string;
  };
}

/** What a tool says about the files that it changes, and the session that it starts. The API leaves it untyped. */
export interface ToolMetadata {
  readonly filepath?: string;
  readonly diff?: string;
  readonly files?: readonly { readonly filePath: string; readonly movePath?: string }[];
  readonly command?: string;
  readonly exit?: number | null;
  readonly sessionId?: string;
}

export type RetryStatus = Extract<SessionStatus, { type: "retry" }>;

/** An event about one session. */
export type SessionEvent = Extract<
  Event,
  { type: `${"session" | "message" | "permission" | "question" | "todo"}.${string}` }
>;

/** The parts are disjoint: input leaves out the cache, and output leaves out reasoning. */
export type Tokens = AssistantMessage["tokens"];

export function totalOf({ input, output, reasoning, cache }: Tokens): number {
  return input + output + reasoning + cache.read + cache.write;
}
