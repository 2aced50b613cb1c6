import * as z from "zod";

import { FAILURE_KINDS } from "../failure.ts";
import { fileChangeSchema } from "./result.ts";

export const historyEntrySchema = z.object({
  id: z.string(),
  name: z.string().optional(),
  cwd: z.string(),
  createdAt: z.number(),
  updatedAt: z.number(),
  firstLine: z.string(),
  agents: z.array(z.string()),
  outcome: z.enum(["running", "ok", ...FAILURE_KINDS]),
  files: z.array(z.string()),
  byAgent: z.boolean(),
});

export const changeReportSchema = z.object({
  id: z.string(),
  sessionId: z.string(),
  undoes: z.string().optional(),
  changes: z.array(fileChangeSchema),
  skipped: z.array(z.string()),
  isPartial: z.boolean(),
});
