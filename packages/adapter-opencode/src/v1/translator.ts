import {
  type ActionFacts,
  type AgentEvent,
  planStep,
  type ToolAction,
} from "@stitchwork/core/adapter";

import { Calls } from "../calls.ts";
import { failureOfRetry, forProvider } from "../failures.ts";
import type { OpenSession } from "../generation.ts";
import { usageOf } from "../tokens.ts";
import { actionOf, factsOf, type ToolMetadata } from "../tools.ts";
import type { Message, Part, PermissionRequest, SessionEvent, ToolPart } from "./api.ts";
import { STRUCTURED_OUTPUT_TOOL } from "./rules.ts";

/** Known, and of no use to a caller. */
const QUIET_EVENTS =
  /^(session\.(updated|diff|idle|created|error)|(permission|question)\.(replied|rejected))$/;

/** What a translator must know of its conversation. */
type Scope = Pick<OpenSession, "id" | "mcpServers" | "hasPosixShell">;

/** Turns the events of one turn, its subagents' included, into the gateway's. */
export class Translator {
  /** The model of the latest call, as `provider/model`. */
  model: string | undefined;
  readonly calls = new Calls();
  readonly #scope: Scope;
  /** The parts whose deltas are for the caller: not a subagent's, and not a compaction's. */
  readonly #streams = new Map<string, "text" | "reasoning">();
  readonly #answers = new Set<string>();
  /** A part is sent again whenever it changes, but is to be reported once in each state. */
  readonly #reported = new Set<string>();

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  read(event: SessionEvent): AgentEvent[] {
    const isOwn = event.properties.sessionID === this.#scope.id;
    switch (event.type) {
      case "message.updated":
        return this.#readMessage(event.properties.info, isOwn);
      case "message.part.updated":
        return this.#readPart(event.properties.part);
      case "message.part.delta": {
        const { partID, messageID, field, delta: text } = event.properties;
        const stream = field === "text" ? this.#streams.get(partID) : undefined;
        if (stream === "text") return [{ type: "text", text, messageId: messageID }];
        return stream ? [{ type: "thought", text }] : [];
      }
      case "session.status": {
        const { status } = event.properties;
        if (status.type !== "retry") return [];
        const failure = forProvider(failureOfRetry(status, Date.now()), this.model);
        const retry: AgentEvent = { type: "retry", failure, retryAt: status.next };
        return isOwn ? [{ type: "text_reset" }, retry] : [retry];
      }
      case "todo.updated": {
        const steps = event.properties.todos.flatMap(({ content, status }) =>
          planStep(content, status),
        );
        return isOwn ? [{ type: "plan", steps }] : [];
      }
      default:
        return QUIET_EVENTS.test(event.type) ? [] : [{ type: "raw", event }];
    }
  }

  /** What a permission request is about. Only the request has the diff of a new file. */
  actionFor({
    permission,
    patterns,
    metadata,
    tool,
  }: PermissionRequest): [ToolAction, ActionFacts] {
    const known = this.calls.get(tool?.callID);
    const call = { name: known?.name ?? permission, input: known?.input ?? { patterns }, metadata };
    if (tool) this.calls.set(tool.callID, call);
    return [actionOf(call, this.#scope.mcpServers), factsOf(call, this.#scope.hasPosixShell)];
  }

  #readMessage(message: Message, isOwn: boolean): AgentEvent[] {
    if (message.role !== "assistant") return [];
    const { id, summary, providerID, modelID } = message;
    const model = (this.model = `${providerID}/${modelID}`);
    if (!isOwn || summary === true) return [];
    this.#answers.add(id);
    return this.#isNew(model) ? [{ type: "model", model }] : [];
  }

  #readPart(part: Part): AgentEvent[] {
    if (part.type === "tool") return this.#readTool(part);
    if (part.type === "step-start") return this.#isNew(part.id) ? [{ type: "step" }] : [];
    if (part.type === "step-finish") return this.#isNew(part.id) ? [usageOf(part.tokens)] : [];
    const isStream = part.type === "text" || part.type === "reasoning";
    if (isStream && this.#answers.has(part.messageID)) this.#streams.set(part.id, part.type);
    return [];
  }

  #readTool({ id, tool: name, callID, state }: ToolPart): AgentEvent[] {
    if (state.status === "pending" || name === STRUCTURED_OUTPUT_TOOL) return [];
    const metadata: ToolMetadata = { ...this.calls.get(callID)?.metadata, ...state.metadata };
    const call = { name, input: state.input, metadata };
    this.calls.set(callID, call);
    if (!this.#isNew(id + state.status)) return [];
    const status = state.status === "error" ? "failed" : state.status;
    const action = actionOf(call, this.#scope.mcpServers);
    if (state.status === "running") return [{ type: "tool", id, status, ...action }];
    const output = state.status === "error" ? state.error : state.output;
    return [{ type: "tool", id, status, ...action, output, exitCode: metadata.exit ?? undefined }];
  }

  #isNew(key: string): boolean {
    if (this.#reported.has(key)) return false;
    this.#reported.add(key);
    return true;
  }
}
