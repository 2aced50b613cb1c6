import * as z from "zod";

import { FAILURE_KINDS } from "../failure.ts";

export const failureKindSchema = z.enum(FAILURE_KINDS);

export const failureSchema = z.object({
  kind: failureKindSchema,
  message: z.string(),
  resetsAt: z.number().optional(),
  model: z.string().optional(),
  status: z.number().optional(),
  crashed: z.boolean().optional(),
});
