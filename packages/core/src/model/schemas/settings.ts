import * as z from "zod";

import { PERMISSION_MODES } from "../permissions.ts";

export const permissionModeSchema = z.enum(PERMISSION_MODES);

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

export const metadataSchema = z.record(z.string(), z.unknown());

const systemText = z.string().max(100_000);

export const systemPromptSchema = z.union([systemText, z.strictObject({ append: systemText })]);

export const attachmentSchema = z.object({
  mediaType: z.string().min(1).max(128),
  data: z.string().min(1).max(20_000_000),
  name: z.string().max(256).optional(),
});

export const agentSettingsSchema = z.strictObject({
  enabled: z.boolean().optional(),
  binary: z.string().min(1).optional(),
  extraArgs: z.array(z.string()).optional(),
  model: z.string().min(1).optional(),
  billing: z.enum(["auto", "subscription", "api"]).optional(),
  allowMetered: z.boolean().optional(),
  account: z.string().min(1).optional(),
  reserve: z.number().min(0).lt(1, "give a fraction, such as 0.2 for 20%").optional(),
  folders: z.array(z.string().min(1)).max(256).optional(),
  limits: z
    .strictObject({
      tokens: z.number().positive().optional(),
      requests: z.number().positive().optional(),
    })
    .optional(),
});
