// A session's settings are fixed, so a thread in which they change is several sessions. Each has the
// thread's id in its name, and starts from the transcript of the one before.
import type { ListSessionsRequest, ListSessionsResponse } from "@agentclientprotocol/sdk";
import type { Gateway, HistoryEntry, Session, SessionInfo } from "@stitchwork/core";
import { StitchworkError } from "@stitchwork/core/base";

const PREFIX = "acp:";
const PAGE_SIZE = 50;
const MAX_SEARCHED = 2000;

export function sessionNameOf(threadId: string): string {
  return PREFIX + threadId;
}

/** A thread's latest session. Any other conversation of the user's is a thread under its own id. */
export function findThread(gateway: Gateway, id: string, cwd: string): SessionInfo | undefined {
  // Most are recent, and each entry costs several reads of the journal.
  for (const limit of [PAGE_SIZE, MAX_SEARCHED]) {
    const entries = gateway.history.list({ cwd, byAgent: false, limit });
    const [latest] = entries
      .filter((entry) => threadIdOf(entry) === id)
      .map((entry) => gateway.sessions.get(entry.id))
      .toSorted((one, other) => lastPromptAt(other) - lastPromptAt(one));
    if (latest) return latest.info;
  }
  return undefined;
}

export function listThreads(
  { history }: Gateway,
  { cwd, cursor }: ListSessionsRequest,
): ListSessionsResponse {
  if (!/^\d{1,9}$/.test(cursor ?? "0")) {
    throw new StitchworkError(
      "INVALID_ARGUMENT",
      "That cursor did not come from a list of sessions. Leave it out.",
    );
  }
  const start = Number(cursor ?? 0);
  const end = start + PAGE_SIZE;
  const entries = history.list({ cwd: cwd ?? undefined, byAgent: false, limit: end + 1 });
  const ids = entries.map(threadIdOf);
  const sessions = entries
    .slice(0, end)
    .filter((entry, index) => index >= start && ids.indexOf(threadIdOf(entry)) === index)
    .map((entry) => ({
      sessionId: threadIdOf(entry),
      // The history has the folder behind any links, which the client may not know.
      cwd: cwd ?? entry.cwd,
      title: entry.firstLine,
      updatedAt: new Date(entry.updatedAt).toISOString(),
    }));
  return { sessions, ...(entries.length > end && { nextCursor: String(end) }) };
}

/** The history's own order also follows changes of state. */
function lastPromptAt(session: Session): number {
  return session.turns(1)[0]?.createdAt ?? 0;
}

function threadIdOf({ id, name }: HistoryEntry): string {
  return name?.startsWith(PREFIX) ? name.slice(PREFIX.length) : id;
}
