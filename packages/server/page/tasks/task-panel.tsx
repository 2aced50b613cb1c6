import { useSignal } from "@preact/signals";
import type { Message } from "@stitchwork/core";
import type { Task, TaskDetails } from "@stitchwork/tasks";
import type { VNode } from "preact";

import { call } from "../api.ts";
import { Diff } from "../common/diff.tsx";
import { counted } from "../common/format.ts";
import { LongText } from "../common/long-text.tsx";
import { Markdown } from "../common/markdown.tsx";
import { usePolled } from "../common/use-polled.ts";
import { Composer } from "../console/composer.tsx";
import { EntryView } from "../console/entry.tsx";
import { act, canChange } from "../store.ts";
import { TaskStatus } from "./task-status.tsx";

const TRANSCRIPT_MS = 1500;
const MOST_MESSAGES = 200;

/** One task: how it went, what it changed, and what can be done with it. */
export function TaskPanel({ task }: { task: Task }): VNode {
  const { id, state, commit, bestOf } = task;
  const path = `/api/v1/tasks/${id}`;
  // The query is there so that a change has each read again.
  const details = usePolled<TaskDetails>(`${path}?at=${state}-${commit}`).value;
  const patch = usePolled<{ patch: string }>(`${path}/diff?at=${commit}`).value?.patch;

  return (
    <section class="task-panel stack" aria-label={`Task ${id}`}>
      <header>
        <h2>{task.title}</h2>
        <p class="facts">
          <TaskStatus task={task} />
          <span>{counted(task.tokens, "token")}</span>
          <span class="path">{task.branch}</span>
        </p>
      </header>
      {canChange.value && <Actions task={task} />}
      {bestOf?.reason && <p>{bestOf.reason}</p>}
      {task.reason && (
        <p class={state === "failed" ? "reason bad" : "reason muted"}>{task.reason}</p>
      )}
      {task.warnings.map((warning) => (
        <p class="note warn">{warning}</p>
      ))}
      {details?.output && <Markdown text={details.output} />}
      {details?.check && (
        <details class="tool">
          <summary>
            <span class="kind">check</span>
            <code>{task.verify}</code>
            <span class={details.check.fault ? "status bad" : "status good"}>
              {details.check.fault ? "failed" : "passed"}
            </span>
          </summary>
          <LongText text={details.check.output} />
        </details>
      )}
      {patch && <Diff text={patch} />}
      {task.sessionId && <Transcript sessionId={task.sessionId} isGrowing={!task.endedAt} />}
      {canChange.value && (
        <Composer
          place={id}
          takesImages={false}
          placeholder="Ask for more"
          action="Reply"
          onSend={({ text }, key) => call("POST", `${path}/reply`, { prompt: text }, { key })}
        />
      )}
    </section>
  );
}

function Actions({ task: { id, state, endedAt } }: { task: Task }): VNode {
  const path = `/api/v1/tasks/${id}`;
  const busyWith = useSignal<string>();
  const button = (label: string, action: () => Promise<unknown>): VNode => (
    <button
      type="button"
      class={label === "Apply" ? "primary" : undefined}
      disabled={busyWith.value !== undefined}
      onClick={({ detail }) => {
        // After the first click of two, another button may have taken this one's place.
        if (detail > 1) return;
        busyWith.value = label;
        void act(action).then(() => (busyWith.value = undefined));
      }}
    >
      {label}
      {busyWith.value === label && "…"}
    </button>
  );
  async function drop(): Promise<void> {
    if (!confirm("Drop this task? A ref in the repository keeps its work.")) return;
    await call("DELETE", path);
    location.hash = "#/tasks";
  }

  return (
    <div class="actions">
      {state === "done" && button("Apply", () => call("POST", `${path}/apply`))}
      {state === "applied" && button("Undo", () => call("POST", `/api/v1/history/${id}/undo`))}
      {endedAt && state !== "applied" && button("Retry", () => call("POST", `${path}/retry`))}
      {!endedAt && button("Cancel", () => call("POST", `${path}/cancel`))}
      {button("Drop", drop)}
    </div>
  );
}

function Transcript({ sessionId, isGrowing }: { sessionId: string; isGrowing: boolean }): VNode {
  const isOpen = useSignal(isGrowing);
  const answer = usePolled<{ messages: Message[] }>(
    isOpen.value ? `/api/v1/history/${sessionId}` : undefined,
    isGrowing ? TRANSCRIPT_MS : Infinity,
  );
  // The branch is what holds its changes, so a turn's own diff and undo are left out.
  const messages = answer.value?.messages
    .filter(({ role }) => role !== "end")
    .slice(-MOST_MESSAGES);
  return (
    <details open={isOpen.value} onToggle={(event) => (isOpen.value = event.currentTarget.open)}>
      <summary>Transcript</summary>
      <div class="log">
        {messages?.map((message) => (
          <EntryView key={message.id} message={message} />
        ))}
      </div>
    </details>
  );
}
