import type { HistoryEntry } from "@stitchwork/core";
import type { VNode } from "preact";

import { nameOf } from "../store.ts";

/** What is at work in this workspace, whichever process started it. */
export function InProgress({ running }: { running: readonly HistoryEntry[] }): VNode | null {
  if (running.length === 0) return null;
  return (
    <section class="panel" aria-labelledby="in-progress-title">
      <header>
        <h2 id="in-progress-title">In progress</h2>
        <p class="muted">from every process</p>
      </header>
      <table class="attempts">
        <thead>
          <tr>
            <th>Id</th>
            <th>Agent</th>
            <th>Task</th>
          </tr>
        </thead>
        <tbody>
          {running.map(({ id, agents, firstLine }) => (
            <tr key={id}>
              <td class="muted">{id.slice(0, 8)}</td>
              <td>{agents.slice(-1).map(nameOf)}</td>
              <td class="task">{firstLine}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
