import type { Environment } from "../base/home.ts";
import type { AgentSettings } from "../model/settings.ts";
import type { AgentProcess, ProcessExit, ProcessSpec } from "./agent-process.ts";

/** A process that serves every conversation whose spec is the same. */
export interface SharedSpec<Connection> extends ProcessSpec {
  /** Anything else that the process would leak between conversations. */
  readonly key?: string;
  /** Files that it reads once. After one changes, conversations get a new process. */
  readonly watch?: readonly string[];
  /** Variables, such as a password, that differ for each process and do not tell specs apart. */
  readonly secretEnv?: Environment;
  /** How many conversations it serves before it is replaced. */
  readonly maxUses?: number;
  /** Does the handshake, once for each process. */
  connect(process: AgentProcess): Promise<Connection>;
}

/** A command that runs to its end. */
export interface ExecSpec extends ProcessSpec {
  readonly input?: string;
  readonly signal?: AbortSignal;
  /** Takes stdout as it arrives, instead of collecting it. */
  readonly onOutput?: (text: string) => void;
}

/** How a command ended, and what it printed. */
export interface ExecResult extends ProcessExit {
  readonly stdout: string;
}

/** A short question to a CLI, such as its version. */
export interface ProbeSpec extends ProcessSpec {
  /** Whatever else the answer depends on. */
  readonly key?: string;
  /** Files whose change makes the last answer useless. */
  readonly watch?: readonly string[];
}

/** What core lends an adapter. If a spawned or shared process dies, core fails the turn. */
export interface Host {
  /** The agent's id, as messages about its settings should name it. */
  readonly id: string;
  /** The environment for the agent. Adapters never read `process.env`. */
  readonly env: Environment;
  /** The user's home folder, according to `env`. */
  readonly home: string;
  readonly settings: AgentSettings;
  /** The path of the user's `binary` setting if there is one, or else of the first name found. */
  findBinary(...names: (string | undefined)[]): string | undefined;
  /** Like `findBinary`, but it throws when nothing is found. */
  requireBinary(...names: (string | undefined)[]): string;
  /** Starts a process for this conversation alone. */
  spawn(spec: ProcessSpec): AgentProcess;
  /** Joins the warm process for this spec, starting it if need be. */
  share<Connection>(spec: SharedSpec<Connection>): Promise<Connection>;
  exec(spec: ExecSpec): Promise<ExecResult>;
  /** Like `exec`, but it throws after 20 s, and the answer is remembered for five minutes. */
  probe(spec: ProbeSpec): Promise<ExecResult>;
}
