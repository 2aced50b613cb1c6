import * as z from "zod";

export const skillSchema = z.object({
  name: z.string(),
  description: z.string(),
  agents: z.array(z.string()),
  timeoutSeconds: z.number().optional(),
  template: z.string(),
  file: z.string().optional(),
  folder: z.string().optional(),
});

export const skillListSchema = z.object({
  skills: z.array(skillSchema),
  skipped: z.array(z.object({ file: z.string(), reason: z.string() })),
});
