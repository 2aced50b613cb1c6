import type { VNode } from "preact";

import { LongText } from "./long-text.tsx";

const MAX_LENGTH = 2_000_000;
const KINDS: Record<string, string> = { "+": "added", "-": "removed", "@": "muted" };
const FILE_HEADER = /^diff --git .*\n(?:(?:[a-z]|--- |\+\+\+ ).*\n)*/gm;
/** Neighbouring lines of one kind. Each is one element, which keeps a long diff quick. */
const RUN = /([-+@]).*\n?(?:\1.*\n?)*|(?:[^-+@\n].*\n?|\n)+/g;

/** A change, line by line. */
export function Diff({ text }: { text: string }): VNode {
  if (text.length > MAX_LENGTH) return <LongText text={text} />;
  const headers = text.match(FILE_HEADER) ?? [];
  return (
    <pre class="diff" tabIndex={0}>
      {text
        .split(FILE_HEADER)
        .map((lines, index) => [
          index > 0 && <span class="file">{fileOf(headers[index - 1] ?? "")}</span>,
          [...lines.replaceAll(/[\r\u2028\u2029]/g, "").matchAll(RUN)].map(([run, mark = ""]) => (
            <span class={KINDS[mark]}>{run}</span>
          )),
        ])}
    </pre>
  );
}

function fileOf(header: string): string {
  const name = / "?b\/(.*?)"?$/m.exec(header)?.[1] ?? "";
  const facts = header.match(/^(new file|deleted file|new mode \d+|rename from .*)/gm) ?? [];
  return [name, ...facts].join(" · ");
}
