import type { Journal } from "../journal/journal.ts";
import { firstLineOf } from "../model/conversation.ts";
import type { HistoryEntry } from "../model/history.ts";
import type { SessionInfo } from "../model/session.ts";
import { changesOf } from "../workspace/file-changes.ts";

/** A subagent may have had thousands of turns. */
const TURNS_READ = 100;
/** The events that may come before a session's first prompt. */
const OPENING_EVENTS = 4;

/** A session as the history lists it. One that has had no turn is not worth listing. */
export function historyEntry(journal: Journal, session: SessionInfo): HistoryEntry | undefined {
  const { id, settings, createdAt, updatedAt, conversation } = session;
  const turns = journal.turns(id, TURNS_READ);
  const latest = turns.at(-1);
  if (!latest) return undefined;

  const opening = journal.events({ sessionId: id, limit: OPENING_EVENTS, abridged: true }).events;
  const prompt = opening.find((event) => event.type === "queued")?.prompt ?? "";
  const takenOver = opening
    .find((event) => event.type === "history")
    ?.messages.find((message) => message.role === "user");
  const results = turns.flatMap(({ id: turnId }) => {
    const [last] = journal.events({ turnId, last: 1, abridged: true }).events;
    return last?.type === "result" ? last.result : [];
  });
  const agents = results.flatMap(({ attempts }) => attempts.map(({ agent }) => agent));
  // A turn that was killed has changes, but no result that names them.
  const sets = journal.changeSets({ sessionId: id, limit: TURNS_READ });
  const changes = [...results.flatMap((result) => result.changes), ...sets.flatMap(changesOf)];
  return {
    id,
    name: settings.name,
    cwd: settings.cwd,
    createdAt,
    updatedAt,
    firstLine: firstLineOf(takenOver?.text ?? prompt),
    agents: [...new Set([...agents, ...(conversation ? [conversation.agent] : [])])],
    outcome: latest.completedAt === undefined ? "running" : (latest.failure?.kind ?? "ok"),
    files: [...new Set(changes.map(({ path }) => path))].sort(),
    byAgent: session.byAgent ?? session.delegated,
  };
}
