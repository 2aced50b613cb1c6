import { signal } from "@preact/signals";
import type { Task } from "@stitchwork/tasks";
import type { VNode } from "preact";

import { call } from "../api.ts";
import { AgentSelect } from "../common/agent-select.tsx";
import { Composer, type Draft } from "../console/composer.tsx";

// The next task usually has the same.
const agent = signal("auto");
const verify = signal("");
const bestOf = signal("1");

async function add({ text, attachments }: Draft, key: string): Promise<void> {
  const request = {
    prompt: text,
    attachments,
    verify: verify.value.trim() || undefined,
    ...(agent.value === "auto" ? { bestOf: Number(bestOf.value) } : { agent: agent.value }),
  };
  const { tasks } = await call<{ tasks: Task[] }>("POST", "/api/v1/tasks", request, { key });
  location.hash = `#/tasks/${tasks[0]?.id}`;
}

export function NewTask(): VNode {
  return (
    <section class="new-session stack" aria-labelledby="new-task-title">
      <h2 id="new-task-title">What can wait for an agent?</h2>
      <p class="muted">It works on a copy of your files, and ends as a branch for you to review.</p>
      <div class="row">
        <label class="field">
          <span>Done when this passes</span>
          <input
            class="path"
            placeholder="npm test"
            spellcheck={false}
            value={verify.value}
            onInput={(event) => (verify.value = event.currentTarget.value)}
          />
        </label>
        <AgentSelect agent={agent} />
        <label class="field">
          <span>Best of</span>
          <select
            disabled={agent.value !== "auto"}
            value={bestOf.value}
            onChange={(event) => (bestOf.value = event.currentTarget.value)}
          >
            {["1", "2", "3", "4"].map((count) => (
              <option>{count}</option>
            ))}
          </select>
        </label>
      </div>
      <Composer place="new task" placeholder="Describe the task" action="Add" onSend={add} />
    </section>
  );
}
