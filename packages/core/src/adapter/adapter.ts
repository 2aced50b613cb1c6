import type { Environment } from "../base/home.ts";
import type { ActionFacts, Question, ToolAction } from "../model/action.ts";
import type { AgentEvent } from "../model/agent-events.ts";
import type { Failure } from "../model/failure.ts";
import type { Attachment, Effort, JsonSchema, SystemPrompt } from "../model/input.ts";
import type { PermissionMode } from "../model/permissions.ts";
import type { Billing, QuotaReading } from "../model/quota.ts";
import type { VendorRule } from "../model/rule.ts";
import type { McpServer } from "../model/settings.ts";
import type { Host } from "../process/host.ts";
import type { ConversationStore, OwnUi } from "./own-ui.ts";

/** The newest version of the adapter contract. */
export const SPEC_VERSION = 1;

/**
 * Translates one agent's protocol. Processes, timeouts, accounting and policy belong to core.
 *
 * @example
 * const parrot: Adapter = {
 *   specVersion: 1,
 *   id: "parrot",
 *   capabilities: { permissions: ["deny-all", "approve-reads"] },
 *   isInstalled: () => true,
 *   account: async () => ({ billing: "subscription" }),
 *   open: async () => ({
 *     async prompt({ text }, turn) {
 *       turn.emit({ type: "text", text });
 *       return {};
 *     },
 *   }),
 * };
 */
export interface Adapter {
  /** The version of this contract that it was written for. Default 1. */
  readonly specVersion?: typeof SPEC_VERSION;
  readonly id: string;
  readonly capabilities: Capabilities;
  /** Called on every turn, so it starts no process. */
  isInstalled(host: Host): boolean;
  /** How the next attempt would be billed. It never calls a model or reads a token. */
  account(host: Host, work?: PlannedWork): Promise<Account>;
  /** Opens a conversation without calling a model. What it starts through `host` ends with it. */
  open(options: ConversationOptions, host: Host): Promise<Conversation>;

  /** Changes to the environment of this agent alone, such as the folder of another login. */
  readonly env?: Environment;
  /** The agent of which this is another account. `auto` never moves between two of one vendor. Default: its own id. */
  readonly vendor?: string;
  /** The agent's name for people. */
  readonly name?: string;
  /** The commands that `doctor` and refusals suggest. */
  readonly help?: { readonly install?: string; readonly login?: string };
  /** True for an agent that joins `auto` only once the user has enabled it. */
  readonly optIn?: boolean;
  /**
   * True for an agent that is there because its CLI was found. Nobody chose it, so beside a plan it
   * joins `auto` only if it is known to cost nothing more.
   */
  readonly autoDetected?: boolean;
  /**
   * The vendor's config files, relative to a project. The user is told when they are skipped, and
   * no agent may edit them, or the folders that hold them, unasked.
   */
  readonly projectConfig?: readonly string[];
  /** The rules of the vendor's own settings that deny or ask: the user's, and the project's even without trust. */
  rules?(host: Host, cwd: string): readonly VendorRule[];
  /** The files and folders that hold the CLI's login. No confined command can read them. */
  privatePaths?(host: Host): readonly string[];
  /** Variables that the user named as this agent's credentials. Isolation leaves them in place. */
  readonly credentialEnv?: readonly string[];
  /** The variables that locate the CLI and the login that it uses. Isolation keeps these too. */
  loginEnv?(host: Host): readonly string[];
  /**
   * Any text that differs from one login to another, so that each has its own holds and windows. It
   * starts no process, and only its hash is stored.
   */
  loginId?(host: Host): string;
  /** Whom the login names, if its files say. Unlike `loginId`, it never changes when a token is renewed. */
  accountName?(host: Host): string | undefined;
  /**
   * The installed version, through `requireVersion`. Core also asks when `open` fails with no
   * stated reason, because a CLI that is too old seldom says so.
   */
  version?(host: Host): Promise<string>;
  /** Throws what `open` would throw for the user's settings alone, so that `diagnose` can say it. */
  checkSettings?(host: Host): void;
  /** The vendor's plan windows, where they can be read without a model call. */
  readQuota?(host: Host): Promise<QuotaReading | undefined>;
  /** Token counts from the CLI's local records, which include use outside the gateway. */
  readUsage?(query: UsageQuery, host: Host): AsyncIterable<UsageBatch>;
  /** The conversations that people have had in the CLI itself, so that they can be taken over. */
  readonly store?: ConversationStore;
  readonly ui?: OwnUi;
  /** Deletes the vendor's record of a conversation that it opened with `persist`. One that is gone is no error. */
  forget?(conversation: { readonly id: string; readonly cwd: string }, host: Host): Promise<void>;
  /** The instruction files and MCP servers that it has in a project, so that a failover can say what the next one lacks. */
  projectSetup?(work: PlannedWork, host: Host): ProjectSetup | Promise<ProjectSetup>;
  /**
   * The files that `open` reads. With this member, core opens the next conversation ahead of time
   * and uses that spare as long as none of them has changed.
   */
  filesReadAtOpen?(options: ConversationOptions, host: Host): readonly string[];
  /** The part that `open` reads of a file that changes too often to be listed above, as any text. */
  settingsReadAtOpen?(options: ConversationOptions, host: Host): string;
}

/** What an agent can honour. Core passes on only that, and warns about or refuses the rest. */
export interface Capabilities {
  /** The modes that the adapter can enforce. `approve-sandboxed` needs it to use an answer's `launcher`. */
  readonly permissions: readonly PermissionMode[];
  readonly model?: boolean;
  readonly effort?: boolean;
  readonly systemPrompt?: boolean;
  readonly images?: boolean;
  /** Whether its attachments may be audio too. */
  readonly audio?: boolean;
  /** `"trusted"`: only in a trusted project. */
  readonly mcpServers?: boolean | "trusted";
  /** `true`: the adapter enforces it. `"by-name"`: core does, on each request for permission. */
  readonly allowedTools?: boolean | "by-name";
  /** Whether an entry of `allowedTools` can name one of its tools. Default: any can. */
  readonly hasTool?: (name: string) => boolean;
  /** True if the vendor enforces it, or the adapter emits `step` so that core can. */
  readonly maxTurns?: boolean;
  /** True if the agent asks before every change, in every mode. A turn that only reads then needs no snapshot. */
  readonly asksFirst?: boolean;
  /** Whether the vendor can hold the answer to this schema by itself. */
  readonly schema?: (schema: JsonSchema) => boolean;
  /** True for an agent that remembers nothing: each prompt then carries the conversation so far. */
  readonly stateless?: boolean;
}

/** The state of a CLI's login. */
export interface Account {
  readonly billing: Billing;
  /** Left out when the CLI cannot tell. */
  readonly loggedIn?: boolean;
}

/** The work for which an account is wanted. A model or a trusted project can change who pays. */
export type PlannedWork = Pick<ConversationOptions, "cwd" | "trusted" | "model">;

/** What an agent takes from a project. */
export interface ProjectSetup {
  /** The project's files that hold instructions for it. */
  readonly instructions: readonly string[];
  /** The names of the servers that its own config gives it there. */
  readonly mcpServers: readonly string[];
}

/** Everything that is fixed for the length of a conversation. */
export interface ConversationOptions {
  /** An existing folder, with links resolved. */
  readonly cwd: string;
  /** More folders that the agent's tools must be able to reach. */
  readonly addDirs: readonly string[];
  readonly permissions: PermissionMode;
  /** True if nothing would be denied, so that the agent need not ask. */
  readonly allowsAll: boolean;
  /** For an agent that lacks `asksFirst`: true if a rule forbids reading some file. It must not start if it reads unasked. */
  readonly deniesReads?: boolean;
  /** True if answers may have a `launcher`. */
  readonly confines: boolean;
  /** When false, the project's hooks, MCP servers and vendor config must stay off. */
  readonly trusted: boolean;
  /** When false, the conversation is never resumed, so the vendor need not record it. */
  readonly persist: boolean;
  /** The `id` of a conversation to continue. If it is gone, fail with `conversation_lost`. */
  readonly resume?: string;
  readonly model?: string;
  readonly effort?: Effort;
  readonly systemPrompt?: SystemPrompt;
  readonly mcpServers: readonly McpServer[];
  /** The name of the one that has the caller's own tools, which the model should see without searching. */
  readonly toolServer?: string;
  /** True if the environment has values that the CLI must not write to disk. */
  readonly hasPrivateEnv?: boolean;
  /** When false, the MCP servers of the user's own vendor config stay off too. */
  readonly inheritMcpServers: boolean;
  readonly allowedTools?: readonly string[];
  readonly maxTurns?: number;
  readonly schema?: JsonSchema;
}

/** One conversation with an agent. Core sends it one prompt at a time. */
export interface Conversation {
  /** Whether it may sit out a limit without a word. It is then left after a silence, if another agent can go on. */
  readonly retriesSilently?: boolean;
  /** The vendor's id, as `resume` takes it and `readUsage` reports it. */
  readonly id?: string;
  /** Whether `open({ resume: id })` can continue it in a new process. */
  readonly resumable?: boolean;
  /** What could not be set up as asked. Core reports it with each turn. */
  readonly warnings?: readonly string[];
  /** Folders that the agent may read unasked: its skills, and where its CLI saves long output for it. The array may grow. */
  readonly ownFolders?: readonly string[];
  /** Runs one turn. It settles when the agent has stopped working, also after an abort. */
  prompt(prompt: Prompt, turn: TurnContext): Promise<TurnOutcome>;
  /** Adds to the running turn, or resolves to false if it is too late for that. */
  steer?(prompt: Prompt): Promise<boolean>;
  /** Frees what the vendor holds for it. Core ends the processes afterwards. */
  close?(): Promise<void>;
}

/** What the user says. It must reach the model as it is, with no `@path` or `/command` expanded. */
export interface Prompt {
  readonly text: string;
  readonly attachments: readonly Attachment[];
}

/** An adapter's line to core during one turn. Its members may be destructured. */
export interface TurnContext {
  /** On abort, stop the agent and its tools. Core ends the process if that takes over 2 s. */
  readonly signal: AbortSignal;
  readonly emit: (event: AgentEvent) => void;
  /** Asks whether the agent may act. It never rejects, and an abort denies at once. */
  readonly requestPermission: (
    action: ToolAction,
    facts?: ActionFacts,
  ) => Promise<PermissionAnswer>;
  /** Puts questions to the user: the choices for each, or undefined when nobody answers. */
  readonly askUser: (questions: readonly Question[]) => Promise<string[][] | undefined>;
}

/** Grant once only: core remembers "always". A denial's message is meant for the model. */
export type PermissionAnswer =
  | {
      readonly allowed: true;
      /** For a command that can be confined: a script to run it with, as `/bin/sh LAUNCHER COMMAND`. */
      readonly launcher?: string;
    }
  | { readonly allowed: false; readonly message: string };

/** How a turn ended. No `failure` means success; after an abort, core supplies its own. */
export interface TurnOutcome {
  readonly failure?: Failure;
  /** The structured answer, where the vendor delivers it apart from the text. */
  readonly data?: unknown;
  readonly exitCode?: number | null;
}

/** Which of a CLI's local records are wanted. */
export interface UsageQuery {
  /** Records older than this are of no use. */
  readonly since: number;
  /** The `position` last reported for a source, or 0. */
  positionOf(source: string): number;
}

/** The new records of one source, such as a transcript file. */
export interface UsageBatch {
  /** Only its hash is stored. */
  readonly source: string;
  /** Where to go on next time: a byte offset, a time, or any other number. */
  readonly position: number;
  readonly records: readonly UsageRecord[];
}

/** One model response in a CLI's local records. */
export interface UsageRecord {
  /** The same for every copy of the response. The copy with the most tokens counts. */
  readonly id: string;
  /** The conversation's `id`; for a vendor's own subagent, that of the conversation it serves. */
  readonly conversation: string;
  readonly at: number;
  readonly tokens: number;
  readonly model?: string;
}

/** What the built-in adapters' factories take. */
export interface AdapterOptions extends Pick<Adapter, "env"> {
  /** In place of the usual id, so that one CLI can be there twice. */
  readonly id?: string;
}

/** How closely an agent has to be watched. */
export type Supervision = Pick<ConversationOptions, "allowsAll" | "deniesReads" | "confines">;
