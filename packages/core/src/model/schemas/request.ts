import * as z from "zod";

import { MAX_PROMPT_LENGTH } from "../../base/limits.ts";
import { EFFORTS, MAX_ATTACHED_LENGTH, MAX_ATTACHMENTS } from "../input.ts";
import { parseRule } from "../rule.ts";
import {
  attachmentSchema,
  mcpServerSchema,
  permissionModeSchema,
  systemPromptSchema,
} from "./settings.ts";

const MAX_SERVERS_LENGTH = 1_000_000;

/** A timer cannot run for longer than 24 days. */
export const secondsSchema = z.number().positive().max(2_000_000);

const name = z.string().min(1).max(256);
const rule = z
  .string()
  .max(1024)
  .superRefine((text, context) => {
    const parsed = parseRule(text);
    if ("problem" in parsed) context.addIssue(parsed.problem);
  });
const rules = z.array(rule).max(1024).optional();
const toolName = name.regex(
  /^[^\s(),]+$/,
  "give one tool's name. A rule such as Bash(npm test:*) belongs in allow",
);

export const permissionPolicySchema = z.strictObject({
  autoApprove: rules,
  autoDeny: rules,
  escalate: rules,
  defaultAction: z.enum(["approve", "deny", "escalate"]).optional(),
});

export const nonInteractivePermissionsSchema = z.enum(["deny", "fail"]);

export const isolationSchema = z.strictObject({
  inheritMcpServers: z.boolean().optional(),
  inheritEnvironment: z.boolean().optional(),
  permissionMode: permissionModeSchema.optional(),
  nonInteractivePermissions: nonInteractivePermissionsSchema.optional(),
  permissionPolicy: permissionPolicySchema.optional(),
});

export const sessionSettingsSchema = z.strictObject({
  agent: z.string().min(1).max(128).optional(),
  prefer: z.array(name).max(64).optional(),
  exclude: z.array(name).max(64).optional(),
  avoid: z.array(name).max(64).optional(),
  name: name.optional(),
  cwd: z.string().min(1).max(4096).optional(),
  mode: z.enum(["persistent", "oneshot"]).optional(),
  model: z.union([name, z.record(z.string(), name)]).optional(),
  effort: z.enum(EFFORTS).optional(),
  systemPrompt: systemPromptSchema.optional(),
  permissions: permissionModeSchema.optional(),
  allow: rules,
  deny: rules,
  addDirs: z.array(z.string().min(1).max(4096)).max(64).optional(),
  interactive: z.boolean().optional(),
  allowedTools: z.array(toolName).max(512).optional(),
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
  budget: z.number().positive().optional(),
  timeoutSeconds: secondsSchema.nullable().optional(),
  verify: z.string().max(10_000).regex(/\S/, "give a command, such as npm test").optional(),
  retries: z.int().min(0).max(20).optional(),
  waitForQuota: z.boolean().optional(),
});

export const turnInputSchema = z.strictObject({
  prompt: z
    .string("give a prompt, or a skill")
    .max(MAX_PROMPT_LENGTH, `over ${MAX_PROMPT_LENGTH} characters; put the text in a file instead`)
    .refine((text) => text.trim() !== "", "it is empty; say what the agent should do"),
  attachments: z
    .array(attachmentSchema)
    .max(MAX_ATTACHMENTS)
    .refine(
      (all) => all.reduce((length, { data }) => length + data.length, 0) <= MAX_ATTACHED_LENGTH,
      `over ${MAX_ATTACHED_LENGTH} characters in all; send fewer or smaller images`,
    )
    .optional(),
  idempotencyKey: name.optional(),
});
