import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import type { RecordedLimit, UiLaunch } from "../adapter/own-ui.ts";
import { chooseAgent } from "../agents/candidates.ts";
import { modelFor, type Needs } from "../agents/conversation-options.ts";
import { describeLoss } from "../agents/project-loss.ts";
import { messageOf, StitchworkError } from "../base/errors.ts";
import { type ConversationInfo, KICK_OFF } from "../model/conversation.ts";
import { parseInput } from "../model/schemas/parse.ts";
import { sessionSettingsSchema } from "../model/schemas/request.ts";
import { TempFolder } from "../process/temp-folder.ts";
import type { Route } from "../router/route.ts";
import { CallContext } from "../sessions/call-context.ts";
import { infoOf } from "../sessions/conversations.ts";
import type { AgentUi, UiChoice, UiRequest } from "./api.ts";
import { handoverOf } from "./handover-text.ts";
import { UiProcess } from "./ui-process.ts";

// Chooses a vendor's own UI, opens it with a handover, and watches for its limit.

const LOOK_EVERY_MS = 50;

export async function chooseUi(from: CallContext, choice: UiChoice): Promise<Route> {
  return (await chooseAgent(from.caller.registry, needsOf(from, choice), { inOwnUi: true })).route;
}

export async function openUi(context: CallContext, request: UiRequest): Promise<AgentUi> {
  const { from, prompt, args = [], replacing, onWarning, ...choice } = request;
  const { registry } = context.caller;
  const needs = needsOf(context, choice);
  const { cwd } = needs.settings;
  const { agent, refusal } = await chooseUi(context, choice);
  if (agent === null) {
    throw new StitchworkError("AGENT_UNAVAILABLE", refusal?.message ?? "", {
      details: { failure: refusal },
    });
  }

  const adapter = registry.adapter(agent);
  const temp = new TempFolder();
  function save(whole: string): string {
    const file = join(temp.path, "record.md");
    writeFileSync(file, whole, { mode: 0o600 });
    return file;
  }
  try {
    const handover = from && (await handoverOf(context, { from: { cwd, ...from }, prompt }, save));
    const loss =
      from && from.agent !== agent && (await describeLoss(registry, needs, from.agent, agent));

    const options = {
      cwd,
      args,
      handover,
      model: modelFor(registry, agent, needs),
      prompt: handover ? KICK_OFF : prompt,
      folder: () => temp.path,
    };
    const launch = await registry
      .query(adapter, (host) => adapter.ui!.launch(options, host))
      .catch((cause: unknown) => {
        throw new StitchworkError(
          "AGENT_UNAVAILABLE",
          `${agent} cannot start: ${messageOf(cause)}`,
          { cause },
        );
      });
    await replacing?.end();
    for (const warning of [handover?.warnings, launch.warnings, loss].flat()) {
      if (warning) onWarning?.(warning);
    }
    const ui = new UiProcess({
      ...launch,
      cwd,
      env: { ...registry.scope(adapter).env, PWD: cwd, ...launch.env },
    });
    const exited = ui.exited.finally(() => temp.remove());
    const onLimit = (found: RecordedLimit & { id: string }): Promise<ConversationInfo> =>
      infoOf(registry, adapter, cwd, {
        id: found.id,
        updatedAt: found.at,
        firstPrompt: "",
        limit: found,
        isOpen: true,
      });
    const nextLimit = limitsOf(ui, launch);
    return {
      agent,
      exited,
      nextLimit: () => nextLimit().then((found) => found && onLimit(found)),
      pause: () => ui.pause(),
      resume: () => ui.resume(),
      end: () => ui.end(),
    };
  } catch (error) {
    temp.remove();
    throw error;
  }
}

/** Gives each limit once, and none from before the UI was opened. */
function limitsOf(
  ui: UiProcess,
  launch: UiLaunch,
): () => Promise<ReturnType<UiLaunch["findLimit"]>> {
  let since = Date.now();
  function look(): ReturnType<UiLaunch["findLimit"]> {
    try {
      return launch.findLimit(ui.pids);
    } catch {
      // The user's session matters more than the watch on it.
      return undefined;
    }
  }
  const ended = new AbortController();
  ui.exited.then(
    () => ended.abort(),
    () => ended.abort(),
  );
  return async () => {
    while (!ended.signal.aborted) {
      const found = look();
      if (found && found.at > since) {
        since = found.at;
        return found;
      }
      await sleep(LOOK_EVERY_MS, undefined, { signal: ended.signal }).catch(() => {});
    }
    return undefined;
  };
}

function needsOf(from: CallContext, choice: UiChoice): Needs {
  if (from.isAgent) {
    throw new StitchworkError("UNAUTHORIZED", "An agent cannot open a UI. Use a run.");
  }
  return from.caller.settle(parseInput(sessionSettingsSchema, choice), undefined);
}
