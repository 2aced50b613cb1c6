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
  readUpdate?(update: SessionUpdate): AgentEvent[] | undefined;
  /** The events that a turn's result stands for, in place of its `usage`. */
  readResponse?(response: PromptResponse): AgentEvent[];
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
