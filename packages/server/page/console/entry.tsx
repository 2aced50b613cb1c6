import type { Message, NoticeMessage, RunResult, UserMessage } from "@stitchwork/core";
import { isBilled, occasionOf, planText } from "@stitchwork/core/transcript";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";

import { call } from "../api.ts";
import { describeFailure, formatDuration, formatTokens } from "../common/format.ts";
import { LongText } from "../common/long-text.tsx";
import { Markdown } from "../common/markdown.tsx";
import { act, canChange, nameOf } from "../store.ts";
import { Changes } from "./changes.tsx";
import { ToolCall } from "./tool-call.tsx";

const MAX_PROMPT_SHOWN = 20_000;

/** One message of a transcript, drawn again only when it changes. */
export function EntryView({ message }: { message: Message }): VNode | null {
  return useMemo(() => draw(message), [message]);
}

function draw(message: Message): VNode | null {
  switch (message.role) {
    case "user":
      return prompt(message);
    case "assistant":
      return <Markdown text={message.text} />;
    case "thought":
      return (
        <details class="reasoning">
          <summary>Reasoning</summary>
          <LongText text={message.text} />
        </details>
      );
    case "tool":
      return <ToolCall call={message} />;
    case "plan":
      return <LongText text={planText(message.steps)} />;
    case "notice":
      return notice(message);
    case "end":
      return ending(message.result);
  }
}

function notice({ topic, text, failover }: NoticeMessage): VNode | null {
  // The header names the agent, and a card shows what waits for an answer.
  if (topic === "attempt" || topic === "request") return null;
  if (failover) {
    const { from, to, failure } = failover;
    return (
      <p class="seam" title={failure.message}>
        {nameOf(from)}: {describeFailure(failure.kind)}. {nameOf(to)} takes over.
      </p>
    );
  }
  return note(topic === "permission" ? "muted" : "warn", text);
}

function prompt(message: UserMessage & Pick<Message, "turnId">): VNode {
  const { text, attachments = [], state, turnId } = message;
  const images = attachments.filter(({ mediaType }) =>
    /^image\/(png|jpeg|webp|gif)$/.test(mediaType),
  );
  const tags = [occasionOf(message), ...attachments.map(({ name }) => name ?? "image")].filter(
    Boolean,
  );
  return (
    <div class="prompt">
      {text.length > MAX_PROMPT_SHOWN ? <LongText text={text} /> : <p>{text}</p>}
      {images.map(({ mediaType, data, name }) => (
        <img src={`data:${mediaType};base64,${data}`} alt={name ?? "An image that was sent"} />
      ))}
      {tags.map((tag) => (
        <span class="tag">{tag}</span>
      ))}
      {state === "queued" && canChange.value && (
        <button
          type="button"
          class="quiet"
          onClick={() => void act(() => call("POST", `/api/v1/runs/${turnId}/cancel`))}
        >
          Withdraw
        </button>
      )}
    </div>
  );
}

function note(tone: string, text: string): VNode {
  return <p class={`note ${tone}`}>{text}</p>;
}

function ending({
  id,
  agent,
  billing,
  usage,
  durationMs,
  failure,
  changedFiles,
  denied,
}: RunResult): VNode {
  const facts =
    agent === null
      ? []
      : [
          nameOf(agent),
          `${formatTokens(usage.totalTokens, usage.estimated)} tokens`,
          formatDuration(durationMs),
        ];
  if (isBilled(billing)) facts.push("billed per token");
  if (changedFiles.length > 0) facts.push(`changed ${changedFiles.join(", ")}`);
  const unasked = denied.filter(({ by }) => by !== "caller" && by !== "expired");
  return (
    <div>
      {unasked.map(({ message }) => note("warn", message))}
      {failure && note(failure.kind === "cancelled" ? "muted" : "bad", failure.message)}
      {note("muted", facts.join(" · "))}
      {changedFiles.length > 0 && <Changes turnId={id} />}
    </div>
  );
}
