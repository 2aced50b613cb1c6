import type { Gateway, SessionInfo } from "@stitchwork/core";
import {
  permissionModeSchema,
  sessionInfoSchema,
  sessionStateSchema,
} from "@stitchwork/core/schemas";
import * as z from "zod";

export const stateSchema = z.enum(["idle", "busy", "closing", "closed", "failed"]);

/** Switchyard's name for each state of a session. */
export const STATES: Record<SessionInfo["state"], z.infer<typeof stateSchema>> = {
  idle: "idle",
  dormant: "idle",
  running: "busy",
  waiting_permission: "busy",
  failed: "failed",
  destroying: "closing",
  destroyed: "closed",
};

export const snapshotSchema = z
  .object({
    id: z.string(),
    /** The agent that was asked for, or `auto`. */
    provider: z.string(),
    cwd: z.string(),
    executable: z.string(),
    state: stateSchema,
    providerSessionId: z.string().nullable(),
    activeTurnId: z.string().nullable(),
    createdAt: z.iso.datetime(),
    updatedAt: z.iso.datetime(),
    eventsUrl: z.string(),

    /** The agent that holds the conversation now. */
    agent: z.string().nullable(),
    /** The state in the gateway's own, finer terms. */
    phase: sessionStateSchema,
    name: z.string().optional(),
    permissions: permissionModeSchema,
    interactive: z.boolean(),
    ...sessionInfoSchema.pick({
      parentId: true,
      delegated: true,
      queueDepth: true,
      usedTokens: true,
    }).shape,
  })
  .meta({ id: "Session" });

/** A session at one moment: Switchyard's fields, then Stitchwork's. */
export type SessionSnapshot = z.infer<typeof snapshotSchema>;

/** The CLI that runs an agent. */
export function executableOf(gateway: Gateway, agent: string): string {
  return gateway.settings.agents[agent]?.binary ?? agent;
}

/** `prefix` is the path under which the app is mounted. */
export function snapshotOf(gateway: Gateway, info: SessionInfo, prefix: string): SessionSnapshot {
  const { id, settings, conversation, parentId, delegated, queueDepth, usedTokens } = info;
  return {
    id,
    provider: settings.agent,
    cwd: settings.cwd,
    executable: executableOf(gateway, conversation?.agent ?? settings.agent),
    state: queueDepth > 0 ? "busy" : STATES[info.state],
    providerSessionId: conversation?.id ?? null,
    activeTurnId: info.activeTurnId ?? null,
    createdAt: new Date(info.createdAt).toISOString(),
    updatedAt: new Date(info.updatedAt).toISOString(),
    eventsUrl: `${prefix}/api/v1/sessions/${id}/events`,
    agent: conversation?.agent ?? null,
    phase: info.state,
    name: settings.name,
    permissions: settings.permissions,
    interactive: settings.interactive ?? false,
    parentId,
    delegated,
    queueDepth,
    usedTokens,
  };
}

/** Every session that has not been deleted, oldest first. */
export function listSnapshots(gateway: Gateway, prefix: string): SessionSnapshot[] {
  const live = gateway.sessions.list({ destroyed: false });
  return live.map((info) => snapshotOf(gateway, info, prefix));
}
