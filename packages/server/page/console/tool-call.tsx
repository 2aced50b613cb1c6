import type { ToolMessage } from "@stitchwork/core";
import type { VNode } from "preact";

import { LongText } from "../common/long-text.tsx";

const MAX_COLOURED_LINES = 2000;
const TONES = { running: "warn", completed: "good", failed: "bad", denied: "bad", stopped: "bad" };
const LINE_KINDS: Record<string, string> = { "+": "added", "-": "removed" };

/** One tool call. A change is open from the start; anything else opens on demand. */
export function ToolCall({ call }: { call: ToolMessage }): VNode {
  const { kind, title, status, diff, input, output } = call;
  return (
    <details class="tool" open={diff !== undefined}>
      <summary>
        <span class="kind">{kind}</span>
        <code>{title}</code>
        <span class={`status ${TONES[status]}`}>{status === "completed" ? "done" : status}</span>
      </summary>
      <ActionDetail diff={diff} input={input} />
      {output && <LongText text={output} />}
    </details>
  );
}

/** What a tool is given: its change, or else its arguments. */
export function ActionDetail({ diff, input }: { diff?: string; input?: unknown }): VNode | null {
  if (diff === undefined) return input ? <LongText text={JSON.stringify(input, null, 2)} /> : null;
  const lines = diff.split("\n");
  if (lines.length > MAX_COLOURED_LINES) return <LongText text={diff} />;
  return (
    <pre class="diff" tabIndex={0}>
      {lines.map((line) => (
        <span class={LINE_KINDS[line.charAt(0)]}>{line + "\n"}</span>
      ))}
    </pre>
  );
}
