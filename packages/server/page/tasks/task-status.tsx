import type { Task, TaskState } from "@stitchwork/tasks";
import type { VNode } from "preact";

import { nameOf } from "../store.ts";

const TONES: Record<TaskState, string> = {
  queued: "off",
  running: "good",
  waiting: "warn",
  done: "good",
  failed: "bad",
  cancelled: "off",
  applied: "off",
};

export function TaskStatus({ task: { state, verified, agent, bestOf } }: { task: Task }): VNode {
  const facts = [
    state === "done" && (verified ? "verified" : "unverified"),
    agent && nameOf(agent),
    bestOf?.rank && `#${bestOf.rank}`,
  ];
  return (
    <span class={`status ${state === "done" && !verified ? "warn" : TONES[state]}`}>
      {state}
      <span class="muted">
        {facts
          .filter(Boolean)
          .map((fact) => `· ${fact}`)
          .join(" ")}
      </span>
    </span>
  );
}
