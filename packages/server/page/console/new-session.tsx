import { useSignal } from "@preact/signals";
import type { PermissionMode } from "@stitchwork/core";
import type { VNode } from "preact";

import type { SessionSnapshot } from "../../src/snapshot.ts";
import { call } from "../api.ts";
import { AgentSelect } from "../common/agent-select.tsx";
import { activity, lab, sessions } from "../store.ts";
import { Composer, type Draft } from "./composer.tsx";
import { FolderPicker } from "./folder-picker.tsx";

const TITLE_LENGTH = 80;

const MODES: Record<PermissionMode, string> = {
  "deny-all": "Use no tools",
  "approve-reads": "Read; ask for the rest",
  "approve-edits": "Read and edit; ask for the rest",
  "approve-sandboxed": "Edit, and run commands in a sandbox",
  "approve-all": "Do anything unasked",
};

/** Starts a session with its first message. */
export function NewSession(): VNode {
  const cwd = useSignal(lab.peek()?.cwd ?? "");
  const agent = useSignal("auto");
  const mode = useSignal<string>(lab.peek()?.permissions ?? "approve-reads");

  async function start({ text, attachments }: Draft): Promise<void> {
    const session = await call<SessionSnapshot>("POST", "/api/v1/sessions", {
      provider: agent.value,
      cwd: cwd.value,
      permissions: mode.value,
      interactive: true,
      name: /^.+/.exec(text.trim())?.[0].slice(0, TITLE_LENGTH),
      prompt: text,
      attachments,
    });
    // The answer may come before the news of the session does.
    if (activity.value && !sessions.value.some(({ id }) => id === session.id)) {
      activity.value = { ...activity.value, sessions: [...sessions.value, session] };
    }
    location.hash = `#/console/${session.id}`;
  }

  return (
    <section class="new-session stack" aria-labelledby="new-session-title">
      <h2 id="new-session-title">What needs doing?</h2>
      <FolderPicker folder={cwd} />
      <div class="row">
        <AgentSelect agent={agent} />
        <label class="field">
          <span>It may</span>
          <select value={mode.value} onChange={(event) => (mode.value = event.currentTarget.value)}>
            {Object.entries(MODES).map(([value, label]) => (
              <option value={value}>{label}</option>
            ))}
          </select>
        </label>
      </div>
      <Composer placeholder="Describe the task" action="Start" onSend={start} />
    </section>
  );
}
