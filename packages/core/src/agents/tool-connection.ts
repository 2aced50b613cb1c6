import type { JsonSchema } from "../model/input.ts";
import type { McpServer } from "../model/settings.ts";

/** The name of the MCP server that has the caller's tools. */
export const TOOL_SERVER = "host";

/** A tool as the model sees it. */
export interface ToolDefinition {
  readonly name: string;
  readonly description?: string;
  readonly inputSchema: JsonSchema;
}

/** What the model gets back from a call. */
export interface ToolReply {
  readonly content: readonly (
    | { readonly type: "text"; readonly text: string }
    | { readonly type: "image"; readonly data: string; readonly mimeType: string }
  )[];
  readonly isError?: boolean;
}

/**
 * One conversation's way to the caller's tools. It knows only their definitions, so that it can be
 * opened ahead of time. The functions are those of the attempt that is running on it.
 */
export interface ToolConnection {
  readonly mcpServer: McpServer;
  /** Whether the agent has asked what tools there are. */
  wasListed: boolean;
  /** Set for the length of an attempt. It never rejects. */
  onCall?: (name: string, input: unknown, givenUp: AbortSignal) => Promise<ToolReply>;
  revoke(): void;
}
