import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";

import {
  choicesOf,
  type ConversationOptions,
  diffToFile,
  type PermissionAnswer,
  type TurnContext,
} from "@stitchwork/core/adapter";

import { confined } from "./confined.ts";
import type { ProjectInstructions } from "./instructions.ts";
import type { ControlRequest, ToolCall, ToolInput } from "./protocol.ts";
import { actionOf, factsOf } from "./tools.ts";

/**
 * The hook through which every tool call passes. A permission prompt alone would not do: allow
 * rules and the user's own hooks answer before it, but none of them overrides a hook's denial.
 */
export const GATE_HOOKS = {
  // The timeout, in seconds, is near the most that a timer can hold. The gateway has its own.
  PreToolUse: [{ hookCallbackIds: ["gate"], timeout: 2_000_000, onFailure: "block" }],
};

const NO_ANSWER = "Nobody can answer. Go on with your best judgement.";

interface AskedQuestion {
  readonly question: string;
  readonly options?: { label: string; description?: string }[];
  readonly multiSelect?: boolean;
}

type Decision =
  | { readonly allowed: true; readonly input: ToolInput }
  | { readonly allowed: false; readonly message: string };

/** Puts the tool calls and questions of one turn to the gateway. */
export class Gate {
  readonly #options: ConversationOptions;
  readonly #turn: TurnContext;
  readonly #instructions: ProjectInstructions | undefined;
  /** The CLI asks again about some calls that the hook allowed, such as a write under `.git`. */
  readonly #allowed = new Map<string, ToolInput>();

  constructor(options: ConversationOptions, turn: TurnContext, instructions?: ProjectInstructions) {
    this.#instructions = instructions;
    this.#options = options;
    this.#turn = turn;
  }

  async answer(request: ControlRequest): Promise<object> {
    switch (request.subtype) {
      case "hook_callback": {
        const { input: call } = request;
        const answer = await this.#decide(call, call.tool_input, call.cwd);
        if (answer.allowed && call.tool_name === "AskUserQuestion") return {};
        const decision = answer.allowed
          ? {
              permissionDecision: "allow",
              updatedInput: answer.input === call.tool_input ? undefined : answer.input,
              additionalContext: await this.#contextFor(call.tool_name, call.tool_input),
            }
          : { permissionDecision: "deny", permissionDecisionReason: answer.message };
        return { hookSpecificOutput: { hookEventName: "PreToolUse", ...decision } };
      }
      case "can_use_tool": {
        const { input } = request;
        if (request.tool_name === "AskUserQuestion") return this.#ask(input);
        const isKnown = isDeepStrictEqual(this.#allowed.get(request.tool_use_id), input);
        const answer = isKnown ? undefined : await this.#decide(request, input);
        if (answer?.allowed === false) return { behavior: "deny", message: answer.message };
        return { behavior: "allow", updatedInput: answer?.input ?? input };
      }
      case "elicitation":
        return { action: "decline" };
      default:
        throw new Error("Stitchwork does not support this request.");
    }
  }

  async #decide(call: ToolCall, input: ToolInput, folder?: string): Promise<Decision> {
    const { tool_name: name, tool_use_id: id } = call;
    const action = actionOf(name, input, call.mcp_server?.name);
    // Only the request shows what a file is replaced with.
    if (name === "Write" && action.paths?.[0]) {
      action.diff = diffToFile(resolve(this.#options.cwd, action.paths[0]), String(input.content));
    }
    const facts = { ...factsOf(name, input, folder), canConfine: this.#options.confines };
    const answer: PermissionAnswer =
      action.kind === "think"
        ? { allowed: true }
        : await this.#turn.requestPermission(action, facts);
    if (!answer.allowed) return answer;
    const final = answer.launcher
      ? { ...input, command: confined(action.title, answer.launcher) }
      : input;
    this.#allowed.set(id, final);
    return { allowed: true, input: final };
  }

  /** The instructions that Claude Code would add on reading a file, were the project trusted. */
  async #contextFor(tool: string, { file_path: path }: ToolInput): Promise<string | undefined> {
    const instructions = this.#instructions;
    if (!instructions || tool !== "Read" || typeof path !== "string") return undefined;
    const { warnings } = instructions.found;
    const known = warnings.length;
    const text = await instructions.forFile(path);
    for (const message of warnings.slice(known)) this.#turn.emit({ type: "warning", message });
    return text || undefined;
  }

  async #ask(input: ToolInput): Promise<object> {
    const asked = input.questions as AskedQuestion[];
    const choices = await this.#turn.askUser(
      asked.map(({ question, options = [], multiSelect }) => ({
        question,
        ...choicesOf(options),
        multiple: multiSelect,
      })),
    );
    if (!choices) return { behavior: "deny", message: NO_ANSWER };
    const answers = asked.map(({ question }, at) => [question, choices[at]?.join(", ") ?? ""]);
    return { behavior: "allow", updatedInput: { ...input, answers: Object.fromEntries(answers) } };
  }
}
