// How a run takes up an earlier conversation.
import { StitchworkError } from "../base/errors.ts";
import type { SessionOptions } from "../model/request.ts";
import type { SessionInfo, SettingsInForce } from "../model/session.ts";
import { CallContext } from "./call-context.ts";

const MOST_CANDIDATES = 5;

/** The conversation with this id, or the start of one, or that has a turn with this id. */
export function findConversation(from: CallContext, given: string): SessionInfo | undefined {
  const prefix = given.trim().toLowerCase();
  const { journal } = from.tree;
  const exact = journal.session(journal.turn(prefix)?.sessionId ?? prefix);
  // An agent gets only the conversations whose id it was told.
  const mayGuess = !exact && !from.isAgent && prefix !== "";
  const found = mayGuess ? journal.findSessions(prefix, MOST_CANDIDATES) : [exact ?? []].flat();
  return onlyOne(
    given,
    found.filter(({ id }) => from.canSee(id)),
  );
}

export function onlyOne<Item extends { id: string }>(
  given: string,
  found: readonly Item[],
): Item | undefined {
  if (found.length <= 1) return found[0];
  const message = `"${given}" is ambiguous: ${found.map(({ id }) => id).join(", ")}. Give more of the id.`;
  throw new StitchworkError("INVALID_ARGUMENT", message);
}

export function requireConversation(from: CallContext, id: string): SessionInfo {
  const found = findConversation(from, id);
  if (found) return found;
  const message = `No conversation has the id "${id}". The history lists those that are kept.`;
  throw new StitchworkError("SESSION_NOT_FOUND", message);
}

/** The conversation to follow up, once its last turn is over. */
export async function endedConversation(from: CallContext, id: string): Promise<SessionInfo> {
  const { tree } = from;
  tree.recover();
  const found = requireConversation(from, id);
  const live = tree.sessions.get(found.id);
  // A run's result goes out before its session has closed.
  await Promise.all([tree.salvaging, live?.isEnding && live.destroy()]);
  return from.sessionInfo(found.id);
}

/** A follow-up's options. It keeps the way of working and the denials, but no permission. */
export function followUpOptions(
  { caller }: CallContext,
  { settings: before, conversation }: SessionInfo,
  asked: SessionOptions,
): SessionOptions {
  const isKnown = (id: string): boolean => caller.registry.adapters.some((each) => each.id === id);
  const named = before.agent === "auto" ? [] : [before.agent];
  const models = typeof before.model === "string" ? { [before.agent]: before.model } : before.model;
  const knownModels = Object.entries(models ?? {}).filter(([id]) => isKnown(id));
  const last = [conversation?.agent ?? named].flat().find(isKnown);
  const agent =
    asked.agent ?? (caller.settings.defaultAgent === "auto" || asked.prefer ? undefined : last);
  const isForLast = typeof asked.model === "string" && !asked.agent && !asked.prefer && last;
  const model = isForLast ? { [last]: asked.model as string } : asked.model;
  return {
    ...asked,
    agent,
    prefer: asked.prefer ?? [...new Set([...named, ...(before.prefer ?? [])])].filter(isKnown),
    model: model ?? (knownModels.length > 0 ? Object.fromEntries(knownModels) : undefined),
    cwd: asked.cwd ?? before.cwd,
    name: asked.name ?? before.name,
    effort: asked.effort ?? before.effort,
    systemPrompt: asked.systemPrompt ?? before.systemPrompt,
    deny: [...new Set([...(before.deny ?? []), ...(asked.deny ?? [])])],
  };
}

/** An ended run as its follow-up takes it over. Without its vendor's conversation, there is a handover. */
export function takenOver(
  ended: SessionInfo,
  { cwd }: SettingsInForce,
  asked: SessionOptions,
): SessionInfo {
  const [favourite = ended.conversation?.agent] = asked.prefer ?? [];
  // Vendors file a conversation under its folder.
  const stays = cwd === ended.settings.cwd && favourite === ended.conversation?.agent;
  return stays ? ended : { ...ended, conversation: undefined };
}
