import * as z from "zod";

export const permissionModeSchema = z.enum([
  "deny-all",
  "approve-reads",
  "approve-edits",
  "approve-all",
]);

/** How much an agent may do unasked. */
export type PermissionMode = z.infer<typeof permissionModeSchema>;

/** Every mode, from the strictest to the widest. */
export const PERMISSION_MODES: readonly PermissionMode[] = permissionModeSchema.options;

const textMap = z.record(z.string(), z.string());
const serverName = z.string().regex(/^[\w-]{1,64}$/, "use up to 64 letters, digits, - and _");

export const mcpServerSchema = z.union([
  z.strictObject({
    type: z.literal("stdio").optional(),
    name: serverName,
    command: z.string().min(1),
    args: z.array(z.string()).optional(),
    env: textMap.optional(),
  }),
  z.strictObject({
    type: z.enum(["http", "sse"]),
    name: serverName,
    url: z.url(),
    headers: textMap.optional(),
  }),
]);

/** An MCP server for an agent to use. */
export type McpServer = z.infer<typeof mcpServerSchema>;

const systemText = z.string().max(100_000);

export const systemPromptSchema = z.union([systemText, z.strictObject({ append: systemText })]);

/** Text that replaces the agent's system prompt, or `{ append }` to add to it. */
export type SystemPrompt = z.infer<typeof systemPromptSchema>;

export const attachmentSchema = z.object({
  mediaType: z.string().min(1).max(128),
  /** Base64. */
  data: z.string().min(1).max(20_000_000),
  name: z.string().max(256).optional(),
});

/** An image that goes with a prompt. */
export type Attachment = z.infer<typeof attachmentSchema>;

/** A JSON Schema document. */
export type JsonSchema = Record<string, unknown>;

export const agentSettingsSchema = z.strictObject({
  /** False keeps the agent out altogether; true lets a preset join `auto`. */
  enabled: z.boolean().optional(),
  /** A name on PATH, or a path. */
  binary: z.string().min(1).optional(),
  extraArgs: z.array(z.string()).optional(),
  /** The model to use when a request names none. */
  model: z.string().min(1).optional(),
  /** `auto` is the CLI's own login when it has one, and otherwise the API key. */
  billing: z.enum(["auto", "subscription", "api"]).optional(),
  /** Whether `auto` may pay per token here. Default: only with `billing: "api"`, or a limit on a key. */
  allowMetered: z.boolean().optional(),
  /** Machines that give the same name share vendor windows and holds. */
  account: z.string().min(1).optional(),
  limits: z
    .strictObject({
      tokens: z.number().positive().optional(),
      requests: z.number().positive().optional(),
    })
    .optional(),
});

/** The user's settings for one agent. */
export type AgentSettings = z.infer<typeof agentSettingsSchema>;
