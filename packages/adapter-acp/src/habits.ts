import type {
  InitializeResponse,
  PromptResponse,
  SessionUpdate,
} from "@agentclientprotocol/sdk/unstable";
import type {
  ActionFacts,
  AgentEvent,
  ConversationOptions,
  Environment,
  Failure,
  Host,
  ToolAction,
  TurnContext,
} from "@stitchwork/core/adapter";

import type { ToolCall } from "./protocol.ts";

/** Where an agent departs from the protocol, or goes beyond it. */
export interface AcpHabits {
  /** How to start the agent for one conversation. An agent with this hook sees to trust itself. */
  launch?(options: ConversationOptions, host: Host): Launch | Promise<Launch>;
  /** The id of the agent's mode to work in. By default `default`, if the agent has it. */
  mode?(options: ConversationOptions): string;
  /** Sees what each process says about itself, and throws to refuse it. */
  onHandshake?(agent: InitializeResponse): void;
  /** The events that an update stands for, or undefined to read it as the protocol says. */
  readUpdate?(
    update: SessionUpdate,
    turn: { readonly isInTool: boolean },
  ): AgentEvent[] | undefined;
  /** The events that a turn's result stands for, in place of its `usage`. */
  readResponse?(response: PromptResponse, turn: { readonly toolCalls: number }): AgentEvent[];
  /** Whether it says when it retries a request, which the protocol has no way to. One that does not is left if it stays silent. */
  announcesRetries?(agent: InitializeResponse): boolean;
  /** Whether it goes on replaying a session's history after it has answered `session/load`. */
  replaysLate?(agent: InitializeResponse): boolean;
  /** Whether a result's `usage` counts the whole session, and not the turn. */
  readonly countsWholeSession?: boolean;
  /** Whether it reports a failed model request as its answer's last piece, starting with "Error: ". */
  readonly sendsErrorsAsText?: boolean;
  /** Why a turn that stopped with no answer has failed. Without this, such a turn is a success if it used a tool. */
  explainSilence?(sessionId: string, host: Host): Failure;
  /** The failure that a line of its log shows while it starts, such as a prompt that nobody can answer. */
  readStartupLog?(text: string): Failure | undefined;
  /** What the agent says about a tool outside the standard fields. */
  readTool?(call: ToolCall): Partial<ToolAction>;
  /** What else it says about a call that it asks permission for. */
  readFacts?(call: ToolCall): ActionFacts;
  /** Answers a request of the agent's own, or returns undefined for one that is unknown. */
  onRequest?(method: string, params: unknown, turn: TurnContext | undefined): unknown;
}

/** Additions to an agent's command for one conversation. */
export interface Launch {
  readonly args?: readonly string[];
  readonly env?: Environment;
  /** Where the process starts. By default, the conversation's folder. */
  readonly cwd?: string;
  /** Instructions that the agent will not load by itself. They go with the first prompt. */
  readonly instructions?: string;
  /** What could not be set up as asked. */
  readonly warnings?: readonly string[];
  /** Only for an agent that is known to keep its sessions apart: they then share a process. */
  readonly shared?: {
    readonly key?: string;
    readonly watch?: readonly string[];
    readonly maxUses?: number;
  };
}
