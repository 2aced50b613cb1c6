// Agents' text becomes elements one token at a time, and is never parsed as HTML.
import type { MarkedToken, Token, Tokens } from "marked";
import { type ComponentChild, h, type VNode } from "preact";
import { useMemo } from "preact/hooks";

import { LongText } from "./long-text.tsx";
import { tokensOf } from "./markdown-tokens.ts";

const SAFE_LINK = /^(https?:\/\/|mailto:)/i;
const ENTITIES: Record<string, string> = {
  "&amp;": "&",
  "&lt;": "<",
  "&gt;": ">",
  "&quot;": '"',
  "&#39;": "'",
  "&nbsp;": "\u00a0",
  "&apos;": "'",
  "&copy;": "©",
  "&reg;": "®",
  "&trade;": "™",
  "&hellip;": "…",
  "&mdash;": "—",
  "&ndash;": "–",
  "&rarr;": "→",
  "&larr;": "←",
  "&times;": "×",
  "&deg;": "°",
  "&middot;": "·",
  "&le;": "≤",
  "&ge;": "≥",
};

export function Markdown({ text }: { text: string }): VNode {
  const content = useMemo(() => {
    const tokens = tokensOf(text);
    return tokens ? elements(tokens) : <LongText text={text} />;
  }, [text]);
  return <div class="markdown">{content}</div>;
}

function elements(tokens: readonly Token[]): ComponentChild[] {
  return tokens.map((token) => element(token as MarkedToken));
}

function element(token: MarkedToken): ComponentChild {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      if (token.tokens) return elements(token.tokens);
      return token.text.replaceAll(/&#?\w+;/g, decode);
    case "escape":
      return token.text;
    case "paragraph":
      return <p>{elements(token.tokens)}</p>;
    case "heading":
      return h(token.depth <= 2 ? "h3" : "h4", null, elements(token.tokens));
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, null, elements(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <pre tabIndex={0}>{token.text}</pre>;
    case "list":
      return token.ordered ? (
        <ol start={Number(token.start)}>{elements(token.items)}</ol>
      ) : (
        <ul>{elements(token.items)}</ul>
      );
    case "list_item":
      return <li>{elements(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "link":
      return link(token.href, elements(token.tokens));
    case "image":
      // Loading it would tell its host whatever the agent put in the address.
      return link(token.href, `[image: ${token.text || token.href}]`);
    case "table":
      return table(token);
    default:
      return /^<br\s*\/?>$/i.test(token.raw) ? <br /> : token.raw;
  }
}

function decode(entity: string): string {
  const code = /^&#(\d+|x[\da-f]+);$/i.test(entity) ? Number(`0${entity.slice(2, -1)}`) : 0;
  return code >= 32 && code <= 0x10_ff_ff
    ? String.fromCodePoint(code)
    : (ENTITIES[entity] ?? entity);
}

function link(href: string, label: ComponentChild): ComponentChild {
  if (!SAFE_LINK.test(href)) return label;
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {label}
    </a>
  );
}

function table({ header, rows }: Tokens.Table): VNode {
  const row = (tag: "th" | "td", cells: Tokens.TableCell[]): VNode => (
    <tr>
      {cells.map(({ tokens, align }) => h(tag, { style: { textAlign: align } }, elements(tokens)))}
    </tr>
  );
  return (
    <table tabIndex={0}>
      <thead>{row("th", header)}</thead>
      <tbody>{rows.map((cells) => row("td", cells))}</tbody>
    </table>
  );
}
