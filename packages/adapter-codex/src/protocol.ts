// The parts of the app-server protocol that are used, after `codex app-server generate-ts`.

export type UserInput =
  | { type: "text"; text: string; text_elements: [] }
  | { type: "image"; url: string };

export interface FileChange {
  readonly path: string;
  readonly kind: { type: "add" | "delete" | "update"; move_path?: string | null };
  /** A unified diff for an update, and otherwise the file's content. */
  readonly diff: string;
}

export interface AsyncQuestion {
  readonly title: string;
  readonly options: string[] | null;
}

export type Item = { readonly id: string; readonly status?: string } & (
  | { type: "agentMessage"; text: string; questions?: AsyncQuestion[] | null }
  | {
      type: "commandExecution";
      command: string;
      cwd: string;
      aggregatedOutput: string | null;
      exitCode: number | null;
    }
  | { type: "fileChange"; changes: FileChange[] }
  | {
      type: "mcpToolCall";
      server: string;
      tool: string;
      arguments: unknown;
      result: { content: { text?: string }[] } | null;
      error: { message: string } | null;
    }
  | { type: "webSearch"; query: string }
  | { type: "imageView"; path: string }
  | {
      type: "collabAgentToolCall";
      tool: string;
      prompt: string | null;
      receiverThreadIds: string[];
    }
  | { type: "subAgentActivity"; agentThreadId: string }
  | { type: "userMessage"; content: UserInput[] }
  | { type: "reasoning" }
);

export interface TurnError {
  readonly message: string;
  readonly codexErrorInfo?: string | Record<string, { httpStatusCode?: number | null }> | null;
  readonly additionalDetails?: string | null;
}

export interface Turn {
  readonly id: string;
  readonly status: "completed" | "interrupted" | "failed" | "inProgress";
  readonly error: TurnError | null;
}

interface RateLimitWindow {
  readonly usedPercent: number;
  readonly windowDurationMins: number | null;
  /** Unix seconds. */
  readonly resetsAt: number | null;
}

export interface RateLimits {
  readonly limitId: string | null;
  readonly limitName: string | null;
  readonly primary: RateLimitWindow | null;
  readonly secondary: RateLimitWindow | null;
  readonly credits: { hasCredits: boolean; unlimited: boolean } | null;
  readonly planType?: string | null;
  /** An administrator's cap on one member's spending. */
  readonly individualLimit?: { limit: string; remainingPercent: number; resetsAt: number } | null;
  readonly spendControlReached?: boolean | null;
}

interface TokenCounts {
  readonly inputTokens: number;
  readonly cachedInputTokens: number;
  readonly outputTokens: number;
}

type Message<Method extends string, Params> = {
  readonly method: Method;
  readonly params: Params & { readonly threadId: string };
};

export type Notification =
  | Message<"turn/started" | "turn/completed", { turn: Turn }>
  | Message<"item/started" | "item/completed", { item: Item }>
  | Message<
      "item/agentMessage/delta" | "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta",
      { itemId: string; delta: string }
    >
  | Message<
      "thread/tokenUsage/updated",
      { turnId: string; tokenUsage: { total: TokenCounts; last: TokenCounts } }
    >
  | Message<
      "turn/plan/updated",
      { plan: { step: string; status: "pending" | "inProgress" | "completed" }[] }
    >
  | Message<"error", { error: TurnError; willRetry: boolean }>
  | Message<"warning", { message: string }>
  | Message<"model/rerouted", { toModel: string }>
  | Message<"mcpServer/startupStatus/updated", { name: string; error: string | null }>
  | Message<
      "hook/completed",
      { run: { eventName: string; status: string; entries: { text: string }[] } }
    >
  | Message<"thread/closed", object>
  | {
      readonly method: "account/rateLimits/updated";
      readonly params: { rateLimits: RateLimits; threadId?: undefined };
    };

export type ServerRequest =
  | Message<
      "item/commandExecution/requestApproval",
      {
        kind?: string;
        command?: string | null;
        cwd?: string | null;
        reason?: string | null;
        networkApprovalContext?: { host: string } | null;
      }
    >
  | Message<"item/fileChange/requestApproval", { itemId: string }>
  | Message<"item/permissions/requestApproval", object>
  | Message<
      "item/tool/requestUserInput",
      { questions: { id: string; question: string; options: { label: string }[] | null }[] }
    >
  | Message<
      "mcpServer/elicitation/request",
      {
        serverName: string;
        _meta: { codex_approval_kind?: string; tool_name?: string; tool_params?: unknown } | null;
      }
    >;

interface Provider {
  readonly base_url?: string | null;
  readonly env_key?: string | null;
  readonly requires_openai_auth?: boolean;
}

type Tables = Record<string, Record<string, unknown>>;

/** Settings, as config.toml spells them. */
export interface Config {
  readonly model_provider?: string | null;
  readonly model_providers?: Record<string, Provider>;
  readonly openai_base_url?: string | null;
  readonly developer_instructions?: string | null;
  readonly project_doc_fallback_filenames?: string[] | null;
  readonly project_doc_max_bytes?: number | null;
  readonly project_root_markers?: string[] | null;
  readonly mcp_servers?: Tables;
  readonly apps?: Tables;
  readonly plugins?: Tables;
  readonly default_permissions?: string;
  readonly permissions?: Record<
    string,
    { filesystem?: Record<string, string | Record<string, string>> }
  >;
  readonly hooks?: { state?: Tables };
  readonly shell_environment_policy?: { exclude?: string[] | null; filters?: object | null };
}

export interface ConfigReading {
  readonly config: Config;
  readonly layers: { config: Config }[];
}

export interface Hook {
  readonly key: string;
  readonly currentHash: string;
  readonly command?: string;
}

/** A list that is there holds all that an administrator allows. */
export interface Requirements {
  readonly allowedSandboxModes?: readonly string[] | null;
}
