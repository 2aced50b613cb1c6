// Turns the rows of a rollout into messages. A paginated one has an item for all that happened, and
// an older one only what the model saw.
import {
  type Attachment,
  imageAt,
  type MessageBody,
  parseJsonObject,
  planStep,
  storedCall,
  type ToolAction,
  type ToolMessage,
} from "@stitchwork/core/adapter";

interface Part {
  readonly text?: string;
  readonly image_url?: string;
}

interface StoredItem {
  readonly type: string;
  readonly status?: string;
  readonly content?: readonly Part[];
  readonly command?: readonly string[];
  readonly aggregated_output?: string;
  readonly exit_code?: number;
  readonly changes?: Readonly<Record<string, { readonly type?: string }>>;
  readonly server?: string;
  readonly tool?: string;
  readonly result?: { readonly content?: readonly Part[] };
}

export interface Meta {
  readonly id?: string;
  readonly cwd?: string;
  readonly source?: unknown;
  readonly originator?: string;
  readonly history_mode?: string;
  /** After a rewind or a fork, the rollout that holds what came before. */
  readonly history_base?: { readonly thread_id: string; readonly end_byte_offset: number };
}

interface Payload extends Meta {
  readonly type?: string;
  readonly role?: string;
  readonly message?: string;
  readonly content?: readonly Part[];
  readonly item?: StoredItem;
  readonly name?: string;
  readonly call_id?: string;
  readonly arguments?: string;
  readonly input?: string;
  readonly output?: string | readonly Part[];
  readonly author?: string;
  readonly num_turns?: number;
}

export interface Row<Own = Payload> {
  readonly type?: string;
  readonly timestamp?: string;
  /** Marks the row that Stitchwork wrote. */
  readonly handover?: boolean;
  readonly payload?: Own;
}

export function isConversation(start: string): boolean {
  return !/"type":"(turn_context|token_usage_record|token_count|world_state|compacted|reasoning)"/.test(
    start,
  );
}

/** What the user typed in a row, if anything. The model's side also holds what Codex adds. */
export function promptOf({ type, handover, payload }: Row): string | undefined {
  if (handover) return textOf(payload?.content);
  if (type !== "event_msg") return undefined;
  if (payload?.type === "user_message") return payload.message;
  return payload?.type === "item_completed" && payload.item?.type === "UserMessage"
    ? textOf(payload.item.content)
    : undefined;
}

export class RolloutReader {
  readonly messages: MessageBody[] = [];
  readonly #calls = new Map<string | undefined, { action: ToolAction; index: number }>();
  #images: Attachment[] = [];
  #hasItems = false;

  add(row: Row): void {
    const { type, payload = {} } = row;
    if (type === "session_meta") this.#hasItems = payload.history_mode === "paginated";
    if (type === "response_item") this.#addModelSide(payload);
    const prompt = promptOf(row);
    if (prompt !== undefined) {
      this.messages.push({ role: "user", text: prompt, attachments: this.#images.splice(0) });
    }
    if (type !== "event_msg") return;
    if (payload.type === "agent_message" && !this.#hasItems) this.#say(payload.message);
    if (payload.type === "item_completed" && payload.item && this.#hasItems) {
      this.#addItem(payload.item);
    }
    for (
      let left = payload.type === "thread_rolled_back" ? (payload.num_turns ?? 0) : 0;
      left > 0;
      left--
    ) {
      this.messages.length = Math.max(
        0,
        this.messages.findLastIndex(({ role }) => role === "user"),
      );
      this.#calls.clear();
    }
  }

  #addItem(item: StoredItem): void {
    const ending = { completed: "completed", declined: "denied" } as const;
    const status = ending[item.status as keyof typeof ending] ?? "failed";
    if (item.type === "AgentMessage") this.#say(textOf(item.content));
    if (item.type === "CommandExecution") {
      this.messages.push(
        storedCall(command(item.command?.at(-1)), {
          status,
          output: item.aggregated_output,
          exitCode: item.exit_code ?? undefined,
        }),
      );
    }
    if (item.type === "FileChange") {
      this.messages.push(storedCall(edit(Object.keys(item.changes ?? {})), { status }));
    }
    if (item.type === "McpToolCall") {
      const action = {
        kind: "other",
        name: item.tool ?? "",
        title: `${item.server}: ${item.tool}`,
        mcpServer: item.server,
      } as const;
      this.messages.push(storedCall(action, { status, output: textOf(item.result?.content) }));
    }
  }

  #addModelSide(payload: Payload): void {
    const { type = "", role, content, call_id: id } = payload;
    if (type === "message" && role === "user") {
      this.#images = (content ?? []).flatMap((part) => imageAt(part.image_url));
    }
    if (type === "agent_message") {
      const action = {
        kind: "other",
        name: "subagent",
        title: `Subagent ${payload.author}`,
      } as const;
      this.messages.push(storedCall(action, { status: "completed", output: textOf(content) }));
    }
    if (type.endsWith("_call")) this.#start(payload);

    const call = type.endsWith("_call_output") && this.#calls.get(id);
    if (!call) return;
    this.#calls.delete(id);
    this.messages[call.index] = storedCall(call.action, endingOf(payload.output));
  }

  #start({ name, call_id: id, arguments: json = "", input = "" }: Payload): void {
    // Newer models call their tools from a script.
    const [, inner = name, text = json] =
      (name === "exec" && /tools\.(\w+)\((.*)\)\)/s.exec(input)) || [];
    const args = (parseJsonObject(text) ?? {}) as {
      cmd?: string;
      command?: string | string[];
      plan?: { step: string; status: string }[];
    };
    if (inner === "update_plan" && Array.isArray(args.plan)) {
      this.messages.push({
        role: "plan",
        steps: args.plan.flatMap(({ step, status }) => planStep(step, status)),
      });
    }
    const line = args.cmd ?? [args.command ?? []].flat().at(-1);
    if (this.#hasItems || (line === undefined && inner !== "apply_patch")) return;
    const paths = [...input.matchAll(/\*\*\* \w+ File: (.+?)(?:\\n|$)/gm)].map(
      ([, path = ""]) => path,
    );
    const action = line === undefined ? edit(paths) : command(line);
    this.#calls.set(id, { action, index: this.messages.length });
    this.messages.push(storedCall(action, { status: "stopped" }));
  }

  #say(text: string | undefined): void {
    if (text) this.messages.push({ role: "assistant", text });
  }
}

function endingOf(given: Payload["output"]): Pick<ToolMessage, "status" | "output" | "exitCode"> {
  const text = typeof given === "string" ? given : (given?.at(-1)?.text ?? "");
  const facts = (parseJsonObject(text) ?? {}) as {
    output?: string;
    exit_code?: number;
    metadata?: { exit_code?: number };
  };
  const stated = /^(?:Exit code:|Process exited with code) (\d+)$/m.exec(text.slice(0, 200))?.[1];
  const exitCode =
    facts.exit_code ??
    facts.metadata?.exit_code ??
    (stated === undefined ? undefined : Number(stated));
  return { status: exitCode ? "failed" : "completed", output: facts.output ?? text, exitCode };
}

function command(title = ""): ToolAction {
  return { kind: "execute", name: "exec_command", title };
}

function edit(paths: string[]): ToolAction {
  return { kind: "edit", name: "apply_patch", title: `Edit ${paths.join(", ")}`, paths };
}

function textOf(parts: readonly Part[] = []): string {
  return parts.flatMap(({ text }) => text ?? []).join("\n");
}
