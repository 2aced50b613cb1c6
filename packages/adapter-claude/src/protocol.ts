// The parts of Claude Code's stream-json protocol that are used, after the Agent SDK's types.

export type ToolInput = Record<string, unknown>;

export type Block =
  | { type: "text"; text: string }
  | { type: "thinking"; thinking: string }
  | { type: "tool_use"; id: string; name: string; input: ToolInput }
  | { type: "tool_result"; tool_use_id: string; content?: string | Block[]; is_error?: boolean };

/** The API's counts. Cache reads and writes are not part of `input_tokens`. */
export interface ApiUsage {
  readonly input_tokens?: number | null;
  readonly output_tokens?: number | null;
  readonly cache_read_input_tokens?: number | null;
  readonly cache_creation_input_tokens?: number | null;
  /** The steps of one response. Only those of type `message` are in the counts above. */
  readonly iterations?: readonly (ApiUsage & { readonly type: string })[] | null;
}

interface ModelUsage {
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly cacheReadInputTokens: number;
  readonly cacheCreationInputTokens: number;
}

/** Utilization is a fraction, and times are Unix seconds. */
export interface RateLimitInfo {
  readonly status: "allowed" | "allowed_warning" | "rejected";
  readonly rateLimitType?: string;
  readonly resetsAt?: number;
  readonly utilization?: number;
  readonly overageStatus?: "allowed" | "allowed_warning" | "rejected";
  /** The plan is spent, and paid credits carry on. */
  readonly isUsingOverage?: boolean;
  /** The API itself says that it draws on paid credits. */
  readonly overageInUse?: boolean;
  readonly unifiedWindows?: Record<string, { utilization: number; resetsAt?: number }>;
}

export type StreamEvent =
  | { type: "message_start"; message: { id: string; model: string; usage: ApiUsage } }
  | { type: "content_block_delta"; delta: { text?: string; thinking?: string } }
  | { type: "message_delta"; usage: ApiUsage; delta?: { stop_reason?: string | null } }
  | { type: "message_stop" };

export interface AssistantMessage {
  readonly type: "assistant";
  readonly message: { id: string; model: string; content: Block[]; stop_reason?: string | null };
  readonly parent_tool_use_id: string | null;
  /** Set on a message that the CLI made up to report a failure. */
  readonly error?: string;
  readonly api_error_params?: { rate_limit_info?: RateLimitInfo; limit_model?: string };
}

export interface RetryMessage {
  readonly type: "system";
  readonly subtype: "api_retry";
  readonly error: string;
  readonly error_status: number | null;
  readonly retry_delay_ms: number;
  readonly usage_limit?: { rate_limit_type?: string; resets_at: number };
}

export interface ResultMessage {
  readonly type: "result";
  readonly subtype: string;
  readonly is_error: boolean;
  readonly result?: string;
  readonly errors?: string[];
  readonly api_error?: string;
  readonly api_error_status?: number | null;
  readonly terminal_reason?: string;
  readonly startup_failure_reason?: string;
  readonly structured_output?: unknown;
  readonly user_message_uuids?: string[];
  /** It leaves out subagents. */
  readonly usage: ApiUsage;
  /** The totals of the whole conversation. */
  readonly modelUsage?: Record<string, ModelUsage>;
  readonly model_usage_since_last_result?: Record<string, ModelUsage>;
}

export type Message =
  | AssistantMessage
  | RetryMessage
  | ResultMessage
  | { type: "system"; subtype: "status" }
  | { type: "system"; subtype: "informational"; content: string; prevent_continuation?: boolean }
  | { type: "system"; subtype: "init"; mcp_servers?: { name: string; status: string }[] }
  | { type: "user"; message: { content: string | Block[] } }
  | { type: "rate_limit_event"; rate_limit_info: RateLimitInfo }
  | { type: "keep_alive" }
  | { type: "command_lifecycle"; command_uuid: string; state: string }
  | {
      type: "stream_event";
      event: StreamEvent;
      parent_tool_use_id: string | null;
      abandoned_blocks?: object;
    };

/** One use of a tool, as a hook or a permission request describes it. */
export interface ToolCall {
  readonly tool_name: string;
  readonly tool_use_id: string;
  readonly mcp_server?: { name: string };
}

export type ControlRequest =
  | (ToolCall & { subtype: "can_use_tool"; input: ToolInput })
  | { subtype: "hook_callback"; input: ToolCall & { tool_input: ToolInput; cwd: string } }
  | { subtype: "elicitation" };

export type ControlMessage =
  | { type: "control_request"; request_id: string; request: ControlRequest }
  | { type: "control_cancel_request" }
  | {
      type: "control_response";
      response: { request_id: string; response?: unknown; error?: string };
    };
