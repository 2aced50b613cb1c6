import type {
  AgentMessage,
  GatewayEvent,
  MessagePlace,
  NoticeMessage,
  ToolMessage,
} from "@stitchwork/core";
import { formatDuration, formatReturn } from "@stitchwork/core/base";
import { MessageFold } from "@stitchwork/core/transcript";

import type { Output, Style } from "../terminal/output.ts";
import { clean, oneLine, truncate, wrap } from "../terminal/text.ts";
import { callLines } from "./call-lines.ts";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 80;
const MAX_DRAFT_LENGTH = 4000;
const MAX_DRAFT_ROWS = 12;

/**
 * A run on a terminal. Finished steps stay as lines. Below them, the end of what the agent is
 * writing and a status line are redrawn in place, and vanish at the end.
 */
export class Progress {
  readonly #output: Output;
  readonly #start = Date.now();
  readonly #timer: NodeJS.Timeout;
  readonly #fold = new MessageFold();
  /** The titles of the calls that are running. */
  readonly #tools = new Map<string, string>();
  #agent = "";
  #activity = "choosing an agent";
  #waitUntil: number | undefined;
  #draft: AgentMessage | undefined;
  readonly #ended = new Set<string>();
  #rowsDrawn = 0;
  /** Lines that wait while a question is on the screen. */
  #held: string[] | undefined;

  constructor(output: Output) {
    this.#output = output;
    this.#timer = setInterval(() => this.#draw(), FRAME_MS);
  }

  show(event: GatewayEvent): void {
    // What a run starts from is not its work.
    if (event.type === "history") return;
    if (event.type === "attempt") [this.#agent, this.#waitUntil] = [event.agent, undefined];
    if (event.type === "waiting") this.#waitUntil = event.until;
    for (const message of this.#fold.add(event)) {
      if (message.role === "tool") this.#showTool(message);
      if (message.role === "notice") this.#showNotice(message);
      if (message.role === "assistant" || message.role === "thought") {
        this.#draft = message;
        this.#activity = message.role === "assistant" ? "writing" : "thinking";
      }
    }
  }

  /** Leaves the screen to a question until `resume`. */
  pause(): void {
    this.#paint([]);
    this.#held = [];
  }

  resume(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const line of held) this.#keep(line);
  }

  close(): void {
    clearInterval(this.#timer);
    this.resume();
    this.#paint([]);
  }

  get #width(): number {
    return Math.min(this.#output.columns, 200) - 1;
  }

  get #draftText(): string {
    return this.#draft?.text.slice(-MAX_DRAFT_LENGTH) ?? "";
  }

  #showNotice({ topic, text }: NoticeMessage): void {
    if (topic === "retry") this.#activity = text;
    if (topic === "attempt") {
      [this.#activity, this.#draft] = ["working", undefined];
      this.#step("cyan", "→", text);
    }
    if (topic === "failover" || topic === "waiting") {
      this.#draft = undefined;
      this.#step("yellow", "!", text);
    }
  }

  #showTool(call: MessagePlace & ToolMessage): void {
    const { id, title, status } = call;
    // Text before a tool call is narration, which the answer will not repeat.
    const narration = this.#draft?.role === "assistant" ? oneLine(this.#draftText) : "";
    if (narration) this.#keep(this.#output.paint("dim", truncate(`  ${narration}`, this.#width)));
    this.#draft = undefined;
    this.#activity = "working";

    if (status === "running") return void this.#tools.set(id, title);
    // An agent may report the end of a call twice.
    if (this.#ended.has(id)) return;
    this.#ended.add(id);
    this.#tools.delete(id);
    for (const line of callLines(call, this.#output, this.#width)) this.#keep(line);
  }

  #step(style: Style, mark: string, text: string): void {
    const room = mark === "!" ? 1000 : this.#width - 2;
    this.#keep(`${this.#output.paint(style, mark)} ${truncate(oneLine(text), room)}`);
  }

  #keep(line: string): void {
    if (this.#held) return void this.#held.push(line);
    this.#paint([]);
    this.#output.line(line);
  }

  #draw(): void {
    if (this.#held || !this.#output.isLive) return;
    const output = this.#output;
    const now = Date.now();
    const draft = clean(this.#draftText).trim();
    const rows = (draft === "" ? [] : draft.split(/\r?\n/))
      .flatMap((line) => wrap(line, this.#width - 2))
      .slice(-Math.max(1, Math.min(MAX_DRAFT_ROWS, output.rows - 3)))
      .map((row) => output.paint("dim", `  ${row}`));

    const activity = [...this.#tools.values()].at(-1) ?? this.#activity;
    const status =
      this.#waitUntil === undefined
        ? [this.#agent, formatDuration(now - this.#start), oneLine(activity.slice(0, 1000))]
        : [`Trying again ${formatReturn(this.#waitUntil, now)}`, "Ctrl-C cancels"];
    const spinner = SPINNER.charAt(Math.floor(now / FRAME_MS) % SPINNER.length);
    const line = truncate(status.filter(Boolean).join(" · "), this.#width - 2);
    this.#paint([...rows, `${output.paint("cyan", spinner)} ${line}`]);
  }

  /** Replaces the part that is redrawn, in one write so that it does not flicker. */
  #paint(rows: readonly string[]): void {
    if (this.#rowsDrawn === 0 && rows.length === 0) return;
    const up = this.#rowsDrawn > 1 ? `\x1b[${this.#rowsDrawn - 1}A` : "";
    this.#output.write(`\r${up}\x1b[J${rows.join("\n")}`);
    this.#rowsDrawn = rows.length;
  }
}
