import { formatTime, nameSome } from "../base/format.ts";
import type { PlanStep } from "./action.ts";
import type { EventBody } from "./events.ts";
import { traitsOf } from "./failure.ts";
import type { NoticeMessage, UserMessage } from "./message.ts";
import { isGrant } from "./permissions.ts";
import type { FileChange } from "./result.ts";

const MAX_UNDONE_NAMED = 50;
const STEP_MARKS = { pending: " ", in_progress: ">", completed: "x" };

/** What the gateway has to say about an event, if it is worth a line. */
export function noticeOf(event: EventBody): NoticeMessage | undefined {
  const notice = (topic: NoticeMessage["topic"], text: string): NoticeMessage => ({
    role: "notice",
    topic,
    text,
  });
  switch (event.type) {
    case "attempt":
      return notice("attempt", `${event.agent} ${event.reason}`);
    case "failover": {
      const { from, to, failure } = event;
      const text =
        `${from} stopped (${traitsOf(failure.kind).label}), so ${to} takes over. ${failure.kind === "verify_failed" ? "" : failure.message}`.trimEnd();
      return { ...notice("failover", text), failover: { from, to, failure } };
    }
    case "retry":
      return notice("retry", `Trying again: ${event.failure.message}`);
    case "waiting":
      return notice(
        "waiting",
        `Waiting until ${formatTime(event.until, Date.now())}. ${event.reason}`,
      );
    case "warning":
      return notice("warning", event.message);
    case "permission_requested":
      return notice("request", `Waiting for permission: ${event.request.title}`);
    case "permission_resolved": {
      const { outcome, title } = event.request;
      return notice("permission", `${isGrant(outcome) ? "Allowed" : "Not answered"}: ${title}`);
    }
    default:
      return undefined;
  }
}

/** A few words on how a user's message was said, unless it is the plain prompt of a turn. */
export function occasionOf({ via, about, state }: UserMessage): string | undefined {
  if (via === "answer") return `in answer to: ${about}`;
  if (via === "refusal") return `refused: ${about}`;
  if (via === "undo") return via;
  return via === "steering" ? "steered" : state;
}

/** An undo, as the user would tell an agent of it. */
export function undoText(changes: readonly FileChange[]): string {
  // An agent chose these names, and they now stand among the user's words.
  const list = nameSome(
    changes.map(({ path }) => JSON.stringify(path)),
    MAX_UNDONE_NAMED,
  );
  return `I undid the last changes to these files, so read them again before you rely on them: ${list}.`;
}

/** A plan as a checklist. */
export function planText(steps: readonly PlanStep[]): string {
  return steps.map(({ text, status }) => `[${STEP_MARKS[status]}] ${text}`).join("\n");
}
