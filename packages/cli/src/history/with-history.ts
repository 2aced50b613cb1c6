import type { History, HistoryEntry } from "@stitchwork/core";
import { StitchworkError } from "@stitchwork/core/base";
import { adoptLineage } from "@stitchwork/hub";

import { type CommonFlags, configFor, withGateway } from "../open-gateway.ts";
import { findJournal } from "./journals.ts";

/** Lends the history that holds an id, or with none this project's. */
export function withHistory<Result>(
  flags: CommonFlags,
  id: string | undefined,
  use: (history: History) => Result | Promise<Result>,
): Promise<Result> {
  adoptLineage();
  const config = configFor(flags);
  return withGateway(config, async ({ history }) => use(history), findJournal(config, id));
}

/** The conversation that an id names. Without one, the user's latest in this folder. */
export function conversationFor(history: History, id: string | undefined): HistoryEntry {
  const found =
    id === undefined ? history.list({ cwd: ".", byAgent: false, limit: 1 })[0] : history.find(id);
  if (found) return found;
  const what =
    id === undefined ? "This folder has no conversation yet" : `No conversation has the id "${id}"`;
  throw new StitchworkError(
    "INVALID_ARGUMENT",
    `${what}. \`stitchwork history\` lists the project's conversations.`,
  );
}

/** Enough of an id to type. */
export function shortId(id: string): string {
  return id.slice(0, 8);
}
