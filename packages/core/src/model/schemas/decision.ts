import * as z from "zod";

export const permissionOutcomeSchema = z.enum([
  "allow_once",
  "allow_always",
  "reject_once",
  "reject_always",
  "cancel",
]);

export const permissionDecisionSchema = z.union([
  z.boolean(),
  permissionOutcomeSchema,
  z.strictObject({ answers: z.array(z.array(z.string())) }),
  z.strictObject({ refuse: z.string().max(10_000) }),
  z.strictObject({ unanswered: z.string().max(1000) }),
]);
