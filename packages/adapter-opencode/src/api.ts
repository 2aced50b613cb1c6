// The part of OpenCode's HTTP API that the adapter uses. `GET /doc` serves the whole of it.

/** The last rule that matches decides. */
export interface Rule {
  readonly permission: string;
  readonly pattern: string;
  readonly action: "allow" | "ask" | "deny";
}

export interface Agent {
  readonly name: string;
  readonly mode: "primary" | "subagent" | "all";
  readonly hidden?: boolean;
  readonly permission: readonly Rule[];
}

export interface Session {
  readonly id: string;
  readonly parentID?: string;
  readonly permission?: readonly Rule[];
}

export interface VendorError {
  readonly name: string;
  readonly data?: {
    readonly message?: string;
    readonly statusCode?: number;
    readonly responseBody?: string;
  };
}

/** The parts are disjoint: input leaves out the cache, and output leaves out reasoning. */
export interface Tokens {
  readonly input: number;
  readonly output: number;
  readonly reasoning: number;
  readonly cache: { readonly read: number; readonly write: number };
}

export interface Message {
  readonly id: string;
  readonly role: "user" | "assistant";
  readonly time: { readonly created: number; readonly completed?: number };
  readonly providerID?: string;
  readonly modelID?: string;
  /** True on the message in which OpenCode compacts the history. */
  readonly summary?: unknown;
  /** Why the model stopped. */
  readonly finish?: string;
  readonly error?: VendorError;
  readonly structured?: unknown;
}

/** What a tool says about the files that it changes, and the session that it starts. */
export interface ToolMetadata {
  readonly filepath?: string;
  readonly diff?: string;
  readonly files?: readonly { readonly filePath: string; readonly movePath?: string }[];
  readonly command?: string;
  readonly sessionId?: string;
}

export interface ToolPart {
  readonly type: "tool";
  readonly tool: string;
  readonly callID: string;
  readonly state: {
    readonly status: "pending" | "running" | "completed" | "error";
    readonly input: Readonly<Record<string, unknown>>;
    readonly metadata?: ToolMetadata;
    readonly output?: string;
    readonly error?: string;
  };
}

export type Part = { readonly id: string; readonly messageID: string } & (
  | ToolPart
  | { readonly type: "text" | "reasoning" | "step-start" }
  | { readonly type: "step-finish"; reason: string; tokens: Tokens; cost: number }
);

export interface PermissionRequest {
  readonly id: string;
  readonly permission: string;
  readonly patterns: readonly string[];
  readonly metadata: ToolMetadata & Readonly<Record<string, unknown>>;
  readonly tool?: { readonly callID: string };
}

export interface QuestionRequest {
  readonly id: string;
  readonly questions: readonly {
    readonly question: string;
    readonly options: readonly { readonly label: string }[];
    readonly multiple?: boolean;
  }[];
}

export interface RetryStatus {
  readonly type: "retry";
  readonly message: string;
  readonly next: number;
  /** Set for the limits of OpenCode's own plans. */
  readonly action?: { readonly reason: string };
}

interface EventProperties {
  "session.created": { info: Session };
  "session.status": { status: RetryStatus | { type: "busy" | "idle" } };
  "session.error": { error?: VendorError };
  "message.updated": { info: Message };
  "message.part.updated": { part: Part };
  "message.part.delta": { messageID: string; partID: string; field: string; delta: string };
  "permission.asked": PermissionRequest;
  "question.asked": QuestionRequest;
}

/** An event about one session. */
export type SessionEvent = {
  [Type in keyof EventProperties]: {
    readonly type: Type;
    readonly properties: EventProperties[Type] & { readonly sessionID: string };
  };
}[keyof EventProperties];

export function totalOf({ input, output, reasoning, cache }: Tokens): number {
  return input + output + reasoning + cache.read + cache.write;
}
