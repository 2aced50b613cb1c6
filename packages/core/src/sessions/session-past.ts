import type { Journal } from "../journal/journal.ts";
import type { GatewayEvent } from "../model/events.ts";
import type { UserMessage } from "../model/message.ts";
import { undoText } from "../model/notices.ts";
import type { SessionInfo } from "../model/session.ts";
import { Transcript } from "../model/transcript.ts";
import type { SessionPast } from "../turn/turn-host.ts";
import { changesOf } from "../workspace/file-changes.ts";

const MAX_UNDOS_TOLD = 20;

/** What has been said in a session, as its journal has it. */
export function pastOf(
  journal: Journal,
  { id, isRun, heardAt = 0, unheardTurnIds = [] }: SessionInfo,
  exists: boolean,
): SessionPast {
  return {
    exists,
    messages: (turnId) => new Transcript(journal.replay(id, turnId)).messages,
    unheard: () => [
      ...unheardTurnIds.flatMap((turnId) => unheardIn(journal.replay(id, turnId), isRun)),
      ...journal
        .changeSets({ sessionId: id, undoneSince: heardAt, limit: MAX_UNDOS_TOLD })
        .reverse()
        .map((set): UserMessage => ({ role: "user", via: "undo", text: undoText(changesOf(set)) })),
    ],
  };
}

/** A follow-up to a run is often just "go on", so it needs that run's prompt too. */
function unheardIn(events: Iterable<GatewayEvent>, withPrompt: boolean): UserMessage[] {
  const steered: UserMessage[] = [];
  const heard: string[] = [];
  for (const event of events) {
    if (event.type === "steered" || (withPrompt && event.type === "queued")) {
      steered.push({ role: "user", text: event.prompt, attachments: event.attachments });
    }
    if (event.type === "heard") heard.push(event.text);
  }
  // Each `heard` accounts for one message, since the same words may be said twice.
  return steered.filter(
    ({ text }) => !heard.includes(text) || heard.splice(heard.indexOf(text), 1).length === 0,
  );
}
