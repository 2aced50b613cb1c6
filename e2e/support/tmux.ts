// A user with the real CLIs' own UIs, each in a window of a tmux server that only the test knows.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { expect, onTestFinished, vi } from "vitest";

import type { Workspace } from "../../packages/cli/fixtures/workspace.ts";
import { newUser } from "./command-user.ts";
import { getPastDialogs } from "./dialogs.ts";
import { type AgentId, AGENTS } from "./fleet.ts";
import type { Sandbox } from "./sandbox.ts";
import { STITCHWORK } from "./terminal.ts";

export const PATIENCE = { timeout: 90_000, interval: 50 };
/** Sooner, a UI takes Enter for a part of pasted text. */
const BEFORE_ENTER_MS = 250;

/** An interactive shell, in which `sw` is the command. */
export interface Window {
  screen(): string;
  shows(text: string | RegExp): Promise<void>;
  press(...keys: string[]): void;
  /** Types a line, and then Enter. */
  say(line: string): Promise<void>;
  resize(columns: number): void;
  close(): void;
}

export interface UiUser {
  readonly sandbox: Sandbox;
  readonly space: Workspace;
  readonly open: (line: string) => Promise<Window>;
}

export async function newUiUser(...agents: AgentId[]): Promise<UiUser> {
  const { sandbox, space } = await newUser(...agents);
  execFileSync("git", ["init", "-q"], { cwd: space.cwd });
  getPastDialogs(sandbox.home, space.cwd, agents);
  const settings = AGENTS.map((id) => [
    id,
    agents.includes(id)
      ? { model: sandbox.model(id).model, allowMetered: true }
      : { binary: "not-installed" },
  ]);
  space.write("../home/.stitchwork/config.json", { agents: Object.fromEntries(settings) });
  const startUp = space.write("../bashrc", `PS1='[$?] ready$ '; sw() { ${STITCHWORK} "$@"; }`);

  const base = ["-u", "-f", "/dev/null", "-S", join(space.root, "tmux")];
  const tmux = (...args: string[]): string =>
    execFileSync("tmux", [...base, ...args], { env: space.env, cwd: space.cwd, encoding: "utf8" });
  tmux("new-session", "-d", "cat");
  onTestFinished(() => void tmux("kill-server"));

  async function open(line: string): Promise<Window> {
    const id = tmux(
      "new-session",
      "-d",
      "-P",
      "-x",
      "120",
      "-y",
      "40",
      `bash --rcfile ${startUp}`,
    ).trim();
    const window: Window = {
      screen: () => tmux("capture-pane", "-p", "-J", "-t", id),
      shows: (text) => vi.waitFor(() => expect(window.screen()).toMatch(text), PATIENCE),
      press: (...keys) => void tmux("send-keys", "-t", id, ...keys),
      async say(text) {
        window.press("-l", text);
        await sleep(BEFORE_ENTER_MS);
        window.press("Enter");
      },
      resize: (columns) => void tmux("resize-window", "-t", id, "-x", String(columns)),
      close: () => void tmux("kill-session", "-t", id),
    };
    await window.shows("ready$");
    await window.say(line);
    return window;
  }
  return { sandbox, space, open };
}
