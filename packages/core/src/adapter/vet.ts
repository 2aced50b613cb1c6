// An adapter is other people's code, and relays a model's output. Nothing from it is used unchecked.
import * as z from "zod";

import { hasJsonForm } from "../base/lines.ts";
import type { ActionFacts } from "../model/action.ts";
import type { Failure } from "../model/failure.ts";
import { MAX_COUNT } from "../model/quota.ts";
import {
  agentEventSchema,
  billingSchema,
  questionSchema,
  toolActionSchema,
} from "../model/schemas/agent-events.ts";
import { failureKindSchema } from "../model/schemas/failure.ts";
import type { Account, TurnOutcome } from "./adapter.ts";

const tokens = z.number().min(0).max(MAX_COUNT);
/** The journal and every door write these values as JSON. */
const json = z.unknown().refine(hasJsonForm).optional().catch(undefined);

/** A failure is never dropped for a fault in its details. */
const failure = z
  .object({
    kind: failureKindSchema.catch("other"),
    message: z.string().catch("The agent failed, and gave no reason."),
    resetsAt: z.number().optional().catch(undefined),
    model: z.string().optional().catch(undefined),
    status: z.number().optional().catch(undefined),
  })
  .catch(({ value }): Failure => ({
    kind: "other",
    message: typeof value === "string" ? value : "The agent failed, and gave no reason.",
  }));

const STRICTER_FIELDS: Readonly<Record<string, z.ZodRawShape>> = {
  tool: { input: json },
  raw: { event: json.transform((event) => event ?? null) },
  usage: { inputTokens: tokens, outputTokens: tokens, cachedTokens: tokens.optional() },
  retry: { failure, retryAt: z.number().optional().catch(undefined) },
};

export const emittedEventSchema = z.discriminatedUnion(
  "type",
  agentEventSchema.options.map((option: z.ZodObject<{ type: z.ZodLiteral<string> }>) =>
    option.extend(STRICTER_FIELDS[option.shape.type.value] ?? {}),
  ) as unknown as typeof agentEventSchema.options,
);

export const askedActionSchema = toolActionSchema.extend({ input: json });

export const actionFactsSchema: z.ZodType<ActionFacts> = z.object({
  folder: z.string().optional(),
  canConfine: z.boolean().optional(),
  isOpaque: z.boolean().optional(),
  search: z
    .object({
      pattern: z.string(),
      globs: z.array(z.string()).optional(),
      readsIgnored: z.boolean().optional(),
    })
    .optional(),
});

export const askedQuestionsSchema = z.array(questionSchema);

export const accountSchema: z.ZodType<Account> = z.object({
  billing: billingSchema,
  loggedIn: z.boolean().optional(),
});

const outcomeSchema = z.object({
  failure: failure.nullish(),
  data: json,
  exitCode: z.number().nullish().catch(undefined),
});

/** What can be believed of the value that a prompt resolved to. */
export function vetOutcome(given: unknown): TurnOutcome {
  const outcome = outcomeSchema.safeParse(given).data;
  return { ...outcome, failure: outcome?.failure ?? undefined };
}
