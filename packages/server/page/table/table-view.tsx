import type { VNode } from "preact";

import { isLive, lab } from "../store.ts";
import { AgentCard } from "./agent-card.tsx";
import { Attempts } from "./attempts.tsx";
import { InProgress } from "./in-progress.tsx";
import { Launcher } from "./launcher.tsx";
import { UsageChart } from "./usage-chart.tsx";

/** The operating table: every agent, what it has used, and what ran. */
export function TableView(): VNode | null {
  if (!lab.value) return null;
  const { agents, usage, runs, running, readOnly } = lab.value;
  return (
    <div class={isLive.value ? "table-view" : "table-view stale"}>
      <section class="slab" aria-label="Agents">
        <div>
          {agents.map((agent) => (
            <AgentCard key={agent.id} agent={agent} />
          ))}
        </div>
      </section>
      <div class="instruments">
        <UsageChart usage={usage} />
        {!readOnly && <Launcher />}
      </div>
      <div class="activity">
        <InProgress running={running} />
        <Attempts runs={runs} />
      </div>
    </div>
  );
}
