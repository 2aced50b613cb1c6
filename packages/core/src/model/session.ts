import type { Failure } from "./failure.ts";
import type { JsonSchema, Metadata, SessionSettings } from "./input.ts";
import type { PermissionMode } from "./permissions.ts";

/**
 * `dormant`: no process is open, and the next turn resumes the conversation. `failed`: the last turn
 * failed, but the session still takes turns.
 */
export type SessionState =
  | "idle"
  | "running"
  | "waiting_permission"
  | "dormant"
  | "failed"
  | "destroying"
  | "destroyed";

/** A session's settings, with their defaults filled in. */
export interface SettingsInForce extends SessionSettings {
  agent: string;
  cwd: string;
  mode: "persistent" | "oneshot";
  permissions: PermissionMode;
  /** A skill's agents. They rank like `prefer`, but opt in to nothing. */
  suggested?: string[];
  /** The files of the skill that it runs, which its agent may read. */
  skillFolder?: string;
}

/** A session at one moment. */
export interface SessionInfo {
  id: string;
  parentId?: string;
  /** The turn that the parent was running when it made this session. */
  createdByTurnId?: string;
  /** 1 for a session with no parent, unless the gateway itself was started by an agent. */
  depth: number;
  /** The `caller` of the gateway that made it. */
  caller: string;
  /** Whether an agent made it, so that it counts towards `maxSubagents`. */
  delegated: boolean;
  /** Set when an agent asked for it. */
  byAgent?: true;
  /** True for a run, which ends with its turn. `resume` opens it for another. */
  isRun: boolean;
  /** Set for a run with no idempotency key. Lists, and events that name no session, leave it out. */
  isUnlisted?: true;
  settings: SettingsInForce;
  /** The widest mode that its creator could have given it. */
  ceiling: PermissionMode;
  /** The JSON Schema of its answers. */
  schema?: JsonSchema;
  /** The names of its `tools`. */
  toolNames?: string[];
  /** The names in its `env`. */
  envNames?: string[];
  metadata?: Metadata;
  /** The agent that holds the conversation, and the vendor's id for it. */
  conversation?: { agent: string; id?: string; resumable: boolean };
  /** Every conversation that a vendor has recorded for it. */
  vendorRecords?: { agent: string; id: string }[];
  /** When the last turn that reached an agent began. */
  heardAt?: number;
  state: SessionState;
  activeTurnId?: string;
  /** How many turns are waiting. */
  queueDepth: number;
  /** Its subagents' tokens included. */
  usedTokens: number;
  lastFailure?: Failure;
  /** Turns that were cut short with words that the agent may not have heard. The next turn repeats them. */
  unheardTurnIds?: string[];
  createdAt: number;
  updatedAt: number;
}

/** A turn at one moment. */
export interface TurnInfo {
  id: string;
  sessionId: string;
  /** The session that sent it. Absent when it came from outside. */
  requestedBy?: string;
  /** The turn which that session was running. */
  parentTurnId?: string;
  state: "queued" | "running" | "waiting_permission" | "completed" | "failed" | "cancelled";
  /** Rises with every change. */
  revision: number;
  /** Its place among the session's waiting turns when it was accepted, from 1. */
  queuePosition: number;
  /** The oldest request that it waits on. */
  pendingPermissionId?: string;
  /** Its own, on top of its session's. */
  metadata?: Metadata;
  failure?: Failure;
  createdAt: number;
  startedAt?: number;
  completedAt?: number;
}
