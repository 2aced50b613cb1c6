import type { Config } from "@stitchwork/config";
import type { Journal } from "@stitchwork/core";
import { StitchworkError } from "@stitchwork/core/base";
import { parentOf } from "@stitchwork/hub";

import { findJournal, journalForRun } from "../history/journals.ts";
import { conversationFor } from "../history/with-history.ts";
import { configFor, withGateway } from "../open-gateway.ts";
import type { RunFlags } from "./request.ts";

/** Where a run is kept, under which config it works, and what it follows up. */
export interface Setting {
  readonly config: Config;
  readonly journal: Journal | undefined;
  readonly resume?: string;
}

export async function settingOf(flags: RunFlags): Promise<Setting> {
  const here = configFor(flags);
  // A subagent's conversations are in its hub.
  if (parentOf(process.env) && !flags.continue) {
    return { config: here, journal: undefined, resume: flags.resume };
  }
  if (!flags.continue && flags.resume === undefined) {
    return {
      config: here,
      journal: flags.history && !flags.explain ? journalForRun(here) : undefined,
    };
  }

  const { id, cwd } = await withGateway(
    here,
    async ({ history }) => conversationFor(history, flags.resume),
    findJournal(here, flags.resume),
  );
  // Another project's conversation goes on there, under that project's rules.
  const config = flags.cwd !== undefined || cwd === here.cwd ? here : configFor({ ...flags, cwd });
  if (!flags.history || config.values.history === false) {
    const message =
      "A follow-up needs the history, which is turned off. Turn it on, or start a new conversation.";
    throw new StitchworkError("INVALID_ARGUMENT", message);
  }
  return { config, journal: findJournal(here, id), resume: id };
}
