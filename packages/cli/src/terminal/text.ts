// Makes other people's text safe to show, and fits text into columns.
import stringWidth from "fast-string-width";

/* oxlint-disable no-control-regex */
const SEQUENCE = /\x1b\[[0-?]{0,64}[ -/]?[@-~]|\x1b\][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\)/g;
const CONTROL = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]/g;
const LONE_RETURN = /\r(?!\n)/g;
const INVISIBLE = /[^\P{Cc}\t\n]|[\u200b\u202a-\u202e\u2066-\u2069]/gu;

/** Made on first use, because Intl is slow to load. */
let segmenter: Intl.Segmenter | undefined;

/** Text without control codes. Tabs and line endings stay, and a lone CR becomes a new line. */
export function clean(text: string): string {
  return text.replaceAll(SEQUENCE, "").replaceAll(CONTROL, "").replaceAll(LONE_RETURN, "\n");
}

/** For text that someone is to approve: whatever could hide a part of it is spelled out. */
export function reveal(text: string): string {
  return text.replaceAll("\r\n", "\n").replaceAll(INVISIBLE, unicodeEscape);
}

/** A character as JSON would escape it. */
export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Clean text on one line. */
export function oneLine(text: string): string {
  return clean(text).replaceAll(/\s+/g, " ").trim();
}

/** Cuts unstyled text to a number of columns. */
export function truncate(text: string, columns: number): string {
  if (text.length <= columns * 4 && stringWidth(text) <= columns) return text;
  return `${fitting(text, columns - 1)}…`;
}

/** Breaks one line of unstyled text into rows, between words where it can. */
export function wrap(text: string, columns: number): string[] {
  const rows: string[] = [];
  let rest = text.replaceAll("\t", "  ");
  do {
    const most = fitting(rest, columns);
    const row = most === rest ? most : most.slice(0, most.lastIndexOf(" ") + 1) || most;
    rows.push(row);
    rest = rest.slice(row.length);
  } while (rest !== "");
  return rows;
}

/** The longest start of a text that fits, and at least one character. */
function fitting(text: string, columns: number): string {
  // The next character is looked at too, since it may be a mark that belongs to the last.
  if (/^[ -~]*$/.test(text.slice(0, columns + 1))) return text.slice(0, Math.max(1, columns));
  let length = 0;
  let width = 0;
  segmenter ??= new Intl.Segmenter();
  // Segmenting takes time for the whole text, however little of it is read.
  for (const { segment: character } of segmenter.segment(text.slice(0, (columns + 1) * 16))) {
    width += stringWidth(character);
    if (width > columns && length > 0) break;
    length += character.length;
  }
  return text.slice(0, length);
}

/** Lines up cells, which may be styled. The columns in `right` are aligned to the right. */
export function table(rows: readonly (readonly string[])[], right: readonly number[] = []): string {
  const widthOf = (cell: string): number => {
    const plain = clean(cell);
    return /^[ -~█░·]*$/.test(plain) ? plain.length : stringWidth(plain);
  };
  const widths: number[] = [];
  for (const row of rows) {
    // A row's last cell may run on without widening its column.
    for (const [column, cell] of row.entries()) {
      if (column === row.length - 1 && !right.includes(column)) continue;
      widths[column] = Math.max(widths[column] ?? 0, widthOf(cell));
    }
  }
  const pad = (cell: string, column: number): string => {
    const space = " ".repeat(Math.max(0, (widths[column] ?? 0) - widthOf(cell)));
    return right.includes(column) ? space + cell : cell + space;
  };
  return rows.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
}

/** 1234567 as "1,234,567". Intl is slow to load. */
export function formatCount(count: number): string {
  return String(Math.round(count)).replaceAll(/\B(?=(\d{3})+$)/g, ",");
}

/** "1 token", "2,000 tokens". */
export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** No line of a message starts at the margin, where it could pass for another speaker's. */
export function indented(text: string): string {
  return clean(text)
    .trimEnd()
    .replaceAll(/^(?=.)/gm, "  ");
}
