import { useSignal } from "@preact/signals";
import type { ConversationInfo, PermissionMode } from "@stitchwork/core";
import type { VNode } from "preact";

import { AgentSelect } from "../common/agent-select.tsx";
import { lab, nameOf } from "../store.ts";
import { Composer, type Draft } from "./composer.tsx";
import { FolderPicker } from "./folder-picker.tsx";
import { startSession } from "./start-session.ts";

const TITLE_LENGTH = 80;

const MODES: Record<PermissionMode, string> = {
  "deny-all": "Use no tools",
  "approve-reads": "Read; ask for the rest",
  "approve-edits": "Read and edit; ask for the rest",
  "approve-sandboxed": "Edit, and run commands in a sandbox",
  "approve-all": "Do anything unasked",
};

/** Starts a session with its first message. */
export function NewSession({ from }: { from?: ConversationInfo }): VNode {
  const cwd = useSignal(from?.cwd ?? lab.peek()?.cwd ?? "");
  const agent = useSignal("auto");
  const mode = useSignal<string>(lab.peek()?.permissions ?? "approve-reads");

  function start({ text, attachments }: Draft, key: string): Promise<void> {
    const name = /^.+/.exec((from?.firstLine ?? text).trim())?.[0].slice(0, TITLE_LENGTH);
    const request = {
      provider: agent.value,
      cwd: cwd.value,
      permissions: mode.value,
      name,
      prompt: text,
      attachments,
    };
    return startSession({ ...request, from: from && { agent: from.agent, id: from.id } }, key);
  }

  return (
    <section class="new-session stack" aria-labelledby="new-session-title">
      <h2 id="new-session-title">{from ? "What comes next?" : "What needs doing?"}</h2>
      {from && (
        <p class="muted">
          This continues “{from.firstLine}”, which {nameOf(from.agent)} had last.
        </p>
      )}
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
      <Composer
        place={from?.id ?? "new"}
        placeholder="Describe the task"
        action="Start"
        onSend={start}
      />
    </section>
  );
}
