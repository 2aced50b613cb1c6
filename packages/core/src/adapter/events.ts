import * as z from "zod";

import { failureSchema } from "./failure.ts";

export const billingSchema = z.enum(["subscription", "api", "overage", "unknown"]);

/** How use is paid for. `overage` is a subscription that has passed its limit and bills per token. */
export type Billing = z.infer<typeof billingSchema>;

export const quotaReadingSchema = z.object({
  windows: z.array(
    z.object({
      /** For people, and the same on every reading: "5-hour", "weekly", "weekly opus". */
      name: z.string(),
      usedFraction: z.number(),
      resetsAt: z.number().nullable(),
      /** Set when the window binds only the models whose name contains this. */
      model: z.string().optional(),
    }),
  ),
  /** Whether use goes on past a spent window, billed per token. */
  overage: z.boolean().optional(),
  /** Set when the account is not what its login suggests, such as a seat that is billed by use. */
  billing: billingSchema.optional(),
});

/** What a vendor reports about its plan windows. Windows that it leaves out keep their last value. */
export type QuotaReading = z.infer<typeof quotaReadingSchema>;

export const toolKindSchema = z.enum([
  "read",
  "search",
  "edit",
  "delete",
  "move",
  "execute",
  "fetch",
  "think",
  "other",
]);

/** What a tool does, in the Agent Client Protocol's terms. */
export type ToolKind = z.infer<typeof toolKindSchema>;

/** Whether a tool of this kind changes the files that it names. */
export function isChange(kind: ToolKind): boolean {
  return kind === "edit" || kind === "delete" || kind === "move";
}

export const toolActionSchema = z.object({
  kind: toolKindSchema,
  /** The vendor's name for the tool. */
  name: z.string(),
  /** One line for people. For `execute`, the command. */
  title: z.string(),
  /** Every file that the tool reads or changes: absolute, or relative to `cwd`. */
  paths: z.array(z.string()).optional(),
  /** The MCP server that offers the tool. */
  mcpServer: z.string().optional(),
  input: z.unknown().optional(),
  /** The change, as lines that start with `+`, `-` or a space. */
  diff: z.string().optional(),
});

/** Something that an agent does, or asks to do. */
export type ToolAction = z.infer<typeof toolActionSchema>;

export const questionSchema = z.object({
  question: z.string(),
  options: z.array(z.string()),
  multiple: z.boolean().optional(),
});

/** A question from an agent to the user. */
export type Question = z.infer<typeof questionSchema>;

export const agentEventSchema = z.discriminatedUnion("type", [
  /** More of the answer. Text of a new message, or after a tool call, starts the answer afresh. */
  z.object({ type: z.literal("text"), text: z.string(), messageId: z.string().optional() }),
  /** The current message was abandoned: drop its text. */
  z.object({ type: z.literal("text_reset") }),
  z.object({ type: z.literal("thought"), text: z.string() }),
  /** The whole state of one tool call, sent when it starts and again when it ends. */
  z.object({
    type: z.literal("tool"),
    id: z.string(),
    status: z.enum(["running", "completed", "failed"]),
    ...toolActionSchema.shape,
    output: z.string().optional(),
  }),
  /** Tokens to add. Input includes cached tokens, and output includes reasoning. */
  z.object({
    type: z.literal("usage"),
    inputTokens: z.number(),
    outputTokens: z.number(),
    cachedTokens: z.number().optional(),
  }),
  z.object({ type: z.literal("model"), model: z.string() }),
  z.object({ type: z.literal("billing"), billing: billingSchema }),
  z.object({ type: z.literal("quota"), ...quotaReadingSchema.shape }),
  /** A model request failed and the CLI means to try again. The gateway decides whether it may. */
  z.object({ type: z.literal("retry"), failure: failureSchema, retryAt: z.number().optional() }),
  z.object({ type: z.literal("warning"), message: z.string() }),
  /** The CLI's stderr, and whatever it printed that is not protocol. */
  z.object({ type: z.literal("diagnostic"), text: z.string() }),
  /** A vendor's event that the adapter does not know. */
  z.object({ type: z.literal("raw"), event: z.unknown() }),
]);

/** What an agent reports during a turn, the same for every vendor. */
export type AgentEvent = z.infer<typeof agentEventSchema>;

/** The member of an event union that has the given `type`. */
export type EventOf<Event, Type extends string> = Extract<Event, { type: Type }>;
