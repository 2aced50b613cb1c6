import {
  type AcpHabits,
  type PromptResponse,
  type SessionUpdate,
  textOf,
  type ToolCall,
} from "@stitchwork/adapter-acp";
import { type AgentEvent, classifyFailure, type ToolAction } from "@stitchwork/core/adapter";

import { launch } from "./launch.ts";
import { readFacts } from "./shell.ts";

const RETRY_NOTICE = /^\[Retry \d+\/\d+\] (.*)\. Retrying in (\d+)s\.\.\.$/s;
const MODE_NOTICE = /^\[MODE_UPDATE\] \w+$/;

/** Tools of kind "other" that change nothing but Gemini's own notes. */
const NOTE_TOOLS = /^(write_todos|update_topic|tracker_\w+|complete_task)$/;

interface ModelUsage {
  readonly model_usage?: readonly { readonly model: string }[];
}

export const HABITS: AcpHabits = { launch, readUpdate, readResponse, readTool, readFacts };

function readUpdate(update: SessionUpdate): AgentEvent[] | undefined {
  if (update.sessionUpdate === "usage_update") return [{ type: "step" }];
  const text = textOf(update);
  if (update.sessionUpdate === "agent_message_chunk" && MODE_NOTICE.test(text)) return [];
  if (update.sessionUpdate !== "agent_thought_chunk") return undefined;
  if (update._meta?.retry) return [{ type: "text_reset" }];

  const [, error, seconds] = RETRY_NOTICE.exec(text) ?? [];
  if (error === undefined) return undefined;
  const failure = { ...classifyFailure(error), message: error };
  return [{ type: "retry", failure, retryAt: Date.now() + Number(seconds) * 1000 }];
}

function readResponse({ usage, _meta }: PromptResponse): AgentEvent[] {
  const model = (_meta?.quota as ModelUsage | undefined)?.model_usage?.at(-1)?.model;
  const events: AgentEvent[] = model ? [{ type: "model", model }] : [];
  if (usage) {
    const { inputTokens, cachedReadTokens, thoughtTokens } = usage;
    // Thoughts are billed as output, but missing from both the output and the total.
    const outputTokens = usage.outputTokens + (thoughtTokens ?? 0);
    events.push({ type: "usage", inputTokens, outputTokens, cachedTokens: cachedReadTokens ?? 0 });
  }
  return events;
}

function readTool({ toolCallId, _meta }: ToolCall): Partial<ToolAction> {
  // The tool's name is only to be had from the start of the call's id.
  const [name = toolCallId] = toolCallId.split("__");
  const own = _meta?.["gemini-cli"] as { mcp?: { server_name: string } } | undefined;
  if (own?.mcp) return { name, kind: "other", mcpServer: own.mcp.server_name };
  if (name === "activate_skill") return { name, kind: "read" };
  return NOTE_TOOLS.test(name) ? { name, kind: "think" } : { name };
}
