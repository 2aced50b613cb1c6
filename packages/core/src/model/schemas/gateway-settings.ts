import * as z from "zod";

import {
  nonInteractivePermissionsSchema,
  permissionPolicySchema,
  secondsSchema,
} from "./request.ts";
import { agentSettingsSchema, mcpServerSchema, permissionModeSchema } from "./settings.ts";

const count = z.int().positive();
const domain = z
  .string()
  .regex(
    /^(\*\.)?[\w-]+(\.[\w-]+)*(:\d+)?$/,
    "give a host such as example.com or *.example.com, with no https:// and no path",
  );
const minutes = z.number().positive().max(527_040, "give at most a year, in minutes");

export const gatewaySettingsSchema = z.strictObject({
  windowMinutes: minutes.default(300),
  timeoutSeconds: secondsSchema.nullable().optional(),
  idleSeconds: secondsSchema.default(600),
  permissionTimeoutSeconds: secondsSchema.default(600),
  cooldownMinutes: minutes.default(15),
  maxFallbacks: z.int().min(0).max(3).default(2),
  outsideUsage: z.boolean().default(true),
  defaultAgent: z.string().min(1).default("auto"),
  prefer: z.array(z.string().min(1)).max(64).optional(),
  exclude: z.array(z.string().min(1)).max(64).optional(),
  defaultPermissions: permissionModeSchema.default("approve-reads"),
  maxPermissions: permissionModeSchema.default("approve-edits"),
  nonInteractivePermissions: nonInteractivePermissionsSchema.default("deny"),
  permissionPolicy: permissionPolicySchema.optional(),
  sandbox: z
    .strictObject({
      allowDomains: z.array(domain).max(1024).optional(),
      allowWrite: z.array(z.string().min(1)).max(256).optional(),
      allowEnv: z.array(z.string().regex(/^\w+$/)).max(256).optional(),
      verify: z.boolean().optional(),
    })
    .optional(),
  mcpServers: z.array(mcpServerSchema).default([]),
  agents: z.record(z.string(), agentSettingsSchema).default({}),
  limits: z
    .strictObject({
      maxDepth: count.default(4),
      maxSubagents: count.default(16),
      maxQueuedTurns: count.default(32),
      maxRunningTurns: count.default(8),
    })
    .prefault({}),
});
