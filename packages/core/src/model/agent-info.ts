import type { PermissionMode } from "./permissions.ts";
import type { Billing, QuotaSnapshot } from "./quota.ts";

/** An agent, and whether it can be used. */
export interface AgentIdentity {
  id: string;
  /** Its name for people. */
  name: string;
  enabled: boolean;
  /** True for a preset that runs when named, but joins `auto` only once it is enabled. */
  optIn: boolean;
  /** Whether its CLI is installed. */
  available: boolean;
}

/** An agent, and what is known about it without starting it. */
export interface AgentInfo extends AgentIdentity {
  /** The fraction left of its fullest window, or null when no window is known. */
  headroom: number | null;
  /** The modes that it can enforce. */
  permissions: PermissionMode[];
  /** The settings that it can honour, such as `images` and `maxTurns`. */
  supports: string[];
  quota: QuotaSnapshot;
}

/** What an agent's CLI says about itself. */
export interface AgentHealth extends AgentIdentity {
  version: string | null;
  /** Null when the CLI cannot tell. */
  loggedIn: boolean | null;
  billing: Billing;
  /** Why `auto` leaves it out though it works, and the setting that lets it in. */
  leftOut?: string;
  problem?: string;
  /** The command that solves the problem. */
  fix?: string;
}

/** Whose login an installed agent would work under. */
export interface AgentAccount {
  agent: string;
  vendor: string;
  /** A hash of where the login is kept and of whom it names. Renewing a token does not change it. */
  account: string;
  /** Absent unless it was asked for. */
  billing?: Billing;
}
