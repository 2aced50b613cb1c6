import { AsyncResource } from "node:async_hooks";
import { randomUUID } from "node:crypto";

import type { PermissionAnswer } from "../adapter/adapter.ts";
import { TOOL_SERVER, type ToolConnection, type ToolReply } from "../agents/tool-connection.ts";
import { messageOf } from "../base/errors.ts";
import { unlessAborted } from "../base/time.ts";
import type { ToolAction } from "../model/action.ts";
import type { ToolEvent } from "../model/agent-events.ts";
import type { ToolCallOptions } from "../model/tools.ts";
import { errorReply, runTool } from "./tool-reply.ts";
import type { Toolbox } from "./toolbox.ts";

const TITLE_LENGTH = 200;
/** Each vendor joins the server's name to a tool's in its own way. */
const PREFIX = new RegExp(`^(mcp_+)?${TOOL_SERVER}_+`);

/** The attempt that the calls belong to. */
interface CallingAttempt {
  /** Aborts when the attempt is stopped or over. */
  readonly signal: AbortSignal;
  decide(action: ToolAction, needsApproval: boolean): Promise<PermissionAnswer>;
}

/**
 * Carries out one attempt's calls of the caller's tools. They are judged here, on the arguments that
 * `execute` will get, because not every agent asks first or says what it is asking for.
 */
export class ToolCalls {
  readonly #tools: Toolbox;
  readonly #connection: ToolConnection;
  readonly #attempt: CallingAttempt;
  /** Not every agent reports a call's arguments. They are found again by how the answer starts. */
  readonly #answered = new Set<{ name: string; input: unknown; start: string }>();

  constructor(tools: Toolbox, connection: ToolConnection, attempt: CallingAttempt) {
    this.#tools = tools;
    this.#connection = connection;
    this.#attempt = attempt;
    // Bound, so that a tool sees its own caller's async context, and not that of the server's first user.
    connection.onCall = AsyncResource.bind((name, input, givenUp) =>
      this.#answer(name, input, givenUp),
    );
  }

  /** The caller's name for the tool, if the action is a call of one of these. */
  nameOf({ kind, name, mcpServer }: ToolAction): string | undefined {
    // An agent may say whose tool it is only once the call has ended, or only through its name.
    const isNamedAsOurs = kind === "other" && name.startsWith(`mcp_${TOOL_SERVER}_`);
    if (mcpServer === undefined ? !isNamedAsOurs : mcpServer !== TOOL_SERVER) return undefined;
    return [name, name.replace(PREFIX, "")].find((each) => this.#tools.has(each));
  }

  /** A call reads the same on every agent. */
  relabelled(event: ToolEvent): ToolEvent {
    const name = this.nameOf(event);
    if (name === undefined) return event;
    const answered =
      event.status === "running" ? undefined : this.#takeAnswered(name, event.output);
    return { ...event, ...actionOf(name, event.input ?? answered) };
  }

  close(): void {
    this.#connection.onCall = undefined;
  }

  /** The arguments of the call that gave this output, which may quote the answer as JSON. */
  #takeAnswered(name: string, output = ""): unknown {
    const isQuoted = (text: string): boolean =>
      output.includes(text) || output.includes(JSON.stringify(text).slice(1, -1));
    const found = this.#answered
      .values()
      .find((call) => call.name === name && isQuoted(call.start));
    if (found) this.#answered.delete(found);
    return found?.input;
  }

  async #answer(name: string, input: unknown, givenUp: AbortSignal): Promise<ToolReply> {
    const signal = AbortSignal.any([this.#attempt.signal, givenUp]);
    const reply = await unlessAborted(signal, this.#call(name, input, signal)).catch(
      (error: unknown) => errorReply(signal.aborted ? "The call was stopped." : messageOf(error)),
    );
    const [first] = reply.content;
    this.#answered.add({
      name,
      input,
      start: first?.type === "text" ? first.text.slice(0, TITLE_LENGTH) : "",
    });
    return reply;
  }

  async #call(name: string, given: unknown, signal: AbortSignal): Promise<ToolReply> {
    const tool = this.#tools.get(name);
    if (!tool) return errorReply(`There is no tool ${name}.`);
    const checked = await tool.validate(given);
    if ("problem" in checked) {
      return errorReply(`The arguments do not match the schema: ${checked.problem}`);
    }

    const options: ToolCallOptions = {
      toolCallId: randomUUID(),
      signal,
      abortSignal: signal,
      messages: [],
      context: {},
    };
    const { needsApproval: rule } = tool.given;
    const needsApproval = typeof rule === "function" ? await rule(checked.data, options) : rule;
    const answer = await this.#attempt.decide(actionOf(name, given), Boolean(needsApproval));
    if (!answer.allowed) return errorReply(answer.message);
    signal.throwIfAborted();
    return runTool(tool.given, checked.data, options);
  }
}

function actionOf(name: string, input: unknown): ToolAction {
  const call = `${name} ${JSON.stringify(input) ?? ""}`.trim();
  const title =
    call.length > TITLE_LENGTH ? `${call.slice(0, TITLE_LENGTH).toWellFormed()}…` : call;
  return { kind: "other", name, title, mcpServer: TOOL_SERVER, input };
}
