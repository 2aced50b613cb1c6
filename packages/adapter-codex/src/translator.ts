import {
  type AgentEvent,
  type Billing,
  type Failure,
  planStep,
  type QuotaReading,
} from "@stitchwork/core/adapter";

import { failureOf } from "./failures.ts";
import type { FileChange, Item, Notification, RateLimits, TurnError } from "./protocol.ts";
import { quotaOf } from "./quota.ts";
import { type ToolContext, toolOf } from "./tools.ts";

const PROMPT_HOOKS = new Set(["sessionStart", "userPromptSubmit"]);

/** What is known of a thread once it is open. */
export interface ThreadFacts extends ToolContext {
  readonly id: string;
  readonly model: string;
  readonly billing: Billing;
}

/** Turns the notifications about a thread and its subagents into events. */
export class Translator {
  /** The patches under way. A request to change files names only its item. */
  readonly openPatches = new Map<string, FileChange[]>();
  readonly #openCalls = new Map<string, { server: string; tool: string }>();
  /** Why a hook stopped the prompt. */
  blocked: string | undefined;
  readonly #thread: ThreadFacts;
  readonly #totals = new Map<string, number>();
  readonly #windows = new Map<string, QuotaReading["windows"][number]>();
  #model: string;
  /** The message that is streaming. */
  #openMessage: string | undefined;

  constructor(thread: ThreadFacts) {
    this.#thread = thread;
    this.#model = thread.model;
  }

  startTurn(): AgentEvent[] {
    this.openPatches.clear();
    this.#openCalls.clear();
    this.#windows.clear();
    this.#openMessage = this.blocked = undefined;
    return [
      { type: "model", model: this.#model },
      { type: "billing", billing: this.#thread.billing },
    ];
  }

  failure(error: TurnError): Failure {
    return failureOf(error, [...this.#windows.values()], this.#model);
  }

  translate(notification: Notification): AgentEvent[] {
    const { method, params } = notification;
    const isOwn = params.threadId === this.#thread.id;
    switch (method) {
      case "item/agentMessage/delta":
        return isOwn ? this.#text(params.itemId, params.delta) : [];
      case "item/reasoning/summaryTextDelta":
      case "item/reasoning/textDelta":
        return isOwn ? [{ type: "thought", text: params.delta }] : [];
      case "item/started":
      case "item/completed":
        return this.#item(params.item, method === "item/completed", isOwn, notification);
      case "thread/tokenUsage/updated": {
        // The last request is reported again after a failure or an interrupt, with the same total.
        const { total, last } = params.tokenUsage;
        const sum = total.inputTokens + total.outputTokens;
        const isRepeat = sum === (this.#totals.get(params.threadId) ?? 0);
        this.#totals.set(params.threadId, sum);
        const { inputTokens, outputTokens, cachedInputTokens: cachedTokens } = last;
        if (isRepeat || inputTokens + outputTokens === 0) return [];
        return [{ type: "usage", inputTokens, outputTokens, cachedTokens }];
      }
      case "turn/plan/updated": {
        const steps = params.plan.flatMap(({ step, status }) => planStep(step, status));
        return isOwn ? [{ type: "plan", steps }] : [];
      }
      case "account/rateLimits/updated":
        return this.#quota(params.rateLimits);
      case "error":
        return params.willRetry ? [{ type: "retry", failure: this.failure(params.error) }] : [];
      case "model/rerouted":
        if (!isOwn) return [];
        this.#model = params.toModel;
        return [{ type: "model", model: this.#model }];
      case "warning":
        return [{ type: "warning", message: params.message }];
      case "mcpServer/startupStatus/updated":
        return params.error ? [{ type: "warning", message: params.error }] : [];
      case "hook/completed": {
        const { eventName, status, entries } = params.run;
        if (
          isOwn &&
          PROMPT_HOOKS.has(eventName) &&
          (status === "blocked" || status === "stopped")
        ) {
          this.blocked = `A hook of Codex blocked the prompt: ${entries.map(({ text }) => text).join(" ")}`;
        }
        return eventName === "preToolUse" && status === "completed"
          ? []
          : [{ type: "raw", event: notification }];
      }
      case "turn/started":
      case "turn/completed":
      case "thread/closed":
        return [];
      default:
        return [{ type: "raw", event: notification }];
    }
  }

  #text(messageId: string, text: string): AgentEvent[] {
    // After a cut stream the text starts again as a new item, and the old one never completes.
    const abandoned = this.#openMessage !== undefined && this.#openMessage !== messageId;
    this.#openMessage = messageId;
    const event: AgentEvent = { type: "text", text, messageId };
    return abandoned ? [{ type: "text_reset" }, event] : [event];
  }

  #item(item: Item, ended: boolean, isOwn: boolean, event: Notification): AgentEvent[] {
    if (item.type === "userMessage" || item.type === "reasoning") return [];
    if (item.type === "agentMessage") {
      if (!ended || !isOwn) return [];
      const streamed = this.#openMessage === item.id;
      const events = streamed || !item.text ? [] : this.#text(item.id, item.text);
      this.#openMessage = undefined;
      return events;
    }
    const tool = toolOf(item, this.#thread);
    if (!tool) return [{ type: "raw", event }];
    if (!ended) {
      if (item.type === "fileChange") this.openPatches.set(item.id, item.changes);
      if (item.type === "mcpToolCall") this.#openCalls.set(item.id, item);
      return [{ type: "tool", id: item.id, status: "running", ...tool }];
    }
    this.openPatches.delete(item.id);
    this.#openCalls.delete(item.id);
    const status = (item.status ?? "completed") === "completed" ? "completed" : "failed";
    return [{ type: "tool", id: item.id, status, ...tool }];
  }

  /** The tool of a server that is being called, if that is certain. */
  toolUnderWay(server: string): string | undefined {
    const tools = new Set(
      this.#openCalls
        .values()
        .filter((call) => call.server === server)
        .map(({ tool }) => tool),
    );
    return tools.size === 1 ? [...tools][0] : undefined;
  }

  #quota(limits: RateLimits): AgentEvent[] {
    const quota = quotaOf(limits);
    // The update names no thread, and the process may also serve one on the user's plan.
    const isNews = quota.windows.length > 0 || quota.billing;
    if (!isNews || this.#thread.billing === "api") return [];
    for (const window of quota.windows) this.#windows.set(window.name, window);
    const isSpent = quota.windows.some(
      ({ usedFraction, model }) =>
        usedFraction >= 1 && this.#model.toLowerCase().includes(model ?? ""),
    );
    const event: AgentEvent = { type: "quota", ...quota };
    return isSpent && quota.overage ? [event, { type: "billing", billing: "overage" }] : [event];
  }
}
