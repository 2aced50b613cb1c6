import type { AgentEvent } from "@stitchwork/core/adapter";

/** The parts are disjoint: input leaves out the cache, and output leaves out reasoning. */
export interface Tokens {
  readonly input: number;
  readonly output: number;
  readonly reasoning: number;
  readonly cache: { readonly read: number; readonly write: number };
}

export function usageOf({
  input,
  output,
  reasoning,
  cache,
}: Tokens): Extract<AgentEvent, { type: "usage" }> {
  const inputTokens = input + cache.read + cache.write;
  return { type: "usage", inputTokens, outputTokens: output + reasoning, cachedTokens: cache.read };
}

export function totalOf(tokens: Tokens): number {
  const { inputTokens, outputTokens } = usageOf(tokens);
  return inputTokens + outputTokens;
}
