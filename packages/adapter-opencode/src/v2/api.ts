// What the adapter uses of OpenCode 2's HTTP API, which a server describes at /openapi.json.
import type { PermissionRule } from "../config.ts";
import type { Tokens } from "../tokens.ts";

export interface VendorError {
  readonly type: string;
  readonly message: string;
  readonly status?: number;
  readonly response?: { readonly body?: string };
  readonly retryAfterMs?: number;
}

export interface ModelRef {
  readonly providerID: string;
  readonly id: string;
}

export interface Agent {
  readonly id: string;
  readonly mode: string;
  readonly hidden: boolean;
  readonly permissions: readonly PermissionRule[];
}

export type Content = readonly { readonly text?: string }[];

export interface ResultMetadata {
  readonly exit?: number;
  readonly todos?: readonly { readonly content: string; readonly status: string }[];
  /** The subagent's. */
  readonly sessionID?: string;
}

export interface PermissionRequest {
  readonly id: string;
  readonly sessionID: string;
  readonly action: string;
  readonly resources: readonly string[];
  readonly metadata?: { readonly files?: readonly { readonly patch: string }[] };
  readonly source?: { readonly id: string };
}

export interface Form {
  readonly id: string;
  readonly sessionID: string;
  readonly metadata?: { readonly kind?: string };
  readonly fields: readonly {
    readonly key: string;
    readonly type: string;
    readonly description: string;
    readonly options: readonly { readonly label: string }[];
  }[];
}

interface EventData {
  "session.created": { parentID?: string };
  "session.inbox.delivered": { inboxID: string };
  "session.execution.started": object;
  "session.execution.succeeded": object;
  "session.execution.interrupted": { reason: string };
  "session.execution.failed": { error: VendorError };
  "session.step.started": { model: ModelRef };
  "session.step.ended": { assistantMessageID: string; finish: string; tokens: Tokens };
  "session.step.failed": { tokens?: Tokens };
  "session.usage.recorded": { tokens: Tokens };
  "session.retry.scheduled": { at: number; error: VendorError };
  "session.text.delta": { assistantMessageID: string; delta: string };
  "session.reasoning.delta": { delta: string };
  "session.tool.input.started": { id: string; name: string };
  "session.tool.called": { id: string; input: Record<string, unknown> };
  "session.tool.progress": { metadata?: ResultMetadata };
  "session.tool.success": { id: string; content: Content; metadata?: ResultMetadata };
  "session.tool.failed": { id: string; error: VendorError };
  "permission.asked": PermissionRequest;
  "form.created": { form: Form };
}

/** An event about one session. */
export type SessionEvent = {
  [Type in keyof EventData]: {
    readonly type: Type;
    readonly data: Readonly<EventData[Type]> & { readonly sessionID?: string };
  };
}[keyof EventData];

export function textOf(content: Content = []): string {
  return content.flatMap(({ text }) => text ?? []).join("\n");
}
