import { setImmediate as yieldTurn, setTimeout as sleep } from "node:timers/promises";

import type { GatewayEvent, Journal } from "@stitchwork/core";
import { appendEvent, type ShownEvent, showEvent } from "@stitchwork/mcp/contract";

import { latestEvents } from "./events.ts";
import { type EventSummary, eventSummary, MAX_TEXT_LENGTH } from "./projection.ts";
import type { Match } from "./select.ts";
import { placeOf } from "./workspaces.ts";

const POLL_MS = 200;
const FIRST_READ = 32;

/** Why following an agent ended. */
export type Ending =
  | "agent_destroyed"
  | "instance_stopped"
  | "instance_unknown"
  | "instance_replaced"
  | "interrupted";

/** How to follow an agent. */
export interface FollowOptions {
  /** How many past events to start with. */
  readonly history: number;
  readonly signal: AbortSignal;
  readonly onEvent: (event: EventSummary) => void;
}

/** Reports an agent's events, each once and in order, until no more can come. */
export async function follow(
  match: Match,
  journal: Journal,
  { history, signal, onEvent }: FollowOptions,
): Promise<Ending> {
  let after = journal.latestCursor();
  for (const event of pastEvents(match, journal, after + 1, history)) onEvent(event);

  while (!signal.aborted) {
    // Judged before the read, so that whatever was written before the end is shown.
    const ending = endingOf(match, journal);
    const page = journal.events({ sessionId: match.id, after, abridged: true });
    for (const event of summarize(match, page.events)) onEvent(event);
    after = page.cursor;
    if (page.hasMore) await yieldTurn();
    else if (ending) return ending;
    else await sleep(POLL_MS, undefined, { signal }).catch(() => {});
  }
  return "interrupted";
}

function endingOf({ id, place, session }: Match, journal: Journal): Ending | undefined {
  const { state, instanceId } = placeOf(place.files).instance;
  const isGone = session && (journal.session(id)?.state ?? "destroyed") === "destroyed";
  if (isGone) return "agent_destroyed";
  if (session?.isRun && journal.isHeldElsewhere(id)) return undefined;
  if (instanceId !== place.instance.instanceId) return "instance_replaced";
  return state === "running" ? undefined : `instance_${state}`;
}

/** The journal's events and those shown are not one for one, so it reads until it has enough. */
function pastEvents(match: Match, journal: Journal, before: number, count: number): EventSummary[] {
  if (count === 0) return [];
  for (let size = Math.max(count, FIRST_READ); ; size *= 2) {
    const events = latestEvents(journal, { sessionId: match.id, before }, size);
    const shown = summarize(match, events);
    if (shown.length > count || events.length < size) return shown.slice(-count);
  }
}

/** Text is joined only as far as one event may show it. */
function summarize({ place, session }: Match, events: readonly GatewayEvent[]): EventSummary[] {
  if (!session) return [];
  const tree = { rootId: place.files.id, parentOf: () => session.parentId };
  const shown: ShownEvent[] = [];
  for (const next of events.flatMap((event) => showEvent(event, tree))) {
    appendEvent(shown, next, MAX_TEXT_LENGTH);
  }
  return shown.map(eventSummary);
}
