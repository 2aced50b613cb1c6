import type { Token, Tokens } from "marked";

const FENCE = /^[ \t]*(?<fence>```|~~~)[^]*?^[ \t]*\k<fence>/;
/** A checkbox as people type it, such as `-[]` or `- [✓]`. One that starts a link is none. */
const BOX =
  /^(?<bullet>[ \t]*(?:[-*+]|\d+[.)]))[ \t\xa0]*\[(?<mark>[ \xa0xX~✓✔-]{0,3})\](?![([])[ \t\xa0]*/;
const FENCE_OR_BOX = new RegExp(`${FENCE.source}|${BOX.source}`, "gm");

/**
 * The prompts in a Markdown backlog: each unchecked item, with what is indented below it. In a file
 * with no checkbox at all, each item of the outermost lists.
 */
export async function parseBacklog(markdown: string): Promise<string[]> {
  const { lexer } = await import("marked");
  const outermost = itemsOf(lexer(withProperBoxes(markdown.replace(/^\uFEFF/, ""))));
  const boxes = outermost.flatMap(withDescendants).filter((item) => item.task || isEmptyBox(item));
  const items =
    boxes.length > 0 ? boxes.filter(({ task, checked }) => task && !checked) : outermost;
  return items.map(ownText).filter((text) => text !== "");
}

/** To Markdown a sloppy box is plain text, so an open item would be missed and a finished one done again. */
function withProperBoxes(markdown: string): string {
  return markdown.replaceAll(FENCE_OR_BOX, (text, fence?: string, bullet?: string, mark?: string) =>
    fence ? text : `${bullet} [${mark?.trim() ? "x" : " "}] `,
  );
}

function itemsOf(tokens: readonly Token[]): Tokens.ListItem[] {
  return tokens.flatMap((token) => (token.type === "list" ? (token as Tokens.List).items : []));
}

function withDescendants(item: Tokens.ListItem): Tokens.ListItem[] {
  return [item, ...itemsOf(item.tokens).flatMap(withDescendants)];
}

function isEmptyBox({ text }: Tokens.ListItem): boolean {
  return /^\[[ xX]?\]$/.test(text.trim());
}

/** A checkbox below an item is a task of its own, or is done. */
function ownText({ text, tokens }: Tokens.ListItem): string {
  const nested = itemsOf(tokens)
    .flatMap(withDescendants)
    .filter(({ task }) => task);
  return nested.reduce((rest, { raw }) => rest.replace(raw.trimEnd(), ""), text).trim();
}
