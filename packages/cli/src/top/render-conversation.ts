import type { SessionInfo } from "@stitchwork/core";
import { formatTime } from "@stitchwork/core/base";

import { runtimeOf } from "../diagnostics/tree.ts";
import type { Style } from "../terminal/output.ts";
import { clean, plural, wrap } from "../terminal/text.ts";
import { type Block, blocksOf } from "./blocks.ts";
import type { Conversation, Viewport } from "./conversation.ts";
import {
  bar,
  BLANK,
  fill,
  flow,
  keyHints,
  type Line,
  type Piece,
  rule,
  type Size,
  STATE_LOOKS,
  steady,
} from "./frame.ts";

const CHROME_ROWS = 4;
const INDENT = 3;
const HINTS = { "↑↓": "scroll", Home: "start", End: "follow", Esc: "back", q: "quit" };

const LOOKS: Record<Block["kind"], { label: Style; body?: Style }> = {
  user: { label: "cyan" },
  assistant: { label: "green" },
  thinking: { label: "dim", body: "dim" },
  "tool call": { label: "yellow" },
  "tool result": { label: "yellow", body: "dim" },
  "tool error": { label: "red" },
  plan: { label: "cyan" },
  permission: { label: "yellow" },
  notice: { label: "yellow" },
  error: { label: "red" },
};

/** What the conversation view shows. Without `conversation`, the journal cannot be read. */
export interface ConversationView {
  readonly session: SessionInfo;
  /** False if its process has gone, and left its state behind. */
  readonly isCurrent: boolean;
  readonly conversation?: Conversation<Line>;
  readonly problem?: string;
}

/** The room that a screen of this size has for messages. */
export function viewportFor(size: Size): Viewport<Line> {
  return {
    height: Math.max(1, size.rows - CHROME_ROWS),
    layOut: (messages) =>
      messages
        .flatMap((message) =>
          blocksOf(message).flatMap((block) => blockLines(block, message.at, size)),
        )
        .slice(1),
  };
}

/** One agent's conversation, over the whole screen. */
export function renderConversation(view: ConversationView, size: Size): Line[] {
  const { session, isCurrent, conversation } = view;
  const heading: Piece[] = [
    [session.settings.name ?? "", "bold"],
    [runtimeOf(session), session.settings.name ? undefined : "bold"],
    [session.id.slice(0, 8), "dim"],
    isCurrent ? STATE_LOOKS[session.state] : ["hub stopped", "dim"],
  ];
  const rows = conversation?.visibleRows ?? [];
  return [
    bar(heading, [plural(session.usedTokens, "token"), "dim"], size),
    rule(size),
    ...fill(rows.length > 0 ? rows : absence(view, size), size.rows - CHROME_ROWS),
    rule(size),
    keyHints(HINTS, positionOf(conversation), size),
  ];
}

function positionOf(conversation: Conversation<Line> | undefined): Piece {
  if (!conversation) return [""];
  if (conversation.following) return ["following", "green"];
  return [conversation.unread > 0 ? `paused, ${conversation.unread} new` : "paused", "yellow"];
}

function absence({ session, problem }: ConversationView, size: Size): Line[] {
  const reason = problem ?? (session.state === "destroyed" ? "Nothing was kept." : undefined);
  const text = reason ? `Conversation unavailable. ${reason}` : "No messages yet.";
  const lines = [text, session.lastFailure?.message ?? ""].flatMap((part) => wrapText(part, size));
  return [BLANK, ...lines.map((line) => ({ spans: [{ at: INDENT, text: line }] }))];
}

function blockLines({ kind, title = "", text }: Block, at: number, size: Size): Line[] {
  const { label, body } = LOOKS[kind];
  const time = formatTime(at, Date.now());
  const heading: Piece[] = [
    [`[${kind.toUpperCase()}]`, label],
    [title, "bold"],
  ];
  const timeAt = size.columns - 1 - time.length;
  return [
    BLANK,
    { spans: [...flow(heading, timeAt - 2, 1), { at: timeAt, text: time, style: "dim" }] },
    ...wrapText(text, size).map((row): Line => ({
      spans: [
        { at: 1, text: "│", style: label },
        { at: INDENT, text: row, style: body },
      ],
    })),
  ];
}

function wrapText(text: string, { columns }: Size): string[] {
  const lines = clean(steady(text)).trimEnd().split(/\r?\n/);
  const first = lines.findIndex((line) => line.trim() !== "");
  const width = Math.max(2, columns - INDENT - 1);
  return first < 0 ? [] : lines.slice(first).flatMap((line) => wrap(line, width));
}
