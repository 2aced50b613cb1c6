import * as z from "zod";

import { billingSchema } from "../adapter/events.ts";
import { permissionModeSchema } from "../adapter/settings.ts";
import { quotaSnapshotSchema } from "../ledger/snapshot.ts";

const identity = {
  id: z.string(),
  name: z.string(),
  enabled: z.boolean(),
  /** True for a preset that runs when named, but joins `auto` only once it is enabled. */
  optIn: z.boolean(),
  /** Whether its CLI is installed. */
  available: z.boolean(),
};

export const agentInfoSchema = z.object({
  ...identity,
  headroom: z.number().nullable(),
  /** The modes that it can enforce. */
  permissions: z.array(permissionModeSchema),
  /** The settings that it can honour, such as `images` and `maxTurns`. */
  supports: z.array(z.string()),
  quota: quotaSnapshotSchema,
});

/** An agent, and what is known about it without starting it. */
export type AgentInfo = z.infer<typeof agentInfoSchema>;

export const agentHealthSchema = z.object({
  ...identity,
  version: z.string().nullable(),
  loggedIn: z.boolean().nullable(),
  billing: billingSchema,
  /** Why `auto` leaves it out though it works, and the setting that lets it in. */
  leftOut: z.string().optional(),
  problem: z.string().optional(),
  /** The command that solves the problem. */
  fix: z.string().optional(),
});

/** What an agent's CLI says about itself. */
export type AgentHealth = z.infer<typeof agentHealthSchema>;
