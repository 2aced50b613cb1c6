import * as z from "zod";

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
