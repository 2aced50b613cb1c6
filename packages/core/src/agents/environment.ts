// A gateway that an agent starts, from a shell or its own MCP config, learns here whose child it is.
import type { Adapter } from "../adapter/adapter.ts";
import type { Environment } from "../base/home.ts";
import type { PermissionMode } from "../model/permissions.ts";
import { permissionModeSchema } from "../model/schemas/settings.ts";
import type { SessionInfo } from "../model/session.ts";
import type { Host } from "../process/host.ts";

/** What a process cannot start without, or would replace with something less isolated. */
const ESSENTIAL_VARIABLES = [
  "PATH",
  "Path",
  "PATHEXT",
  "SystemRoot",
  "HOME",
  "USERPROFILE",
  "STITCHWORK_HOME",
];
/** A login in the system's keychain is found through these. */
const KEYCHAIN_VARIABLES = [
  "USER",
  "LOGNAME",
  "APPDATA",
  "LOCALAPPDATA",
  "DBUS_SESSION_BUS_ADDRESS",
  "XDG_RUNTIME_DIR",
];

/** Where a gateway stands in a chain of agents. */
export interface Lineage {
  /** 0 when no agent started it. */
  readonly depth: number;
  readonly ceiling: PermissionMode;
}

/** Reads what {@link agentEnvironment} left for a nested gateway. */
export function lineageOf(env: Environment): Lineage {
  const depth = Number(env.STITCHWORK_DEPTH);
  if (!(depth > 0)) return { depth: 0, ceiling: "approve-all" };
  return { depth, ceiling: permissionModeSchema.catch("deny-all").parse(env.STITCHWORK_CEILING) };
}

/** What an agent gets of its caller's environment. */
export function inheritedEnvironment(
  host: Host,
  adapter: Adapter,
  { isolation }: SessionInfo["settings"],
): Environment {
  if (isolation?.inheritEnvironment !== false) return host.env;
  const ofLogin = [
    ...KEYCHAIN_VARIABLES,
    ...(adapter.credentialEnv ?? []),
    ...(adapter.loginEnv?.(host) ?? []),
  ];
  return Object.fromEntries(
    [...ESSENTIAL_VARIABLES, ...ofLogin].map((name) => [name, host.env[name]]),
  );
}

/** The environment of a session's agent. */
export function agentEnvironment(
  host: Host,
  adapter: Adapter,
  session: Pick<SessionInfo, "depth" | "settings">,
): Environment {
  return { ...inheritedEnvironment(host, adapter, session.settings), ...lineageVariables(session) };
}

/** What tells a gateway below a session where it stands. */
export function lineageVariables({
  depth,
  settings,
}: Pick<SessionInfo, "depth" | "settings">): Environment {
  return {
    STITCHWORK_DEPTH: String(depth),
    STITCHWORK_CEILING: settings.permissions,
  };
}
