import { existsSync } from "node:fs";
import { join } from "node:path";

import {
  type Adapter,
  agentError,
  type AgentProcess,
  ASKING_MODES,
  type ConversationOptions,
  type Environment,
  type Host,
  type PermissionMode,
  projectFiles,
  projectFolders,
} from "@stitchwork/core/adapter";

import { type AcpAuth, authenticate } from "./auth.ts";
import { connect, type Connection } from "./connection.ts";
import { AcpConversation } from "./conversation.ts";
import { failureOfError } from "./failures.ts";
import type { AcpHabits, Launch } from "./habits.ts";
import { openSession } from "./session.ts";

/** Describes an agent that speaks the Agent Client Protocol on stdio. */
export interface AcpOptions extends AcpAuth, Pick<Adapter, "id" | "name" | "help" | "optIn"> {
  /** A name on PATH, or a path. The user's `binary` setting overrides it. */
  readonly command: string;
  readonly args?: readonly string[];
  readonly env?: Environment;
  /** The modes that the agent can be held to. By default all but `approve-sandboxed`: it is taken to ask before it acts. */
  readonly permissions?: readonly PermissionMode[];
  /**
   * The files through which a project can make the agent run code. Unless `habits.launch` turns
   * them off, the agent does not start in an untrusted project that has one.
   */
  readonly projectConfig?: readonly string[];
  /** Whether it reads a project's files without asking. Where a rule denies reading, true keeps it out, and saying nothing gives a warning. */
  readonly readsUnasked?: boolean;
  /** False for an agent that ignores the MCP servers that it is given. */
  readonly takesMcpServers?: boolean;
  /** The instruction files that the agent reads from a project, besides the usual ones. */
  readonly instructionFiles?: readonly string[];
  readonly habits?: AcpHabits;
}

const INSTRUCTION_FILES = ["AGENTS.md", "CLAUDE.md"];

/** An adapter for any agent that speaks the Agent Client Protocol. */
export function acp(agent: AcpOptions): Adapter {
  const { command, projectConfig = [], instructionFiles = [], habits = {} } = agent;
  return {
    specVersion: 1,
    id: agent.id,
    name: agent.name,
    help: agent.help,
    optIn: agent.optIn,

    projectConfig,
    credentialEnv: Object.values(agent.auth ?? {}),
    capabilities: {
      permissions: agent.permissions ?? ASKING_MODES,
      model: true,
      effort: true,
      images: true,
      mcpServers: agent.takesMcpServers ?? true,
      audio: true,
    },

    isInstalled: (host) => host.findBinary(command) !== undefined,

    async account({ settings: { billing = "auto" } }) {
      return { billing: billing === "auto" ? "unknown" : billing };
    },

    filesReadAtOpen: ({ cwd }) =>
      projectFiles(cwd, [...INSTRUCTION_FILES, ...instructionFiles, ...projectConfig, ".env"]),

    async forget({ id }, host) {
      const { agent: said, peer } = await start(agent, {}, host);
      if (!said.agentCapabilities?.sessionCapabilities?.delete) {
        throw new Error("the agent has no way to delete it");
      }
      await peer.request("session/delete", { sessionId: id });
    },
    async open(options, host) {
      if (!habits.launch) refuseUntrustedConfig(agent, options, host);
      refuseUnheldRules(agent, options);
      const given = (await habits.launch?.(options, host)) ?? {};
      const launch = { ...given, warnings: [...(given.warnings ?? []), ...doubts(agent, options)] };
      try {
        const connection = await start(agent, { cwd: options.cwd, ...launch }, host);
        const opening = openSession(connection, options, habits.mode?.(options), host);
        const session = await Promise.race([opening, connection.stuck]);
        return new AcpConversation(connection, session, habits, launch, host);
      } catch (error) {
        throw agentError(failureOfError(error));
      }
    },
  };
}

function start(agent: AcpOptions, launch: Launch, host: Host): Promise<Connection> {
  const env = { ...agent.env, ...launch.env };
  const spec = {
    command: host.requireBinary(agent.command),
    args: [...(agent.args ?? []), ...(launch.args ?? []), ...(host.settings.extraArgs ?? [])],
    cwd: launch.cwd,
    env,
  };
  const handshake = async (process: AgentProcess): Promise<Connection> => {
    const connection = await connect(process, agent.habits ?? {});
    await authenticate(connection, agent, { ...host.env, ...env });
    return connection;
  };
  return launch.shared
    ? host.share({ ...spec, ...launch.shared, connect: handshake })
    : handshake(host.spawn(spec));
}

/** The first of these files that an untrusted project has. Those in the home folder are the user's. */
export function findUntrustedConfig(
  names: readonly string[],
  { cwd, trusted }: ConversationOptions,
  host: Host,
): string | undefined {
  if (trusted) return undefined;
  const folders = projectFolders(cwd).filter((folder) => folder !== host.home);
  return folders.flatMap((folder) => names.map((name) => join(folder, name))).find(existsSync);
}

/** A rule would go unheeded by an agent that does not ask. One that takes only `approve-all` may never ask. */
function refuseUnheldRules(
  { id, permissions = ASKING_MODES, readsUnasked }: AcpOptions,
  { allowsAll, deniesReads }: ConversationOptions,
): void {
  const asks = permissions.some((mode) => mode !== "approve-all");
  const wouldIgnoreRule = asks ? readsUnasked && deniesReads : !allowsAll;
  if (!wouldIgnoreRule) return;
  const message = `${id} is not known to ask before it ${asks ? "reads" : "acts"}, so it cannot be held to the deny rules that apply here. Use another agent.`;
  throw agentError({ kind: "unavailable", message });
}

function doubts({ id, readsUnasked }: AcpOptions, { deniesReads }: ConversationOptions): string[] {
  if (!deniesReads || readsUnasked !== undefined) return [];
  return [
    `The rules that deny reading hold only if ${id} asks before it reads. Many agents do not.`,
  ];
}

export function refuseUntrustedConfig(
  agent: Pick<AcpOptions, "id" | "name" | "projectConfig">,
  options: ConversationOptions,
  host: Host,
): void {
  const file = findUntrustedConfig(agent.projectConfig ?? [], options, host);
  if (file === undefined) return;
  const message = `${agent.name ?? agent.id} would load ${file}, which can run commands, and this project is not trusted. Read the file, then run "stitchwork trust" (in the SDK, set trustProject).`;
  throw agentError({ kind: "unavailable", message });
}
