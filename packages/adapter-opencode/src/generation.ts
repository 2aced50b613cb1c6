// What OpenCode 1 and OpenCode 2 each do in their own way.
import type {
  ConversationOptions,
  Environment,
  Failure,
  Host,
  OwnUi,
  Prompt,
  Tickets,
  TurnContext,
  TurnOutcome,
} from "@stitchwork/core/adapter";

import type { ServerOptions } from "./config.ts";
import type { Call, Server, Wire } from "./server.ts";

export interface Generation {
  readonly wire: Wire;
  readonly serveArgs: readonly string[];
  /** The variables that configure a server. None of the user's files is changed. */
  configEnv(host: Host, options: ServerOptions): Environment;
  /** Throws for a project that it could not keep from running code. */
  refuseProject?(options: ConversationOptions, host: Host): void;
  /** Connects the conversation's MCP servers, and gives the state of all in the directory. */
  connectServers(place: Place): Promise<McpStatus>;
  disconnectServer(call: Call, name: string): Promise<unknown>;
  /** The names of a model's levels of effort. */
  variantsOf(call: Call, model: string): Promise<string[]>;
  openSession(place: Place, setup: SessionSetup): Promise<Session>;
}

export type McpStatus = Record<string, { readonly status: string; readonly error?: string }>;

/** One conversation's directory on a server. */
export interface Place {
  readonly server: Server;
  readonly call: Call;
  readonly options: ConversationOptions;
  readonly host: Host;
}

export interface SessionSetup {
  /** The model that billing was judged by. */
  readonly model: string | undefined;
  /** The model's level of effort. */
  readonly variant: string | undefined;
  /** Every MCP server of the directory. */
  readonly mcpServers: readonly string[];
  /** Absent where commands are not confined. */
  readonly tickets: Tickets | undefined;
  readonly hasPosixShell: boolean;
}

/** What a turn needs of its session. */
export interface OpenSession extends Pick<Place, "server" | "call">, SessionSetup {
  readonly id: string;
}

export interface Session {
  readonly id: string;
  /** `instructions` are those of an untrusted project. */
  newTurn(context: TurnContext, instructions: string | undefined): Turn;
}

export interface Turn {
  run(prompt: Prompt): Promise<TurnOutcome>;
  /** Adds a message, which the session takes up at its next step. */
  steer(prompt: Prompt): boolean;
  stop(): Promise<unknown>;
}

/** How OpenCode's own UI is given a handover, and watched for a limit. A plugin does both. */
export interface UiSetup {
  /** What to add to the user's arguments, config and environment. */
  launch(...given: Parameters<OwnUi["launch"]>): {
    readonly args: readonly string[];
    readonly config: object;
    readonly env?: Environment;
  };
  /** The handover, as the plugin reads it. */
  handoverOf(handover: Prompt): object;
  /** A refusal, as the plugin wrote it. */
  failureOf(refusal: object, at: number): Failure | undefined;
}
