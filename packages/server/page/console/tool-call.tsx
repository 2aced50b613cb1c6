import type { Message, ToolMessage } from "@stitchwork/core";
import type { VNode } from "preact";

import { Diff } from "../common/diff.tsx";
import { LongText } from "../common/long-text.tsx";
import { requests } from "../store.ts";

const TONES = { running: "warn", completed: "good", failed: "bad", denied: "bad", stopped: "bad" };

/** One tool call. A change is open from the start; anything else opens on demand. */
export function ToolCall({ call }: { call: ToolMessage }): VNode {
  const { kind, title, diff, input, output } = call;
  const [tone, label] = statusOf(call);
  return (
    <details class="tool" open={diff !== undefined}>
      <summary>
        <span class="kind">{kind}</span>
        <code>{title}</code>
        <span class={`status ${tone}`}>{label}</span>
      </summary>
      <ActionDetail diff={diff} input={input} />
      {output && <LongText text={output} />}
    </details>
  );
}

function statusOf({
  status,
  exitCode,
  title,
  turnId,
}: ToolMessage & Pick<Message, "turnId">): [tone: string, label: string] {
  const isAsking =
    status === "running" &&
    requests.value.some((request) => request.turnId === turnId && request.title === title);
  if (isAsking) return ["warn", "waiting for you"];
  if (exitCode) return ["bad", `exit ${exitCode}`];
  return [TONES[status], status === "completed" ? "done" : status];
}

/** What a tool is given: its change, or else its arguments. */
export function ActionDetail({ diff, input }: { diff?: string; input?: unknown }): VNode | null {
  if (diff === undefined) return input ? <LongText text={JSON.stringify(input, null, 2)} /> : null;
  return <Diff text={diff} />;
}
