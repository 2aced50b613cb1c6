import { isatty } from "node:tty";

import type { ConversationInfo, Gateway, UiChoice, UiRequest } from "@stitchwork/core";
import { formatTime, messageOf } from "@stitchwork/core/base";

import { stderr } from "../terminal/output.ts";
import { percentLeft } from "../terminal/quota-table.ts";
import { askOverUi } from "./ask.ts";

const ASK_AHEAD_MS = 60_000;

/** Keeps the user in a vendor's UI, and moves on to the next whenever one is spent. Gives the last one's exit code. */
export async function attend(
  gateway: Gateway,
  first: UiRequest,
  choice: UiChoice,
  { yes = false },
): Promise<number> {
  const notes = new Set<string>();
  const onWarning = (message: string): void => {
    notes.add(message);
    stderr.warn(message);
  };
  let ui = await gateway.ui.open({ ...first, onWarning });
  // The CLIs are slow to say who would pay, and their answers are remembered for a while.
  const askAhead = (): void =>
    void gateway.ui.choose({ ...choice, agent: "auto", exclude: [ui.agent] }).catch(() => {});
  const asking = setInterval(askAhead, ASK_AHEAD_MS).unref();
  askAhead();
  for (let from; (from = await ui.nextLimit());) {
    const next = { ...choice, agent: "auto", exclude: [...(choice.exclude ?? []), from.vendor] };
    const { agent } = await gateway.ui.choose(next).catch(() => ({ agent: null }));
    if (!agent) continue;

    const target = await withHeadroom(gateway, agent);
    if (!yes) {
      ui.pause();
      if (!(await askOverUi(`${describeLimit(from)}. Continue in ${target}?`, ui.exited))) {
        await ui.resume();
        continue;
      }
    }
    const replacing = ui;
    ui = await gateway.ui
      .open({ ...next, agent, from, replacing, onWarning })
      .catch(async (error: unknown) => {
        notes.add(messageOf(error));
        await replacing.resume();
        return replacing;
      });
  }
  clearInterval(asking);
  const code = await ui.exited;
  // A UI clears the screen before anybody can read them.
  for (const warning of notes) stderr.warn(warning);
  return code;
}

/** "codex (74% left)". */
export async function withHeadroom(gateway: Gateway, agent: string): Promise<string> {
  const headroom = (await gateway.quota({ refresh: false })).find(
    (each) => each.agent === agent,
  )?.headroom;
  return typeof headroom === "number" ? `${agent} (${percentLeft(headroom)}% left)` : agent;
}

/** "claude is out until 09:29". */
export function describeLimit({ agent, limit }: ConversationInfo): string {
  return `${agent} is out ${limit?.resetsAt ? `until ${formatTime(limit.resetsAt, Date.now())}` : "of quota"}`;
}

export function hasTerminal(): boolean {
  return process.stdout.isTTY && isatty(0);
}
