// OpenCode 1's HTTP API. Only the types come from its SDK, so none of that is loaded.
import type { Event, SessionStatus } from "@opencode-ai/sdk/v2/types";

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

export type RetryStatus = Extract<SessionStatus, { type: "retry" }>;

/** An event about one session. */
export type SessionEvent = Extract<
  Event,
  { type: `${"session" | "message" | "permission" | "question" | "todo"}.${string}` }
>;

/** What every error of the API may hold. */
export interface VendorError {
  readonly name: string;
  readonly data?: {
    readonly message?: string;
    readonly statusCode?: number;
    readonly responseBody?: string;
  };
}
