// The names of the GenAI conventions. They are still in development, so no package has them as constants.
import { type Attributes, type Span, SpanStatusCode } from "@opentelemetry/api";
import type { Failure, PluginAttempt, Usage } from "@stitchwork/core";

export const SCOPE = "stitchwork";
/** Collectors refuse a batch that is too large, with every span in it. */
const MAX_CONTENT_LENGTH = 32 * 1024;

const PROVIDERS = new Map([
  ["codex", "openai"],
  ["claude", "anthropic"],
  ["gemini", "gcp.gemini"],
]);

/** What an attempt's span and its metrics have in common. */
export function agentAttributes({ agent, vendor, model }: PluginAttempt): Attributes {
  return {
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.provider.name": PROVIDERS.get(vendor) ?? vendor,
    "gen_ai.agent.name": agent,
    ...(model && { "gen_ai.request.model": model }),
  };
}

export function usageAttributes(usage: Usage): Attributes {
  return {
    "gen_ai.usage.input_tokens": usage.inputTokens,
    "gen_ai.usage.output_tokens": usage.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": usage.cachedTokens,
    "stitchwork.usage.estimated": usage.estimated,
  };
}

export function clipped(text: string): string {
  return text.slice(0, MAX_CONTENT_LENGTH).toWellFormed();
}

/** The value of `gen_ai.input.messages` or `gen_ai.output.messages`. */
export function messages(role: "user" | "assistant", text: string, finishReason?: string): string {
  const parts = [{ type: "text", content: clipped(text) }];
  return JSON.stringify([{ role, parts, finish_reason: finishReason }]);
}

/** A failure's message may quote the agent or a command's output, so it counts as content. */
export function markFailed(
  span: Span,
  { kind, message }: { kind: Failure["kind"] | "tool_error" | "stopped"; message?: string },
  withContent: boolean,
): void {
  span.setAttribute("error.type", kind);
  span.setStatus({
    code: SpanStatusCode.ERROR,
    ...(withContent && message && { message: clipped(message) }),
  });
}
