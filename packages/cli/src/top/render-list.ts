import type { SessionInfo } from "@stitchwork/core";
import { formatDuration } from "@stitchwork/core/base";
import { Transcript } from "@stitchwork/core/transcript";

import { runtimeOf } from "../diagnostics/tree.ts";
import type { Workspace } from "../diagnostics/workspaces.ts";
import { formatCount, oneLine, plural, wrap } from "../terminal/text.ts";
import type { AgentList, ListRow } from "./agent-list.ts";
import { blocksOf } from "./blocks.ts";
import {
  bar,
  BLANK,
  cell,
  cellBefore,
  fill,
  flow,
  keyHints,
  type Line,
  type Piece,
  rule,
  type Size,
  type Span,
  STATE_LOOKS,
} from "./frame.ts";
import { type Quota, renderQuota } from "./render-quota.ts";

/** The screen row of the first agent in view. */
export const LIST_TOP = 3;
const ROWS_PER_WARNING_ROW = 8;
const FEWEST_LIST_ROWS = 4;
const ACTIVITY_LENGTH = 300;

/** The columns after the name. A negative width aligns to the right. */
const COLUMNS = [
  ["ID", 8],
  ["RUNTIME", 8],
  ["STATE", 11],
  ["QUEUE", -5],
  ["TOKENS", -11],
  ["AGE", -3],
] as const;
const COLUMNS_WIDTH = COLUMNS.reduce((sum, [, width]) => sum + Math.abs(width) + 2, 0);

/** What the list view shows. */
export interface ListView {
  readonly list: AgentList;
  readonly all: boolean;
  readonly isTyping: boolean;
  readonly quota: Quota | undefined;
  readonly warnings: readonly string[];
  readonly now: number;
}

/** The trees of agents over the whole screen, and which of the list's rows are in view. */
export function renderList(
  view: ListView,
  size: Size,
): { lines: Line[]; top: number; height: number } {
  const { list } = view;
  const below = panels(view, size);
  const height = size.rows - LIST_TOP - below.length;
  const top = list.scrollFor(height);
  const rows = list.rows.slice(top, top + height).map((row) => {
    return { spans: rowSpans(row, view.now, size), selected: row === list.selected };
  });
  const titles = ["NAME", ...COLUMNS.map(([title]) => title), "ACTIVITY"];
  const lines = [
    heading(view, size),
    rule(size),
    { spans: columns("", titles.map(dim), size) },
    ...fill(rows.length > 0 ? rows : absence(view, size), height),
    ...below,
  ];
  return { lines, top, height };
}

function heading({ list, all }: ListView, size: Size): Line {
  const counts = new Map<SessionInfo["state"], number>();
  for (const { branch, workspace } of list.rows) {
    if (
      !branch ||
      (workspace.instance.state !== "running" && !workspace.held.has(branch.session.id))
    ) {
      continue;
    }
    counts.set(branch.session.state, (counts.get(branch.session.state) ?? 0) + 1);
  }
  const tally = Object.entries(STATE_LOOKS).flatMap(([state, [text, style]]): Piece[] => {
    const count = counts.get(state as SessionInfo["state"]);
    return count ? [[text.replace(" ", ` ${formatCount(count)} `), style]] : [];
  });
  return bar([["stitchwork top", "bold"], ...tally], dim(all ? "all" : "live"), size);
}

function absence({ list, all }: ListView, size: Size): Line[] {
  let text = "No agents are live. Press a to include stopped and destroyed ones.";
  if (all) text = "No agents yet. They appear when an MCP client or the lab starts one.";
  if (list.filter) text = "No agent matches the filter. Press Esc to clear it.";
  return [BLANK, { spans: flow([dim(text)], size.columns) }];
}

function rowSpans({ workspace, branch }: ListRow, now: number, size: Size): readonly Span[] {
  const { instance, roots } = workspace;
  const isLive = instance.state === "running" || workspace.held.has(branch?.session.id ?? "");
  if (!branch) {
    const title = roots.join(", ") || instance.snapshotPath;
    const state: Piece = [`hub ${instance.state}`, workspace.isActive ? "dim" : "yellow"];
    return bar([[title, "cyan"]], state, size).spans;
  }

  const { session, guide } = branch;
  const [state, style] = STATE_LOOKS[session.state];
  const { name } = session.settings;
  const pieces: Piece[] = [
    name ? [name, isLive && session.state !== "destroyed" ? "bold" : "dim"] : dim(unnamed(session)),
    dim(session.id.slice(0, 8)),
    [runtimeOf(session)],
    [state, isLive ? style : "dim"],
    session.queueDepth > 0 ? [String(session.queueDepth)] : dim("-"),
    [formatCount(session.usedTokens)],
    dim(formatDuration(now - session.createdAt).split(" ")[0] ?? ""),
    activityOf(session, workspace),
  ];
  return columns(guide, pieces, size);
}

function columns(guide: string, pieces: readonly Piece[], size: Size): Span[] {
  const [name = [""], ...rest] = pieces;
  const spare = size.columns - COLUMNS_WIDTH - 2;
  const nameWidth = spare < 40 ? spare : Math.min(36, Math.max(24, Math.floor(spare * 0.45)));
  const shownGuide = guide.slice(-Math.floor(nameWidth * 0.7));
  const spans: Span[] = [
    { at: 1, text: shownGuide, style: "dim" },
    cell(1 + shownGuide.length, nameWidth - shownGuide.length, name),
  ];
  let at = nameWidth + 3;
  for (const [index, [, width]] of COLUMNS.entries()) {
    const piece = rest[index] ?? [""];
    spans.push(width > 0 ? cell(at, width, piece) : cellBefore(at - width, -width, piece));
    at += Math.abs(width) + 2;
  }
  return [...spans, cell(at, size.columns - 1 - at, rest.at(-1) ?? [""])];
}

/** What an agent is doing now, or why its last turn failed. */
function activityOf(session: SessionInfo, { recentEvents }: Workspace): Piece {
  const message = new Transcript(recentEvents.get(session.id)).messages.flatMap(blocksOf).at(-1);
  if (!message) return [session.lastFailure?.message.slice(0, ACTIVITY_LENGTH) ?? "", "red"];
  const { kind, title = "", text } = message;
  if (kind === "assistant") return dim("writing");
  if (kind === "thinking") return dim("thinking");
  if (kind.startsWith("tool")) return [title.slice(0, ACTIVITY_LENGTH)];
  return [text.slice(0, ACTIVITY_LENGTH), kind === "user" ? "dim" : "yellow"];
}

/** Everything under the list, as far as the list can spare the room. */
function panels(view: ListView, size: Size): Line[] {
  const warnings = warningLines(view.warnings, size);
  const details = [rule(size), ...fill(detailLines(view, size), 2)];
  const free = size.rows - LIST_TOP - details.length - warnings.length - 3;
  const room = Math.max(
    Math.min(free - FEWEST_LIST_ROWS, size.rows >> 2),
    Math.min(free - Math.max(FEWEST_LIST_ROWS, view.list.rows.length), size.rows >> 1),
  );
  const quota = view.quota ? renderQuota(view.quota, size.columns, room) : [];
  return [
    ...details,
    ...(quota.length > 0 ? [rule(size, "quota"), ...quota] : []),
    rule(size),
    ...warnings,
    footer(view, size),
  ];
}

function detailLines({ list, now }: ListView, size: Size): Line[] {
  const row = list.selected;
  if (!row) return [];
  const { instance, sessions } = row.workspace;
  const session = row.branch?.session;
  const pid = instance.state === "running" && instance.pid ? `pid ${instance.pid}` : "";
  const lines: Piece[][] = session
    ? [
        [[session.id], dim(session.settings.permissions), dim(session.settings.cwd)],
        [
          dim(`changed ${formatDuration(now - session.updatedAt)} ago`),
          activityOf(session, row.workspace),
        ],
      ]
    : [
        [["Root: its clients have no conversation here."], dim(plural(sessions.length, "agent"))],
        [dim(pid), dim(instance.snapshotPath)],
      ];
  return lines.map((pieces) => ({ spans: flow(pieces, size.columns - 1) }));
}

/** The first warning, whole if there is room, and how many others there are. */
function warningLines([first, ...others]: readonly string[], size: Size): Line[] {
  if (first === undefined) return [];
  const label = others.length > 0 ? `warning 1 of ${others.length + 1}` : "warning";
  const rows = wrap(`${label}: ${oneLine(first)}`, size.columns - 2);
  const shown = rows.slice(0, Math.floor(size.rows / ROWS_PER_WARNING_ROW));
  return shown.map((text) => ({ spans: [{ at: 1, text, style: "yellow" }] }));
}

function footer({ list, isTyping }: ListView, size: Size): Line {
  if (isTyping) {
    const hint = dim("Enter keeps it · Esc clears it");
    return bar([["/", "cyan"], [`${list.filter}█`]], hint, size, 1);
  }
  if (list.filter) {
    const hints = { "↑↓": "select", Enter: "open", Esc: "clear", q: "quit" };
    return keyHints(hints, [`/${list.filter}`, "yellow"], size);
  }
  const hints = { "↑↓": "select", Enter: "open", "/": "filter", a: "all", r: "refresh", q: "quit" };
  return keyHints(hints, [""], size);
}

function unnamed({ isRun }: SessionInfo): string {
  return isRun ? "(run)" : "(unnamed)";
}

function dim(text: string): Piece {
  return [text, "dim"];
}
