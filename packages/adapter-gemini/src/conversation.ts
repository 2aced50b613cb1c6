import {
  type ActionFacts,
  type AgentEvent,
  type Billing,
  type Conversation,
  type ConversationOptions,
  type Failure,
  type Host,
  type PermissionAnswer,
  type Prompt,
  Tickets,
  type ToolAction,
  type ToolEvent,
  traitsOf,
  type TurnContext,
  type TurnOutcome,
} from "@stitchwork/core/adapter";

import { deleteChat, ownFolders, readSessionUsage, readToolCalls } from "./chats.ts";
import { deleteErrorReports } from "./error-reports.ts";
import { missedInstructions } from "./instructions.ts";
import { hasLateFacts, lateFacts } from "./late-facts.ts";
import { TICKET } from "./shell.ts";

/** Over ACP, Gemini reports a blocked prompt, and an answer that was cut off, as a plain end. */
const NO_ANSWER: Failure = {
  kind: "other",
  message:
    'Gemini CLI ended its turn without an answer. A hook or a safety filter may have blocked the prompt; "gemini -p" prints the reason.',
};
const CUT_OFF: Failure = {
  kind: "truncated",
  message: "The answer was cut off at the model's output limit.",
};
const NO_OWN_SANDBOX =
  "Your Gemini settings want commands in its sandbox, which cannot be used over ACP, so one was not run. Use approve-sandboxed.";
/** Gemini's models stop at 65,536 tokens, thoughts included. */
const NEAR_OUTPUT_CAP = 65_500;

/** What a conversation needs beside the protocol's own. */
interface Surroundings {
  readonly options: ConversationOptions;
  readonly host: Host;
  readonly billing: Billing;
  readonly resumable: boolean;
  readonly wantsSandbox: boolean;
}

/** Adds to an ACP conversation what Gemini leaves out of the protocol, and tidies up after it. */
export function geminiConversation(inner: Conversation, surroundings: Surroundings): Conversation {
  const { options, host, billing, resumable, wantsSandbox } = surroundings;
  const { cwd } = options;
  const id = inner.id ?? "";
  const tickets = new Tickets(host);
  let isWorthKeeping = options.resume !== undefined;

  async function prompt(message: Prompt, turn: TurnContext): Promise<TurnOutcome> {
    isWorthKeeping = options.persist;
    const since = Date.now();

    const halfTold: ToolEvent[] = [];
    let hasWorked = false;
    let reportsSteps = false;
    let outputTokens: number | undefined;
    let model: string | undefined;

    function emit(event: AgentEvent): void {
      if (event.type === "tool" && event.status === "completed" && !options.trusted) {
        for (const message of missedInstructions(event.paths ?? [], cwd, host)) {
          turn.emit({ type: "warning", message });
        }
      }
      if (event.type === "tool" && hasLateFacts(event)) halfTold.push(event);
      if (event.type === "tool" && event.status !== "running") tickets.revoke();
      if (event.type === "step") reportsSteps = true;
      if (event.type === "usage") outputTokens = event.outputTokens;
      if (event.type === "text" || event.type === "tool" || event.type === "step") hasWorked = true;
      if (event.type === "model") model = event.model;

      turn.emit(
        event.type === "retry" ? { ...event, failure: explain(event.failure, model) } : event,
      );
    }

    async function requestPermission(
      action: ToolAction,
      facts?: ActionFacts,
    ): Promise<PermissionAnswer> {
      // An older version does not say when it has called the model, but each tool call took a call.
      if (!reportsSteps) turn.emit({ type: "step" });
      const canConfine = options.confines && action.name === "run_shell_command";
      const answer = await turn.requestPermission(action, { ...facts, canConfine });
      const mustBeConfined =
        wantsSandbox &&
        action.name === "run_shell_command" &&
        options.permissions !== "approve-all";
      if (answer.allowed && mustBeConfined && !answer.launcher) {
        turn.emit({ type: "warning", message: NO_OWN_SANDBOX });
        return { allowed: false, message: NO_OWN_SANDBOX };
      }
      if (answer.allowed && canConfine) await tickets.issue(TICKET, answer.launcher, turn.signal);
      return answer;
    }

    turn.emit({ type: "billing", billing });
    const { failure } = await inner
      .prompt(message, { ...turn, emit, requestPermission })
      .finally(() => tickets.revoke());
    if (halfTold.length > 0) {
      const recorded = await readToolCalls({ id, cwd }, host);
      for (const event of halfTold.flatMap((call) => lateFacts(call, recorded.get(call.id)))) {
        turn.emit(event);
      }
    }
    if (outputTokens === undefined) {
      for (const usage of await readSessionUsage({ id, cwd, since }, host)) turn.emit(usage);
      await deleteErrorReports({ cwd, prompt: message.text, since }, host);
    }

    if (failure) return { failure: explain(failure, model) };
    if (!hasWorked) return { failure: NO_ANSWER };
    if ((outputTokens ?? 0) < NEAR_OUTPUT_CAP) return {};
    const last = (await readSessionUsage({ id, cwd, since }, host)).at(-1);
    return last && last.outputTokens >= NEAR_OUTPUT_CAP ? { failure: CUT_OFF } : {};
  }

  return {
    id,
    resumable,
    retriesSilently: inner.retriesSilently,
    warnings: inner.warnings,
    get ownFolders() {
      return ownFolders(cwd, host);
    },
    prompt,
    close: async () => (isWorthKeeping ? undefined : deleteChat(id, cwd, host)),
  };
}

/** Google counts every limit for each model by itself. */
function explain(failure: Failure, model: string | undefined): Failure {
  const isLimit = traitsOf(failure.kind).passes;
  const isPinned = model !== undefined && !model.startsWith("auto");
  // The message is often the provider's whole JSON body.
  const message = /"message":\s*"([^"\\]+)"/.exec(failure.message)?.[1] ?? failure.message;
  return { ...failure, message, ...(isLimit && isPinned && { model }) };
}
