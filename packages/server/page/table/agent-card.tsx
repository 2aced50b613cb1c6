import type { AgentInfo, Hold } from "@stitchwork/core";
import type { VNode } from "preact";

import { call } from "../api.ts";
import { counted, describeFailure, formatDuration } from "../common/format.ts";
import { act, canChange, nameOf, now, sessions, splitName } from "../store.ts";
import { Gauge, UnknownGauge } from "./gauge.tsx";

/** One agent on the table. */
export function AgentCard({ agent }: { agent: AgentInfo }): VNode {
  const { id, quota } = agent;
  const { title, remark } = splitName(agent.name);
  const whyIdle = whyUnusable(agent);
  const [tone, status] = statusOf(agent);
  return (
    <article
      class={whyIdle ? "agent-card dimmed" : "agent-card"}
      style={{ "--tubes": Math.max(1, quota.windows.length) }}
      aria-label={title}
    >
      <header>
        <h2>{title}</h2>
        <p class={`status ${tone}`}>
          {status}
          {remark && <span class="muted">· {remark}</span>}
        </p>
      </header>
      <div class="gauges">
        {quota.windows.map((window) => (
          <Gauge key={window.source + window.name} window={window} quota={quota} />
        ))}
        {quota.windows.length === 0 && <UnknownGauge isExplained={!whyIdle} />}
      </div>
      <footer>
        {quota.hold && <Healing agent={id} hold={quota.hold} />}
        {quota.overage && <p class="warn">Past its plan: more use is billed per token.</p>}
        <p class="muted">
          {whyIdle ??
            `${counted(quota.usedRequests, "request")} · ${counted(quota.usedTokens, "token")}`}
        </p>
      </footer>
    </article>
  );
}

function Healing({ agent, hold }: { agent: string; hold: Hold }): VNode {
  const clear = (): void => void act(() => call("POST", "/api/v1/quota/clear", { agent }));
  return (
    <div class="healing">
      <p>
        Stitches healing <strong role="timer">{formatDuration(hold.until - now.value)}</strong>
      </p>
      {canChange.value && (
        <button
          type="button"
          class="quiet"
          aria-label={`Clear the hold on ${nameOf(agent)}`}
          onClick={clear}
        >
          Clear
        </button>
      )}
    </div>
  );
}

function whyUnusable({ id, enabled, available }: AgentInfo): string | undefined {
  if (!enabled) return `To use it, set agents.${id}.enabled in the config.`;
  return available ? undefined : "Its CLI was not found. Run “stitchwork doctor”.";
}

function statusOf({ id, enabled, available, quota }: AgentInfo): [tone: string, label: string] {
  if (!enabled) return ["off", "disabled"];
  if (!available) return ["off", "not installed"];
  if (quota.hold) {
    const { kind, model } = quota.hold;
    return ["warn", describeFailure(kind) + (model ? ` for ${model}` : "")];
  }
  if (quota.exhausted) return ["bad", "spent"];
  const isWorking = sessions.value.some(({ agent, state }) => agent === id && state === "busy");
  return ["good", isWorking ? "working" : "ready"];
}
