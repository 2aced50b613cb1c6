import * as z from "zod";

import type { Adapter } from "../adapter/adapter.ts";
import type { RecordedLimit, StoredConversation, StoreQuery } from "../adapter/own-ui.ts";
import { vendorOf } from "../agents/accounts.ts";
import { AgentRegistry } from "../agents/registry.ts";
import { messageOf, StitchworkError } from "../base/errors.ts";
import type { Journal } from "../journal/journal.ts";
import { isChange } from "../model/action.ts";
import {
  type ConversationInfo,
  type ConversationQuery,
  type ConversationRef,
  firstLineOf,
  KICK_OFF,
} from "../model/conversation.ts";
import type { MessageBody, UserMessage } from "../model/message.ts";
import { parseInput } from "../model/schemas/parse.ts";
import type { SessionInfo } from "../model/session.ts";
import { Transcript } from "../model/transcript.ts";
import { holdFor } from "../turn/failure-rules.ts";
import { unfolded } from "../turn/read-handover.ts";
import { CallContext } from "./call-context.ts";
import { historyEntry } from "./history-entry.ts";

// Finds and reads the conversations of a folder: the vendors' own, and those in the history.

/** A handover has room for far fewer. */
const MAX_CALLS = 1000;
/** A CLI writes its last row a moment after the run that used it has ended. */
const CLOSING_MS = 5000;
const WEEK_MS = 7 * 86_400_000;
const OWN_LOOKED_AT = 200;

const querySchema = z.strictObject({
  cwd: z.string().optional(),
  agent: z.string().optional(),
  id: z.string().trim().default(""),
  limit: z.int().min(0).default(20),
});

/** Latest first. The limits at which they stopped enter the ledger. */
export async function listConversations(
  from: CallContext,
  query: ConversationQuery,
): Promise<ConversationInfo[]> {
  const { cwd: asked, agent, id: prefix, limit } = parseInput(querySchema, query);
  const { registry } = from.caller;
  const cwd = folderOf(from, asked);
  from.tree.recover();
  const { journal } = from.tree;
  const sessions = Iterator.from(journal.latestSessions(cwd))
    .take(Math.max(limit, OWN_LOOKED_AT))
    .toArray();
  // A vendor also records the runs, which the history knows better, unless the user went on with one.
  const runEnds = new Map(
    sessions.flatMap(({ vendorRecords = [], activeTurnId, updatedAt }) =>
      vendorRecords.map(({ id }) => [id, activeTurnId ? Infinity : updatedAt + CLOSING_MS]),
    ),
  );
  const own = sessions
    .values()
    .filter(({ id }) => id.startsWith(prefix))
    .flatMap((session) => ownConversation(journal, registry, session))
    .filter((found) => (agent ?? found.agent) === found.agent)
    .take(limit);

  const adapters = agent === undefined ? registry.adapters : [registry.adapter(agent)];
  const ofVendors = adapters.map(async (adapter) => {
    const found: ConversationInfo[] = [];
    for await (const stored of storedBy(registry, adapter, { cwd, prefix, since: 0 })) {
      if (prefix === "" && stored.updatedAt <= (runEnds.get(stored.id) ?? 0)) continue;
      if (found.push(await infoOf(registry, adapter, cwd, stored)) >= limit) break;
    }
    return found;
  });
  return [...own, ...(await Promise.all(ofVendors)).flat()]
    .sort((a, b) => b.updatedAt - a.updatedAt)
    .slice(0, limit);
}

/** All that still stands of a conversation, with any handover in it taken apart. */
export async function readConversation(
  from: CallContext,
  ref: ConversationRef,
  cwd: string | undefined,
): Promise<MessageBody[]> {
  const {
    agent,
    id,
    cwd: own,
  } = parseInput(z.object({ agent: z.string(), id: z.string(), cwd: z.string().optional() }), ref);
  const folder = folderOf(from, own ?? cwd);
  const { journal } = from.tree;
  if (journal.session(id)) return new Transcript(journal.replay(id)).messages;

  const { registry } = from.caller;
  const adapter = registry.adapter(agent);
  const stored = await registry.query(adapter, async (host) =>
    adapter.store?.read({ id, cwd: folder }, host),
  );
  if (!stored) {
    throw new StitchworkError(
      "SESSION_NOT_FOUND",
      `${agent} has no conversation ${id} in ${folder}. List the conversations.`,
    );
  }
  let surplus = stored.filter(({ role }) => role === "tool").length - MAX_CALLS;
  const kept = stored.filter(
    (message) => message.role !== "tool" || surplus-- <= 0 || isChange(message.kind),
  );
  return kept.flatMap((message) =>
    message.role === "user" && !message.via ? wordsOf(message) : message,
  );
}

/** A stored conversation as callers see it. */
export async function infoOf(
  registry: AgentRegistry,
  adapter: Adapter,
  cwd: string,
  stored: StoredConversation,
): Promise<ConversationInfo> {
  const { id, updatedAt, firstPrompt, limit, isOpen = false } = stored;
  if (limit) await enterLimit(registry, adapter, limit);
  const first = unfolded({ role: "user", text: firstPrompt }).find(
    (message) => message.role === "user",
  );
  return {
    agent: adapter.id,
    vendor: vendorOf(adapter),
    id,
    cwd,
    source: "vendor",
    updatedAt,
    firstLine: firstLineOf(first?.text ?? ""),
    limit: limit?.failure,
    isOpen,
  };
}

/** Enters the limit at which each vendor's latest conversation in a folder stopped. */
export async function findLimits(registry: AgentRegistry, cwd: string): Promise<void> {
  for (const adapter of registry.adapters) {
    for await (const { limit } of storedBy(registry, adapter, {
      cwd,
      prefix: "",
      since: Date.now() - WEEK_MS,
    })) {
      if (limit) await enterLimit(registry, adapter, limit);
      break;
    }
  }
}

function enterLimit(
  registry: AgentRegistry,
  { id }: Adapter,
  { failure, at }: RecordedLimit,
): Promise<void> | undefined {
  const hold = holdFor(failure, registry.settings.cooldownMinutes, at);
  return hold && registry.ledger.hold(registry.ledgerAgent(id), hold, at);
}

/** One vendor's store, which may be of a format that is not known here, must not hide the others'. */
async function* storedBy(
  registry: AgentRegistry,
  adapter: Adapter,
  query: StoreQuery,
): AsyncIterable<StoredConversation> {
  try {
    yield* adapter.store?.list(query, registry.scope(adapter)) ?? [];
  } catch (error) {
    process.emitWarning(
      `The conversations of ${adapter.id} could not be read: ${messageOf(error)}`,
    );
  }
}

function ownConversation(
  journal: Journal,
  { adapters }: AgentRegistry,
  session: SessionInfo,
): ConversationInfo[] {
  const entry = session.byAgent ? undefined : historyEntry(journal, session);
  const agent = session.conversation?.agent ?? entry?.agents.at(-1);
  if (!entry || !agent) return [];
  const { id, cwd, updatedAt, firstLine, outcome } = entry;
  const limit = outcome === "quota" ? session.lastFailure : undefined;
  const vendor = adapters.find((each) => each.id === agent)?.vendor ?? agent;
  return [
    {
      agent,
      vendor,
      id,
      cwd,
      source: "history",
      updatedAt,
      firstLine,
      limit,
      isOpen: outcome === "running",
    },
  ];
}

function wordsOf(message: UserMessage): MessageBody[] {
  return message.text.trim() === KICK_OFF ? [] : unfolded(message);
}

function folderOf(from: CallContext, cwd = "."): string {
  const { caller } = from;
  if (from.isAgent) {
    throw new StitchworkError(
      "UNAUTHORIZED",
      "An agent cannot read the user's conversations. Ask the user.",
    );
  }
  return caller.settle({ agent: "auto", cwd }, undefined).settings.cwd;
}
