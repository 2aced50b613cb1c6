import * as z from "zod";

import {
  attachmentSchema,
  type JsonSchema,
  mcpServerSchema,
  permissionModeSchema,
  systemPromptSchema,
} from "../adapter/settings.ts";
import type { PermissionHandler } from "./records.ts";

/** The longest prompt, in characters. */
export const MAX_PROMPT_LENGTH = 10_000_000;

/** All of a turn's attachments travel in one line of JSON. */
const MAX_ATTACHED_LENGTH = 100_000_000;
const MAX_SERVERS_LENGTH = 1_000_000;

/** A timer cannot run for longer than 24 days. */
export const secondsSchema = z.number().positive().max(2_000_000);

const name = z.string().min(1).max(256);
const rules = z.array(name).max(256).optional();

export const permissionPolicySchema = z.strictObject({
  autoApprove: rules,
  autoDeny: rules,
  escalate: rules,
  defaultAction: z.enum(["approve", "deny", "escalate"]).optional(),
});

/** Rules that come before the mode. One matches a tool's kind, name, title or title's first word. */
export type PermissionPolicy = z.infer<typeof permissionPolicySchema>;

export const nonInteractivePermissionsSchema = z.enum(["deny", "fail"]);

export const isolationSchema = z.strictObject({
  inheritMcpServers: z.boolean().optional(),
  inheritEnvironment: z.boolean().optional(),
  permissionMode: permissionModeSchema.optional(),
  nonInteractivePermissions: nonInteractivePermissionsSchema.optional(),
  permissionPolicy: permissionPolicySchema.optional(),
});

export const sessionSettingsSchema = z.strictObject({
  /** An agent's id, or `"auto"`. */
  agent: z.string().min(1).max(128).optional(),
  prefer: z.array(name).max(64).optional(),
  name: name.optional(),
  cwd: z.string().min(1).max(4096).optional(),
  /** When its conversation is lost, a `persistent` session fails and a `oneshot` one starts anew. */
  mode: z.enum(["persistent", "oneshot"]).optional(),
  /** With `auto`, a map by agent. */
  model: z.union([name, z.record(z.string(), name)]).optional(),
  systemPrompt: systemPromptSchema.optional(),
  permissions: permissionModeSchema.optional(),
  /** True when the caller watches for permission requests and answers with `respond`. */
  interactive: z.boolean().optional(),
  allowedTools: z.array(name).max(512).optional(),
  /** The most model requests in one turn. */
  maxTurns: z.int().min(1).max(10_000).optional(),
  mcpServers: z
    .array(mcpServerSchema)
    .max(64)
    .refine(
      (servers) => JSON.stringify(servers).length <= MAX_SERVERS_LENGTH,
      `over ${MAX_SERVERS_LENGTH} characters in all; give a server its data in a file`,
    )
    .optional(),
  isolation: isolationSchema.optional(),
  /** The most tokens that the session and all its subagents may use. */
  budget: z.number().positive().optional(),
  /** The most active time for one attempt, or null for no limit. */
  timeoutSeconds: secondsSchema.nullable().optional(),
  waitForQuota: z.boolean().optional(),
});

/** The part of a session's options that is plain data. */
export type SessionSettings = z.infer<typeof sessionSettingsSchema>;

export const turnInputSchema = z.strictObject({
  prompt: z
    .string("give a prompt, or a skill")
    .max(MAX_PROMPT_LENGTH, `over ${MAX_PROMPT_LENGTH} characters; put the text in a file instead`)
    .refine((text) => text.trim() !== "", "it is empty; say what the agent should do"),
  attachments: z
    .array(attachmentSchema)
    .max(32)
    .refine(
      (all) => all.reduce((length, { data }) => length + data.length, 0) <= MAX_ATTACHED_LENGTH,
      `over ${MAX_ATTACHED_LENGTH} characters in all; send fewer or smaller images`,
    )
    .optional(),
  /** A second send with the same key and content returns the first one's turn. */
  idempotencyKey: name.optional(),
});

/** What one turn is asked to do. */
export type TurnInput = z.infer<typeof turnInputSchema>;

/** A zod schema, which types the answer, or a JSON Schema. */
export type OutputSchema<Data = unknown> = z.ZodType<Data> | JsonSchema | boolean;

/** How to set up a session. */
export interface SessionOptions<Data = unknown> extends SessionSettings {
  /** Every answer is validated against it, and comes back as `data`. */
  readonly schema?: OutputSchema<Data>;
  readonly onPermission?: PermissionHandler;
}

/** One message to a session. */
export interface SendRequest extends TurnInput {
  readonly signal?: AbortSignal;
}

/** A task for a session of one turn: a `prompt`, or a `skill` with its `input`. */
export interface RunRequest<Data = unknown>
  extends Omit<SessionOptions<Data>, "mode">, Partial<SendRequest> {
  readonly skill?: string;
  readonly input?: string;
}
