// The ledger's stored format. Every time in it is on the store's clock.
import * as z from "zod";

import { StitchworkError } from "../base/errors.ts";
import { MAX_COUNT } from "../model/quota.ts";
import { quotaReadingSchema } from "../model/schemas/agent-events.ts";
import { failureKindSchema } from "../model/schemas/failure.ts";
import { attemptRecordSchema } from "../model/schemas/quota.ts";

export const FORMAT_VERSION = 1;

const common = {
  ts: z.number(),
  agent: z.string(),
  /** With `seq`, tells an entry from a second copy that a retried write left. */
  writer: z.string().optional(),
  seq: z.number().optional(),
  /** Which login of `account` it is about. Without it, the one that was seen last. */
  login: z.string().optional(),
};

const reservation = {
  id: z.string(),
  account: z.string(),
  startedAt: z.number(),
  requestedModel: z.string().optional(),
  conversations: z.array(z.string()).optional(),
};

const entrySchema = z.discriminatedUnion("type", [
  /** Written again, with the same id, to renew it, to add a conversation or to set `sent`. */
  z.object({
    type: z.literal("reserve"),
    ...common,
    ...reservation,
    until: z.number(),
    /** The agent has the prompt, so the request counts even if its process dies. */
    sent: z.boolean().optional(),
  }),
  z.object({ type: z.literal("release"), ...common, id: z.string() }),
  z.object({
    type: z.literal("attempt"),
    ...z.object(reservation).partial().shape,
    ...attemptRecordSchema.shape,
    tokens: z.number().min(0).max(MAX_COUNT),
    ...common,
  }),
  z.object({
    type: z.literal("hold"),
    ...common,
    account: z.string(),
    kind: failureKindSchema,
    until: z.number(),
    model: z.string().optional(),
    /** Whether a request for the agent's default model met this limit. */
    bindsDefault: z.boolean(),
  }),
  z.object({
    type: z.literal("reading"),
    ...common,
    account: z.string(),
    ...quotaReadingSchema.shape,
    /** The agent was found to be on a plan. */
    plan: z.boolean().optional(),
    /** With `plan`: its vendor was asked for a reading, whether or not it gave one. */
    asked: z.boolean().optional(),
  }),
  z.object({ type: z.literal("clear"), ...common, account: z.string() }),
  z.object({
    type: z.literal("import"),
    ...common,
    source: z.string(),
    /** Left out until the last part of a long batch. */
    position: z.number().optional(),
    /** How far back the importer looked. */
    windowMs: z.number(),
    /** Each is an id, a conversation, a time and a count of tokens. */
    records: z.array(z.tuple([z.string(), z.string(), z.number(), z.number()])),
  }),
]);

/** One line of the log. */
export type Entry = z.infer<typeof entrySchema>;

/** The entries of one type. */
export type EntryOf<Type extends Entry["type"]> = Extract<Entry, { type: Type }>;

/** Reads a line, skipping one that is damaged. A line with no `type` is an attempt. */
export function parseEntry(line: string): Entry | undefined {
  let value: Record<string, unknown>;
  try {
    value = JSON.parse(line) as typeof value;
    value.type ??= "attempt";
  } catch {
    return undefined;
  }
  if (typeof value.v === "number" && value.v > FORMAT_VERSION) {
    throw new StitchworkError(
      "FORMAT_TOO_NEW",
      `The ledger has format ${value.v}, and this Stitchwork reads up to ${FORMAT_VERSION}. Upgrade Stitchwork.`,
    );
  }
  const entry = entrySchema.safeParse(value).data;
  if (entry || value.type !== "attempt") return entry;
  // The tokens were spent, whatever is wrong with the rest of the line.
  const { type, ts, agent, tokens } = value;
  return entrySchema.safeParse({ type, ts, agent, tokens, ok: value.ok !== false }).data;
}

/** The attempts since a time, each once. */
export function attemptsIn(entries: readonly Entry[], since: number): EntryOf<"attempt">[] {
  const attempts = entries.filter((entry) => entry.type === "attempt");
  const distinct = new Map(attempts.map((entry, index) => [entry.id ?? index, entry]));
  return [...distinct.values()].filter(({ ts }) => ts >= since);
}
