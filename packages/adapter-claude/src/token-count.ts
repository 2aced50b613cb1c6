import type { AgentEvent } from "@stitchwork/core/adapter";

import type { ApiUsage, ResultMessage } from "./protocol.ts";

const FIELDS = [
  "input_tokens",
  "cache_creation_input_tokens",
  "cache_read_input_tokens",
  "output_tokens",
] as const;

type Counts = Record<(typeof FIELDS)[number], number>;

function noCounts(): Counts {
  return Object.fromEntries(FIELDS.map((field) => [field, 0])) as Counts;
}

/**
 * Counts tokens as they stream, which is all that is known of an interrupted response, and adds
 * from each result what did not stream, such as the tokens of subagents.
 */
export class TokenCount {
  #message = noCounts();
  #sinceResult = noCounts();
  /** The conversation's totals at the last result. Undefined for one that was resumed, until it has had one. */
  #before: Counts | undefined;

  constructor({ isResumed = false } = {}) {
    this.#before = isResumed ? undefined : noCounts();
  }

  startMessage(usage: ApiUsage): AgentEvent[] {
    this.#message = noCounts();
    return this.updateMessage(usage);
  }

  /** Takes the running totals of the message that is streaming. */
  updateMessage(usage: ApiUsage): AgentEvent[] {
    const added = growth(this.#message, usage);
    for (const field of FIELDS) {
      this.#message[field] += added[field];
      this.#sinceResult[field] += added[field];
    }
    return eventsFor(added);
  }

  finish({
    usage,
    modelUsage,
    model_usage_since_last_result: byModel,
  }: ResultMessage): AgentEvent[] {
    // An older version gives only the totals of the whole conversation.
    const sinceBefore = modelUsage && this.#before && growth(this.#before, sumOf(modelUsage));
    const added = growth(this.#sinceResult, byModel ? sumOf(byModel) : (sinceBefore ?? usage));
    this.#before = modelUsage && sumOf(modelUsage);
    this.#sinceResult = noCounts();
    return eventsFor(added);
  }
}

/** Every token that the API reports for one response, those of an advisor included. */
export function totalTokens(usage: ApiUsage): number {
  const besides = usage.iterations?.filter(({ type }) => type !== "message") ?? [];
  const counts = [usage, ...besides].flatMap((part) => FIELDS.map((field) => part[field] ?? 0));
  return counts.reduce((sum, count) => sum + count, 0);
}

function sumOf(byModel: NonNullable<ResultMessage["modelUsage"]>): Counts {
  const total = noCounts();
  for (const model of Object.values(byModel)) {
    total.input_tokens += model.inputTokens;
    total.cache_creation_input_tokens += model.cacheCreationInputTokens;
    total.cache_read_input_tokens += model.cacheReadInputTokens;
    total.output_tokens += model.outputTokens;
  }
  return total;
}

function growth(counted: Counts, reported: ApiUsage): Counts {
  const added = noCounts();
  for (const field of FIELDS) added[field] = Math.max(0, (reported[field] ?? 0) - counted[field]);
  return added;
}

function eventsFor(added: Counts): AgentEvent[] {
  const total = totalTokens(added);
  const { output_tokens: outputTokens, cache_read_input_tokens: cachedTokens } = added;
  if (total === 0) return [];
  return [{ type: "usage", inputTokens: total - outputTokens, outputTokens, cachedTokens }];
}
