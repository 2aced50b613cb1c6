import * as z from "zod";

import { billingSchema } from "./agent-events.ts";
import { quotaSnapshotSchema } from "./quota.ts";
import { permissionModeSchema } from "./settings.ts";

const identity = {
  id: z.string(),
  name: z.string(),
  enabled: z.boolean(),
  optIn: z.boolean(),
  available: z.boolean(),
};

export const agentInfoSchema = z.object({
  ...identity,
  headroom: z.number().nullable(),
  permissions: z.array(permissionModeSchema),
  supports: z.array(z.string()),
  quota: quotaSnapshotSchema,
});

export const agentHealthSchema = agentInfoSchema
  .pick({ id: true, name: true, enabled: true, optIn: true, available: true })
  .extend({
    version: z.string().nullable(),
    loggedIn: z.boolean().nullable(),
    billing: billingSchema,
    leftOut: z.string().optional(),
    problem: z.string().optional(),
    fix: z.string().optional(),
  });
