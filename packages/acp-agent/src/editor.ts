import type {
  AgentContext,
  ClientCapabilities,
  ElicitationPropertySchema,
  PermissionOption,
  SessionUpdate,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import type {
  PermissionDecision,
  PermissionOutcome,
  PermissionRequest,
  Question,
} from "@stitchwork/core";

/** The client, as one thread talks to it. */
export class Editor {
  readonly #client: AgentContext;
  readonly #sessionId: string;
  readonly #capabilities: ClientCapabilities;

  constructor(client: AgentContext, sessionId: string, capabilities: ClientCapabilities) {
    this.#client = client;
    this.#sessionId = sessionId;
    this.#capabilities = capabilities;
  }

  show(update: SessionUpdate): Promise<void> {
    return this.#client.notify("session/update", { sessionId: this.#sessionId, update });
  }

  /** Puts a line of the gateway's into the conversation, set off from the agent's words. */
  say(line: string): Promise<void> {
    const plain = line.replaceAll(/\s+/g, " ").replaceAll(/[\\`*_[\]<&~]/g, "\\$&");
    const content = { type: "text", text: `\n\n> ${plain}\n\n` } as const;
    return this.show({ sessionUpdate: "agent_message_chunk", content });
  }

  /** Tells of something that need not stay in the conversation. */
  warn(title: string): Promise<void> {
    if (!this.#capabilities.session?.notices) return this.say(title);
    return this.show({ sessionUpdate: "notice", severity: "warning", title });
  }

  async askPermission(
    { always }: PermissionRequest,
    toolCall: ToolCallUpdate,
    cancellationSignal: AbortSignal,
  ): Promise<PermissionOutcome> {
    const option = (kind: PermissionOption["kind"], name: string): PermissionOption => ({
      optionId: kind,
      kind,
      name,
    });
    const options = [
      option("allow_once", "Allow"),
      ...(always ? [option("allow_always", `Always allow ${always}`)] : []),
      option("reject_once", "Reject"),
      ...(always ? [option("reject_always", `Always reject ${always}`)] : []),
    ];
    const { outcome } = await this.#client.request(
      "session/request_permission",
      { sessionId: this.#sessionId, toolCall, options },
      { cancellationSignal },
    );
    if (outcome.outcome === "cancelled") return "cancel";
    return options.find(({ optionId }) => optionId === outcome.optionId)?.kind ?? "reject_once";
  }

  /** Never as a request for permission, which a client may grant with nobody asked. */
  async askQuestions(
    questions: readonly Question[],
    cancellationSignal: AbortSignal,
  ): Promise<PermissionDecision> {
    if (!this.#capabilities.elicitation?.form) return { unanswered: "the editor shows no forms" };
    const keys = questions.map((_, index) => `question${index + 1}`);
    const properties = Object.fromEntries(keys.map((key, i) => [key, fieldOf(questions[i]!)]));
    const response = await this.#client.request(
      "elicitation/create",
      {
        mode: "form",
        sessionId: this.#sessionId,
        message: "The agent asks:",
        requestedSchema: { type: "object", properties, required: keys },
      },
      { cancellationSignal },
    );
    if (response.action !== "accept") return "reject_once";
    const content = (response.content ?? {}) as Record<string, unknown>;
    return { answers: keys.map((key) => [content[key] ?? []].flat().map(String)) };
  }
}

function fieldOf({ question: title, options, multiple }: Question): ElicitationPropertySchema {
  if (options.length === 0) return { type: "string", title };
  const choice = { type: "string", enum: options } as const;
  return multiple ? { type: "array", title, items: choice } : { ...choice, title };
}
