import type {
  PromptResponse,
  RequestPermissionRequest,
  SessionUpdate,
  ToolCallUpdate,
  Usage,
} from "@agentclientprotocol/sdk/unstable";
import type { AgentEvent, EventOf, Failure, TurnContext } from "@stitchwork/core/adapter";

import { failureOfText } from "./failures.ts";
import type { AcpHabits } from "./habits.ts";
import type { ToolCall } from "./protocol.ts";
import { actionOf, exitCodeOf, factsOf, outputOf } from "./tools.ts";

export const CANCELLED = { outcome: { outcome: "cancelled" } };

/** Known, and of no use to a caller. */
const QUIET_UPDATES = new Set(["user_message_chunk", "available_commands_update", "usage_update"]);

/** How a CLI words an error. An answer is streamed in pieces, and an error comes whole. */
const ERROR_TEXT = /^\s*(API )?Error: /;

/** Translates what an agent sends during one turn. */
export class AcpTurn {
  readonly context: TurnContext;
  /** Whether the latest thing that the agent did was to write its answer. */
  isInAnswer = false;
  readonly #habits: AcpHabits;
  readonly #calls = new Map<string, ToolCall>();
  /** A piece that may be an error. It is kept back until more follows, or the turn ends. */
  #suspect: EventOf<AgentEvent, "text"> | undefined;
  #outputTokens = 0;

  constructor(context: TurnContext, habits: AcpHabits) {
    this.context = context;
    this.#habits = habits;
  }

  onUpdate(update: SessionUpdate): void {
    const isInTool = this.#calls
      .values()
      .some(({ status }) => status !== "completed" && status !== "failed");
    for (const event of this.#habits.readUpdate?.(update, { isInTool }) ?? this.#read(update)) {
      if (event.type === "text" || event.type === "tool") this.release();
      const mayBeError =
        this.#habits.sendsErrorsAsText ?? (!this.isInAnswer && this.#calls.size === 0);
      if (event.type === "text" && mayBeError && ERROR_TEXT.test(event.text)) this.#suspect = event;
      else this.#emit(event);
    }
  }

  /** Passes on what was kept back. */
  release(): void {
    if (this.#suspect) this.#emit(this.#suspect);
    this.#suspect = undefined;
  }

  /** Gives the failure that the agent has sent as text, if it has. */
  onResponse(response: PromptResponse): Failure | undefined {
    const standard = response.usage ? [usageEvent(response.usage)] : [];
    const events = this.#habits.readResponse?.(response, { toolCalls: this.#calls.size });
    for (const event of events ?? standard) this.#emit(event);

    const message = this.#suspect?.text.replace(ERROR_TEXT, "").trim();
    if (!message) return undefined;
    const failure = failureOfText(message);
    const isVendors = failure.kind !== "other" || failure.status !== undefined;
    // A model's own words cost tokens. After a tool call, those may have been the call's.
    const cameFree = this.#outputTokens === 0;
    const isError = this.#habits.sendsErrorsAsText
      ? cameFree || (isVendors && this.#calls.size > 0)
      : cameFree && isVendors;
    if (!isError && response.stopReason !== "refusal") return undefined;
    this.#suspect = undefined;
    return failure;
  }

  #emit(event: AgentEvent): void {
    if (event.type === "text" || event.type === "tool") this.isInAnswer = event.type === "text";
    if (event.type === "usage") this.#outputTokens += event.outputTokens;
    this.context.emit(event);
  }

  async onPermission({ toolCall, options }: RequestPermissionRequest): Promise<object> {
    const call = this.#remember(toolCall);
    const facts = this.#habits.readFacts?.(call) ?? factsOf(call);
    const { allowed } = await this.context.requestPermission(actionOf(call, this.#habits), facts);
    // Never "always": the agent would stop asking, or write the answer into the user's config.
    const wanted = allowed ? "allow_once" : "reject_once";
    const option = options.find(({ kind }) => kind === wanted);
    if (!option || this.context.signal.aborted) return CANCELLED;
    return { outcome: { outcome: "selected", optionId: option.optionId } };
  }

  #read(update: SessionUpdate): AgentEvent[] {
    const text = textOf(update);
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        return text ? [{ type: "text", text, messageId: update.messageId ?? undefined }] : [];
      case "agent_thought_chunk":
        return text ? [{ type: "thought", text }] : [];
      case "tool_call":
      case "tool_call_update":
        return this.#readTool(update);
      case "plan": {
        const steps = update.entries.map(({ content, status }) => ({ text: content, status }));
        return [{ type: "plan", steps }];
      }
      default:
        return QUIET_UPDATES.has(update.sessionUpdate) ? [] : [{ type: "raw", event: update }];
    }
  }

  #readTool(update: ToolCallUpdate): AgentEvent[] {
    const before = this.#calls.get(update.toolCallId);
    const call = this.#remember(update);
    const status =
      call.status === "completed" || call.status === "failed" ? call.status : "running";
    const ended = status !== "running";
    if (!ended && before && before.title === call.title) return [];

    const output = ended ? outputOf(call) : undefined;
    const exitCode = ended ? exitCodeOf(call) : undefined;
    const action = actionOf(call, this.#habits);
    return [{ type: "tool", id: call.toolCallId, status, ...action, output, exitCode }];
  }

  #remember(update: ToolCallUpdate): ToolCall {
    const changes = Object.entries(update).filter(([, value]) => value !== null);
    const before = this.#calls.get(update.toolCallId);
    const call = { ...before, ...Object.fromEntries(changes) } as ToolCall;
    this.#calls.set(update.toolCallId, call);
    return call;
  }
}

/** The text of a message or thought chunk. */
export function textOf(update: SessionUpdate): string {
  const text = (update as { content?: { text?: unknown } }).content?.text;
  return typeof text === "string" ? text : "";
}

/** Agents differ on whether cached and thought tokens are extra. Their total tells. */
export function usageEvent(usage: Usage): EventOf<AgentEvent, "usage"> {
  const { inputTokens, outputTokens, totalTokens } = usage;
  const cachedTokens = usage.cachedReadTokens ?? 0;
  const cache = cachedTokens + (usage.cachedWriteTokens ?? 0);
  // Some leave the total out, whatever the schema says.
  const extra = Math.max(0, totalTokens - inputTokens - outputTokens) || 0;
  const extraOutput = extra === cache ? 0 : Math.min(extra, usage.thoughtTokens ?? 0);
  return {
    type: "usage",
    inputTokens: inputTokens + extra - extraOutput,
    outputTokens: outputTokens + extraOutput,
    cachedTokens,
  };
}
