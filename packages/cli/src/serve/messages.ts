// The little of JSON-RPC and MCP that the relay has to know.
import type { ErrorCode } from "@stitchwork/core/base";
import type { Refusal } from "@stitchwork/hub";

/** A request's id. */
export type Id = string | number;

/** A request, notification or response. */
export interface Message {
  readonly jsonrpc?: "2.0";
  readonly id?: Id | null;
  readonly method?: string;
  readonly params?: Params;
  readonly result?: Record<string, unknown>;
  readonly error?: { readonly code: number; readonly message: string; readonly data?: unknown };
}

interface Params {
  readonly name?: string;
  readonly arguments?: { readonly idempotencyKey?: unknown };
  readonly requestId?: Id;
  readonly protocolVersion?: string;
  readonly capabilities?: Capabilities;
  readonly inputResponses?: { readonly roots?: Record<string, unknown> };
  readonly _meta?: { readonly "io.modelcontextprotocol/clientCapabilities"?: Capabilities };
}

interface Capabilities {
  readonly roots?: object;
}

export const ERROR_CODES = { parse: -32700, invalid: -32600, noMethod: -32601, internal: -32603 };

/** The delegation tools' names for a hub's errors. */
const HUB_CODES: Partial<Record<ErrorCode, string>> = {
  HUB_UNAVAILABLE: "BROKER_UNAVAILABLE",
  HUB_START_FAILED: "BROKER_START_FAILED",
  HUB_VERSION_MISMATCH: "BROKER_PROTOCOL_VERSION_MISMATCH",
};

export function isRequest(message: Message): message is Message & { id: Id } {
  return message.method !== undefined && message.id !== undefined && message.id !== null;
}

/** From 2026-07-28 there is no `initialize`, and each request says what its client can do. */
export function declaredCapabilities({ params }: Message): Capabilities | undefined {
  return params?._meta?.["io.modelcontextprotocol/clientCapabilities"];
}

/** The response to a request that cannot reach the hub. A tool's error is one that a model reads. */
export function refusalTo(request: Message, refusal: Refusal): Message {
  const error = { ...refusal, code: HUB_CODES[refusal.code] ?? refusal.code };
  const { id, method } = request;
  if (method !== "tools/call") {
    return { id, error: { code: ERROR_CODES.internal, message: error.message, data: error } };
  }
  const content = [{ type: "text", text: JSON.stringify({ error }) }];
  // Only the delegation tools have no output schema that this would break.
  const hasSchema = /^(agents?|skills?|quota)_(list|run|status)$/.test(request.params?.name ?? "");
  const result = {
    isError: true,
    content,
    ...(!hasSchema && { structuredContent: { error } }),
    ...(declaredCapabilities(request) && { resultType: "complete" }),
  };
  return { id, result };
}
