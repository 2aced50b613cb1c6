import type { Journal } from "../journal/journal.ts";
import type { GatewayEvent } from "../model/events.ts";
import type { UserMessage } from "../model/message.ts";
import type { SessionInfo } from "../model/session.ts";
import { Transcript } from "../model/transcript.ts";
import type { SessionPast } from "../turn/turn-host.ts";

/** What has been said in a session, as its journal has it. */
export function pastOf(
  journal: Journal,
  { id, unheardTurnIds = [] }: SessionInfo,
  exists: boolean,
): SessionPast {
  return {
    exists,
    messages: (turnId) => new Transcript(journal.replay(id, turnId)).messages,
    unheard: () => unheardTurnIds.flatMap((turnId) => unheardIn(journal.replay(id, turnId))),
  };
}

function unheardIn(events: Iterable<GatewayEvent>): UserMessage[] {
  const steered: UserMessage[] = [];
  const heard: string[] = [];
  for (const event of events) {
    if (event.type === "steered") {
      steered.push({ role: "user", text: event.prompt, attachments: event.attachments });
    }
    if (event.type === "heard") heard.push(event.text);
  }
  // Each `heard` accounts for one message, since the same words may be said twice.
  return steered.filter(
    ({ text }) => !heard.includes(text) || heard.splice(heard.indexOf(text), 1).length === 0,
  );
}
