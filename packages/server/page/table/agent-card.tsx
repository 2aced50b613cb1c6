import type { AgentHealth, AgentInfo } from "@stitchwork/core";
import type { VNode } from "preact";

import { call } from "../api.ts";
import { counted, describeFailure, formatDuration } from "../common/format.ts";
import { act, canChange, health, nameOf, now, sessions, splitName } from "../store.ts";
import { Gauge, UnknownGauge } from "./gauge.tsx";

/** One agent on the table. */
export function AgentCard({ agent }: { agent: AgentInfo }): VNode {
  const { id, quota } = agent;
  const { title, remark } = splitName(agent.name);
  const whyIdle = whyUnusable(agent);
  const said = health.value.find((each) => each.id === id);
  const [tone, status] = statusOf(agent, said);
  const spentUntil = Math.max(
    0,
    ...quota.windows
      .filter(({ usedFraction }) => usedFraction >= 1)
      .map(({ resetsAt }) => resetsAt ?? 0),
  );
  const backAt = quota.hold?.until ?? (quota.exhausted && spentUntil);
  const isByVendor =
    Boolean(quota.hold) ||
    quota.windows.some(({ source, usedFraction }) => source === "vendor" && usedFraction >= 1);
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
        {backAt ? <Healing agent={id} until={backAt} canClear={isByVendor} /> : null}
        {!whyIdle && said?.problem && (
          <p class="bad">
            {said.loggedIn !== false && `${said.problem} `}
            {said.fix && (
              <>
                Run <code>{said.fix}</code>
              </>
            )}
          </p>
        )}
        {said?.billing === "api" && <p class="warn">Billed per token.</p>}
        {said?.leftOut && <p class="muted">Left out of Auto: it {said.leftOut}.</p>}
        {quota.overage && <p class="warn">Past its plan: more use is billed per token.</p>}
        <p class="muted">
          {whyIdle ??
            `${counted(quota.usedRequests, "request")} · ${counted(quota.usedTokens, "token")}`}
        </p>
      </footer>
    </article>
  );
}

function Healing({
  agent,
  until,
  canClear,
}: {
  agent: string;
  until: number;
  canClear: boolean;
}): VNode {
  const clear = (): void => void act(() => call("POST", "/api/v1/quota/clear", { agent }));
  return (
    <div class="healing">
      <p>
        Stitches healing <strong role="timer">back in {formatDuration(until - now.value)}</strong>
      </p>
      {canChange.value && canClear && (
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

function statusOf(
  { id, enabled, available, quota }: AgentInfo,
  said: AgentHealth | undefined,
): [tone: string, label: string] {
  if (!enabled) return ["off", "disabled"];
  if (!available) return ["off", "not installed"];
  if (said?.problem) return ["bad", said.loggedIn === false ? "not logged in" : "not ready"];
  if (quota.hold) {
    const { kind, model } = quota.hold;
    return ["warn", describeFailure(kind) + (model ? ` for ${model}` : "")];
  }
  if (quota.exhausted) return ["bad", "spent"];
  const isWorking =
    Boolean(quota.running) ||
    sessions.value.some(({ agent, state }) => agent === id && state === "busy");
  return ["good", isWorking ? "working" : "ready"];
}
