import type {
  AgentEvent,
  Billing,
  Conversation,
  ConversationOptions,
  Failure,
  Host,
  Prompt,
  ToolAction,
  TurnContext,
  TurnOutcome,
} from "@stitchwork/core";

import { deleteChat, readSessionUsage } from "./chats.ts";
import { deleteErrorReports } from "./error-reports.ts";
import { MODEL_CALLED } from "./habits.ts";

/** What a conversation needs beside the protocol's own. */
interface Surroundings {
  readonly options: ConversationOptions;
  readonly host: Host;
  readonly billing: Billing;
  readonly resumable: boolean;
}

/** Adds to an ACP conversation what Gemini leaves out of the protocol, and tidies up after it. */
export function geminiConversation(inner: Conversation, surroundings: Surroundings): Conversation {
  const { options, host, billing, resumable } = surroundings;
  const { cwd, maxTurns = Infinity } = options;
  const id = inner.id ?? "";

  async function prompt(message: Prompt, turn: TurnContext): Promise<TurnOutcome> {
    const since = Date.now();
    const outOfCalls = new AbortController();
    let calls = 0;
    let hasUsage = false;
    let model: string | undefined;

    function emit(event: AgentEvent): void {
      if (event === MODEL_CALLED) {
        calls++;
        return;
      }
      if (event.type === "usage") hasUsage = true;
      if (event.type === "model") model = event.model;
      // A tool call's result needs one more model call.
      if (event.type === "tool" && calls >= maxTurns) outOfCalls.abort();
      turn.emit(
        event.type === "retry" ? { ...event, failure: explain(event.failure, model) } : event,
      );
    }

    turn.emit({ type: "billing", billing });
    const { failure } = await inner.prompt(message, {
      signal: AbortSignal.any([turn.signal, outOfCalls.signal]),
      emit,
      askUser: (questions) => turn.askUser(questions),
      requestPermission: async (action) =>
        isAllowedTool(action, options) && !outOfCalls.signal.aborted
          ? turn.requestPermission(action)
          : { allowed: false, message: "This tool may not be used." },
    });
    if (!hasUsage) {
      for (const usage of await readSessionUsage({ id, cwd, since }, host)) turn.emit(usage);
      await deleteErrorReports({ cwd, prompt: message.text, since }, host);
    }
    if (!outOfCalls.signal.aborted) return { failure: failure && explain(failure, model) };
    const reason = `Gemini CLI did not finish within ${maxTurns} model calls. Raise maxTurns.`;
    return { failure: { kind: "max_turns", message: reason } };
  }

  return {
    id,
    resumable,
    prompt,
    close: async () => (options.persist ? undefined : deleteChat(id, cwd, host)),
  };
}

function isAllowedTool({ name, mcpServer }: ToolAction, options: ConversationOptions): boolean {
  const { allowedTools, mcpServers } = options;
  if (!allowedTools || mcpServers.some((server) => server.name === mcpServer)) return true;
  return allowedTools.some((tool) => tool.toLowerCase() === name.toLowerCase());
}

/** Google counts every limit for each model by itself. */
function explain(failure: Failure, model: string | undefined): Failure {
  const isLimit = ["quota", "rate_limit", "overloaded"].includes(failure.kind);
  const isPinned = model !== undefined && !model.startsWith("auto");
  // The message is often the provider's whole JSON body.
  const message = /"message":\s*"([^"\\]+)"/.exec(failure.message)?.[1] ?? failure.message;
  return { ...failure, message, ...(isLimit && isPinned && { model }) };
}
