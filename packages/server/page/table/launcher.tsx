import { useSignal } from "@preact/signals";
import { isBilled } from "@stitchwork/core/transcript";
import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";

import type { LaunchOutcome } from "../../src/routes/launch.ts";
import { call } from "../api.ts";
import { AgentSelect } from "../common/agent-select.tsx";
import { describeFailure, formatDuration, formatTokens } from "../common/format.ts";
import { Markdown } from "../common/markdown.tsx";
import { usePolled } from "../common/use-polled.ts";
import { act, lab, nameOf, skills } from "../store.ts";

const STATUS_POLL_MS = 500;
const IDLE_POLL_MS = 2000;

/** Runs one skill at a time. */
export function Launcher(): VNode {
  const chosen = useSignal("");
  const agent = useSignal("auto");
  const input = useSignal("");
  const isRunning = useSignal(false);
  const runningOn = useSignal<string>();
  const outcome = useSignal<LaunchOutcome>();
  const isMine = useRef(false);
  const skill = skills.value.find(({ name }) => name === chosen.value) ?? skills.value[0];

  async function launch(event: Event): Promise<void> {
    event.preventDefault();
    if (isRunning.value) return;
    outcome.value = runningOn.value = undefined;
    isRunning.value = true;
    const request = { skill: skill?.name, input: input.value, agent: agent.value, detach: true };
    isMine.current = true;
    await act(
      async () => (outcome.value = await call<LaunchOutcome>("POST", "/api/launch", request)),
    );
    isMine.current = isRunning.value = false;
  }

  // A launch may be another tab's, or this tab's from before a reload.
  const status = usePolled<{ running: boolean; agent?: string }>(
    "/api/launch/status",
    isRunning.value ? STATUS_POLL_MS : IDLE_POLL_MS,
  ).value;
  useEffect(() => {
    runningOn.value = status?.agent;
    if (!status || isMine.current) return;
    isRunning.value = status.running;
    void call<{ outcome?: LaunchOutcome }>("GET", "/api/launch/outcome").then(
      (latest) => (outcome.value = latest.outcome),
      () => {},
    );
  }, [status]);

  return (
    <section class="panel" aria-labelledby="launcher-title">
      <header>
        <h2 id="launcher-title">Launch a skill</h2>
        <p class="muted launch-place">
          {lab.value?.permissions} in {lab.value?.cwd}
        </p>
      </header>
      <form class="stack" onSubmit={(event) => void launch(event)}>
        <div class="row">
          <label class="field">
            <span>Skill</span>
            <select
              value={skill?.name}
              onChange={(event) => (chosen.value = event.currentTarget.value)}
            >
              {skills.value.map(({ name }) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </label>
          <AgentSelect agent={agent} />
        </div>
        <label class="field">
          <span>Input</span>
          <textarea
            rows={4}
            placeholder={skill?.description}
            value={input.value}
            onInput={(event) => (input.value = event.currentTarget.value)}
          />
        </label>
        <div class="actions">
          <button class="primary" disabled={!skill} aria-disabled={isRunning.value}>
            Run
          </button>
          <button
            type="button"
            disabled={!isRunning.value}
            onClick={() => void act(() => call("POST", "/api/launch/cancel"))}
          >
            Cancel
          </button>
          <p class="muted" role="status">
            {isRunning.value &&
              (runningOn.value ? `Running on ${nameOf(runningOn.value)}…` : "Starting…")}
            {outcome.value && summarize(outcome.value)}
          </p>
        </div>
      </form>
      {outcome.value && !outcome.value.cancelled && <Outcome outcome={outcome.value} />}
    </section>
  );
}

function Outcome({ outcome }: { outcome: LaunchOutcome }): VNode {
  return (
    <div class="outcome stack">
      {outcome.fallbacks.map(({ agent, failure }) => (
        <p class="seam">
          Failed over from {nameOf(agent)}: {describeFailure(failure.kind)}
        </p>
      ))}
      {outcome.reason && <p class="bad">{outcome.reason}</p>}
      <Markdown text={outcome.output} />
      {outcome.changedFiles.length > 0 && <p>Changed {outcome.changedFiles.join(", ")}</p>}
      {isBilled(outcome.billing) && <p class="warn">This was billed per token.</p>}
      {outcome.notes.map((note) => (
        <p class="warn">{note}</p>
      ))}
    </div>
  );
}

function summarize({ ok, cancelled, agent, tokens, estimated, durationMs }: LaunchOutcome): string {
  if (cancelled) return "Cancelled.";
  if (agent === null) return "Refused.";
  const cost = `${formatTokens(tokens, estimated)} tokens · ${formatDuration(durationMs)}`;
  return `${ok ? "Done by" : "Failed on"} ${nameOf(agent)} · ${cost}`;
}
