// Turns the rows of one of Claude Code's transcripts into messages.
import {
  type MessageBody,
  storedCall,
  type ToolAction,
  type UserMessage,
} from "@stitchwork/core/adapter";

import { Plan } from "./plan.ts";
import type { RateLimitInfo, ToolInput } from "./protocol.ts";
import { actionOf } from "./tools.ts";

/** What Claude Code itself writes as the user. */
const INJECTED =
  /^\s*(<(system-reminder|local-command-\w+|command-name|bash-\w+|task-notification|ide_\w+)>|\[Request interrupted|\[Image: source:|Caveat: The messages below)/;
const REFUSAL =
  /^The user doesn't want to proceed with this tool use\.(?:.*?the user said:\s*(.*))?/s;

interface Block {
  readonly type: string;
  readonly text?: string;
  readonly id?: string;
  readonly name?: string;
  readonly input?: ToolInput;
  readonly tool_use_id?: string;
  readonly is_error?: boolean;
  readonly content?: string | Block[];
  readonly source?: { readonly media_type?: string; readonly data?: string };
}

export interface Row {
  readonly type?: string;
  readonly uuid?: string;
  readonly parentUuid?: string | null;
  readonly timestamp?: string;
  readonly cwd?: string;
  readonly isSidechain?: boolean;
  readonly isMeta?: boolean;
  readonly isCompactSummary?: boolean;
  readonly isApiErrorMessage?: boolean;
  /** Marks the row that Stitchwork wrote. */
  readonly isHandover?: boolean;
  readonly apiError?: string;
  readonly quotaLimits?: RateLimitInfo;
  readonly origin?: { readonly kind?: string };
  readonly message?: { readonly model?: string; readonly content?: string | Block[] };
  readonly permissionDecision?: { readonly decision?: string };
  readonly toolUseResult?: { readonly answers?: Record<string, string> };
  readonly attachment?: {
    readonly type?: string;
    readonly prompt?: string | Block[];
    readonly commandMode?: string;
    readonly origin?: Row["origin"];
    readonly content?: { readonly type?: string; readonly file?: { type: string; base64: string } };
  };
}

/** A row's messages, and the row that stands before it. A rewind starts a second branch. */
interface Link {
  readonly before: Link | undefined;
  readonly messages: MessageBody[];
}

/** The rest are copies of requests, and far larger. */
export function isConversation(start: string): boolean {
  return !/^\{\s*"type":\s*"(?!user"|assistant"|attachment"|system")/.test(start);
}

/** What the user typed in a row, if anything. */
export function promptOf(row: Row): UserMessage | undefined {
  const { type, origin, isMeta, isHandover, isCompactSummary, isSidechain } = row;
  const isOthers =
    (isMeta && !isHandover) ||
    isCompactSummary ||
    isSidechain ||
    (origin?.kind ?? "human") !== "human";
  return type !== "user" || isOthers ? undefined : wordsIn(row.message?.content);
}

export function textOf(content: string | Block[] | undefined): string {
  return blocksOf(content)
    .flatMap(({ text }) => text ?? [])
    .join("\n");
}

export function messagesOf(rows: Iterable<Row>): MessageBody[] {
  const links = new Map<string, Link>();
  const reader = new RowReader();
  let head: Link | undefined;
  for (const row of rows) {
    const { uuid = `${links.size}`, parentUuid } = row;
    if (row.isSidechain || links.has(uuid)) continue;
    const prompt = promptOf(row);
    if (prompt && parentUuid === null) head = undefined;
    else if (prompt) head = links.get(parentUuid ?? "") ?? head;
    head = { before: head, messages: prompt ? [prompt] : [] };
    reader.add(row, head);
    links.set(uuid, head);
  }
  const branch: MessageBody[][] = [];
  for (let link = head; link; link = link.before) branch.push(link.messages);
  return branch.reverse().flat();
}

/** Reads all but the user's prompts. */
class RowReader {
  readonly #plan = new Plan();
  readonly #calls = new Map<
    string | undefined,
    { action: ToolAction; messages: MessageBody[]; index: number }
  >();
  #lastPrompt: MessageBody[] | undefined;

  add(row: Row, { messages }: Link): void {
    const { type, message, attachment } = row;
    if (messages.length > 0) this.#lastPrompt = messages;
    if (attachment) this.#addAttachment(attachment, messages);
    if (row.isApiErrorMessage || message?.model === "<synthetic>") return;
    // What it sums up is missing only from a transcript that was forked after it.
    if (row.isCompactSummary && !this.#lastPrompt) {
      messages.push({ role: "assistant", text: textOf(message?.content) });
    }

    for (const block of blocksOf(message?.content)) {
      if (block.type === "tool_use") {
        this.#start(block.id, actionOf(block.name ?? "", block.input ?? {}), messages);
      } else if (block.type === "tool_result") this.#end(block, row, messages);
      else if (type === "assistant" && block.text) {
        messages.push({ role: "assistant", text: block.text });
      } else if (type === "user" && messages.length === 0) {
        this.#addInjected(block.text ?? "", messages);
      }
    }
  }

  #addAttachment(
    { type, prompt, commandMode = "prompt", origin, content }: NonNullable<Row["attachment"]>,
    messages: MessageBody[],
  ): void {
    const isTyped =
      type === "queued_command" &&
      commandMode === "prompt" &&
      (origin?.kind ?? "human") === "human";
    const words = isTyped ? wordsIn(prompt) : undefined;
    if (words) messages.push({ ...words, via: "steering" });
    else if (type === "queued_command") this.#addInjected(textOf(prompt), messages);

    const said = this.#lastPrompt?.[0];
    if (type !== "file" || content?.type !== "image" || !content.file || said?.role !== "user") {
      return;
    }
    const image = { mediaType: content.file.type, data: content.file.base64 };
    this.#lastPrompt![0] = { ...said, attachments: [...(said.attachments ?? []), image] };
  }

  /** The user's own commands, and the reports of subagents. */
  #addInjected(text: string, messages: MessageBody[]): void {
    const [command, report] = [inTag("bash-input", text), inTag("task-notification", text)];
    if (command) this.#start("own", { kind: "execute", name: "shell", title: command }, messages);
    if (text.startsWith("<bash-stdout>")) {
      this.#end(
        {
          type: "",
          tool_use_id: "own",
          content: inTag("bash-stdout", text) + inTag("bash-stderr", text),
        },
        {},
        messages,
      );
    }
    if (report) {
      messages.push(
        storedCall(
          { kind: "other", name: "Agent", title: inTag("summary", report) },
          { status: "completed", output: inTag("result", report) },
        ),
      );
    }
  }

  #start(id: string | undefined, given: ToolAction, messages: MessageBody[]): void {
    // A subagent's answer is worth handing over, and its steps are not.
    const action: ToolAction = /^(Agent|Task)$/.test(given.name)
      ? { ...given, kind: "other" }
      : given;
    this.#calls.set(id, { action, messages, index: messages.length });
    messages.push(storedCall(action, { status: "stopped" }));
  }

  #end(
    { tool_use_id: id, is_error: isError, content }: Block,
    row: Row,
    messages: MessageBody[],
  ): void {
    const call = this.#calls.get(id);
    if (!call) return;
    this.#calls.delete(id);
    const { action } = call;
    const output = textOf(content);
    // A tool that ran could print the same words.
    const refusal =
      isError && row.permissionDecision?.decision !== "accept" && REFUSAL.exec(output);
    const code = action.kind === "execute" && isError && /^Exit code (\d+)/.exec(output)?.[1];
    const failed = refusal ? "denied" : "failed";
    call.messages[call.index] = storedCall(action, {
      status: isError ? failed : "completed",
      output: refusal ? undefined : output,
      exitCode: code ? Number(code) : undefined,
    });
    if (refusal) {
      messages.push({ role: "user", via: "refusal", about: action.title, text: refusal[1] ?? "" });
    }

    const steps = isError ? undefined : this.#plan.after(action, output);
    if (steps) messages.push({ role: "plan", steps });
    const answers = action.name === "AskUserQuestion" ? row.toolUseResult?.answers : undefined;
    for (const [about, text] of Object.entries(answers ?? {})) {
      messages.push({ role: "user", via: "answer", about, text: String(text) });
    }
  }
}

function wordsIn(content: string | Block[] | undefined): UserMessage | undefined {
  const blocks = blocksOf(content);
  if (blocks.some(({ type }) => type === "tool_result")) return undefined;
  const whole = textOf(blocks.filter(({ text = "" }) => !INJECTED.test(text)));
  // A command that stands for a prompt starts with its message, and Claude Code's own with its name.
  const text = whole.startsWith("<command-message>")
    ? `${inTag("command-name", whole)} ${inTag("command-args", whole)}`.trim()
    : whole;
  const attachments = blocks.flatMap(({ type, source }) =>
    type === "image" && source?.media_type && source.data
      ? { mediaType: source.media_type, data: source.data }
      : [],
  );
  return text || attachments.length > 0 ? { role: "user", text, attachments } : undefined;
}

function blocksOf(content: string | Block[] = []): Block[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

function inTag(name: string, text: string): string {
  const [start, end] = [text.indexOf(`<${name}>`), text.lastIndexOf(`</${name}>`)];
  return start < 0 || end < start ? "" : text.slice(start + name.length + 2, end);
}
