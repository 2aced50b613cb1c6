import { randomUUID } from "node:crypto";

import type {
  Account,
  Adapter,
  ConversationOptions,
  Prompt,
  TurnContext,
  TurnOutcome,
} from "../adapter/adapter.ts";
import type { Environment } from "../base/home.ts";
import { PERMISSION_MODES } from "../model/permissions.ts";
import { agentError } from "../process/agent-error.ts";

/** One turn, as a script sees it. */
export interface FakeTurn extends TurnContext, Prompt {
  readonly options: ConversationOptions;
  readonly env: Environment;
  /** The earlier prompts of this conversation. */
  readonly history: readonly string[];
  /** What has been steered into this turn so far. */
  readonly steering: readonly string[];
  /** Resolves when the gateway stops the turn. */
  readonly stopped: Promise<void>;
}

/** The answer's text, an outcome such as `{ failure }`, or nothing after emitting events. */
export type FakeReply = string | TurnOutcome | void;

/** What a fake agent does with each prompt. */
export type FakeScript = FakeReply | ((turn: FakeTurn) => FakeReply | Promise<FakeReply>);

/** How a fake agent differs from the default one, which is installed, can do anything, and echoes. */
export interface FakeOptions extends Partial<Omit<Adapter, "account" | "open">>, Partial<Account> {
  readonly script?: FakeScript;
  readonly resumable?: boolean;
  /** Runs as a conversation opens. Throw to play an agent that cannot start. */
  readonly onOpen?: (options: ConversationOptions) => void | Promise<void>;
}

/** An agent inside this process. */
export interface FakeAdapter extends Adapter {
  /** Assign to it to change what the agent does next. */
  script: FakeScript;
  /** Every turn that it has been given. */
  readonly turns: FakeTurn[];
  /** Each conversation's prompts, by id. Clear it to play a vendor that has lost them. */
  readonly conversations: Map<string, string[]>;
}

/** A scriptable agent, for testing a program that embeds the gateway. */
export function fakeAdapter(options: FakeOptions = {}): FakeAdapter {
  const {
    script,
    billing = "subscription",
    loggedIn,
    resumable = true,
    onOpen,
    ...members
  } = options;
  const adapter: FakeAdapter = {
    id: "fake",
    autoDetected: true,
    capabilities: {
      permissions: PERMISSION_MODES,
      model: true,
      effort: true,
      systemPrompt: true,
      images: true,
      mcpServers: true,
      allowedTools: true,
      maxTurns: true,
    },
    isInstalled: () => true,
    account: async () => ({ billing, loggedIn }),
    script: script ?? (({ text }) => text),
    turns: [],
    conversations: new Map(),
    forget: async ({ id }) => void adapter.conversations.delete(id),
    ...members,

    async open(conversationOptions, { env }) {
      await onOpen?.(conversationOptions);
      const { resume } = conversationOptions;
      const id = resume ?? randomUUID();
      const prompts = resume ? adapter.conversations.get(resume) : [];
      if (!prompts) throw agentError({ kind: "conversation_lost", message: `${id} is gone.` });
      let steering: string[] | undefined;

      return {
        id,
        resumable,
        async prompt(prompt, context) {
          steering = [];
          const stopped = new Promise<void>((resolve) => {
            context.signal.addEventListener("abort", () => resolve());
          });
          const seen = {
            options: conversationOptions,
            env,
            history: [...prompts],
            steering,
            stopped,
          };
          const turn = { ...context, ...prompt, ...seen };
          adapter.turns.push(turn);
          adapter.conversations.set(id, prompts);
          prompts.push(prompt.text);
          return play(adapter.script, turn).finally(() => (steering = undefined));
        },
        steer: async ({ text }) => steering?.push(text) !== undefined,
      };
    },
  };
  return adapter;
}

async function play(script: FakeScript, turn: FakeTurn): Promise<TurnOutcome> {
  const reply = typeof script === "function" ? await script(turn) : script;
  if (typeof reply !== "string") return reply ?? {};
  turn.emit({ type: "text", text: reply });
  return {};
}
