import type { AgentEvent, Billing, ToolAction, TurnOutcome } from "@stitchwork/core/adapter";

import { retryFailure, turnFailure } from "./failures.ts";
import { Plan } from "./plan.ts";
import type {
  AssistantMessage,
  Block,
  Message,
  RateLimitInfo,
  ResultMessage,
  StreamEvent,
} from "./protocol.ts";
import { TokenCount } from "./token-count.ts";
import { actionOf } from "./tools.ts";
import { quotaOfEvent } from "./windows.ts";

/** Turns the messages of one process into events. */
export class Translator {
  readonly #tokens: TokenCount;
  readonly #plan = new Plan();
  readonly #openTools = new Map<string, ToolAction>();
  readonly #billing: Billing;
  /** The CLI reports limits only when they change. */
  #limits: RateLimitInfo | undefined;
  #errorReport: AssistantMessage | undefined;
  #streamedMessage: string | undefined;
  /** The message that the text belongs to. One that met the output cap goes on in the next. */
  #answerId: string | undefined;
  #metCap = false;
  /** Why a hook stopped the turn. */
  #blocked: string | undefined;
  #model: string | undefined;

  constructor(billing: Billing, conversation: { isResumed?: boolean } = {}) {
    this.#tokens = new TokenCount(conversation);
    this.#billing = billing;
  }

  startTurn(): AgentEvent[] {
    this.#openTools.clear();
    this.#errorReport = this.#blocked = undefined;
    this.#metCap = false;
    this.#model = undefined;
    return [this.#billingEvent()];
  }

  outcome(result: ResultMessage): TurnOutcome {
    if (this.#blocked) return { failure: { kind: "other", message: this.#blocked } };
    if (!result.is_error) return { data: result.structured_output };
    return { failure: turnFailure(result, this.#errorReport, this.#limits) };
  }

  translate(message: Message): AgentEvent[] {
    switch (message.type) {
      case "stream_event":
        if (message.parent_tool_use_id) return [];
        return message.abandoned_blocks ? [{ type: "text_reset" }] : this.#stream(message.event);
      case "assistant":
        return this.#assistant(message);
      case "user":
        return blocksOf(message.message.content).flatMap((block) => this.#toolResult(block));
      case "rate_limit_event": {
        this.#limits = message.rate_limit_info;
        const quota = quotaOfEvent(this.#limits);
        const isNews = quota.windows.length > 0 || quota.overage;
        return isNews ? [{ type: "quota", ...quota }, this.#billingEvent()] : [];
      }
      case "result":
        return this.#tokens.finish(message);
      case "system":
        if (message.subtype !== "informational" || !message.prevent_continuation) {
          return systemEvents(message);
        }
        this.#blocked = message.content.replace(/\s*Original prompt:.*/s, "");
        return [];
      case "command_lifecycle":
      case "keep_alive":
        return [];
      default:
        return [{ type: "raw", event: message }];
    }
  }

  #billingEvent(): AgentEvent {
    const { isUsingOverage, overageInUse, resetsAt = Infinity } = this.#limits ?? {};
    const isOverage = (isUsingOverage || overageInUse) && resetsAt * 1000 > Date.now();
    return { type: "billing", billing: isOverage ? "overage" : this.#billing };
  }

  #modelEvents(model: string): AgentEvent[] {
    if (model === this.#model) return [];
    this.#model = model;
    return [{ type: "model", model }];
  }

  #startAnswer(id: string): void {
    if (!this.#metCap) this.#answerId = id;
    this.#metCap = false;
  }

  #stream(event: StreamEvent): AgentEvent[] {
    switch (event.type) {
      case "message_start": {
        const { id, model, usage } = event.message;
        this.#streamedMessage = id;
        this.#startAnswer(id);
        return [...this.#modelEvents(model), ...this.#tokens.startMessage(usage)];
      }
      case "message_delta":
        this.#metCap = event.delta?.stop_reason === "max_tokens";
        return this.#tokens.updateMessage(event.usage);
      case "content_block_delta": {
        const { text, thinking } = event.delta;
        if (text) return [{ type: "text", text, messageId: this.#answerId }];
        return thinking ? [{ type: "thought", text: thinking }] : [];
      }
      default:
        return [];
    }
  }

  #assistant(assistant: AssistantMessage): AgentEvent[] {
    const { id, model, content, stop_reason } = assistant.message;
    const isOwn = !assistant.parent_tool_use_id;
    if (assistant.error || model === "<synthetic>") {
      if (isOwn) this.#errorReport = assistant;
      return [];
    }
    // After a broken stream, the CLI asks for the whole message at once.
    const isUnseen = isOwn && id !== this.#streamedMessage;
    if (isUnseen) {
      this.#startAnswer(id);
      this.#metCap = stop_reason === "max_tokens";
    }
    const messageId = this.#answerId;
    const events = content.flatMap((block): AgentEvent[] => {
      if (block.type === "tool_use") return this.#toolUse(block);
      if (!isUnseen) return [];
      if (block.type === "text") return [{ type: "text", text: block.text, messageId }];
      return block.type === "thinking" ? [{ type: "thought", text: block.thinking }] : [];
    });
    return isOwn ? [...this.#modelEvents(model), ...events] : events;
  }

  #toolUse({ id, name, input }: Extract<Block, { type: "tool_use" }>): AgentEvent[] {
    // This is the answer, which the result carries.
    if (name === "StructuredOutput") return [];
    const action = actionOf(name, input);
    this.#openTools.set(id, action);
    return [{ type: "tool", id, status: "running", ...action }];
  }

  #toolResult(block: Block): AgentEvent[] {
    if (block.type !== "tool_result") return [];
    const { tool_use_id: id, is_error: failed, content } = block;
    const action = this.#openTools.get(id);
    if (!action) return [];
    this.#openTools.delete(id);
    const texts = blocksOf(content).flatMap((part) => (part.type === "text" ? part.text : []));
    const status = failed ? "failed" : "completed";
    const output = texts.join("\n");
    const code =
      failed && action.name === "Bash" ? /^Exit code (\d+)/.exec(output)?.[1] : undefined;
    const exitCode = code === undefined ? undefined : Number(code);
    const ending: AgentEvent = { type: "tool", id, status, ...action, output, exitCode };
    const steps = failed ? undefined : this.#plan.after(action, output);
    return steps ? [ending, { type: "plan", steps }] : [ending];
  }
}

function systemEvents(message: Extract<Message, { type: "system" }>): AgentEvent[] {
  switch (message.subtype) {
    case "api_retry": {
      const retryAt = Date.now() + Math.round(message.retry_delay_ms);
      return [{ type: "retry", failure: retryFailure(message), retryAt }];
    }
    case "init":
      return (message.mcp_servers ?? [])
        .filter(({ status }) => status === "failed")
        .map(({ name }) => ({
          type: "warning",
          message: `Claude Code could not connect to the MCP server "${name}".`,
        }));
    case "status":
      return [];
    default:
      return [{ type: "raw", event: message }];
  }
}

function blocksOf(content: string | Block[] = []): Block[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}
