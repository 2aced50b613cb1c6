// Turns a caller's request into a session or a run, or into the error that says what is wrong.
import { hash } from "node:crypto";

import * as z from "zod";

import { agentError, statedFailure } from "../adapter/failure.ts";
import { failureFromMessage } from "../dispatch/failure-rules.ts";
import { unmetRestriction } from "../dispatch/negotiate.ts";
import { START_LIMIT_MS } from "../dispatch/open-conversation.ts";
import { messageOf, parseInput, StitchworkError } from "../errors.ts";
import type { TurnKey } from "../journal/journal.ts";
import { renderSkill } from "../skills/index.ts";
import { settlesWithin } from "../time.ts";
import type { Caller } from "./caller.ts";
import type { EventBuffer } from "./event-buffer.ts";
import type { LiveSession } from "./live-session.ts";
import type { LiveTurn } from "./live-turn.ts";
import type { PermissionHandler } from "./records.ts";
import {
  MAX_PROMPT_LENGTH,
  type RunRequest,
  type SessionOptions,
  sessionSettingsSchema,
  type TurnInput,
  turnInputSchema,
} from "./request.ts";
import { type AnswerCheck, compileSchema } from "./structured-output.ts";
import type { SessionSeed, SessionTree } from "./tree.ts";

/** What a request may carry beside a session's settings and a turn's input. */
export const extrasSchema = z.object({
  skill: z.string().max(256).optional(),
  input: z.string().max(MAX_PROMPT_LENGTH).optional(),
  signal: z.instanceof(AbortSignal).optional(),
});

/** Who is calling: someone outside the tree, or the session `self`. */
export interface Standpoint {
  readonly tree: SessionTree;
  readonly caller: Caller;
  readonly self?: LiveSession;
}

/** A session that has been checked, but not yet added. */
interface SessionPlan extends SessionSeed {
  readonly check?: AnswerCheck;
  readonly onPermission?: PermissionHandler;
}

export async function createSession(
  from: Standpoint,
  options: SessionOptions,
): Promise<LiveSession> {
  const session = addSession(from, await planSession(from, options, false));
  try {
    if (session.info.settings.agent !== "auto") await startAgent(session);
    from.tree.requireOpen();
    if (session.isEnding) throw sessionGone(session.parent?.id ?? session.id);
    enterInJournal(session);
    session.seat.rest();
    return session;
  } catch (error) {
    await session.seat.vacate("retire");
    await session.destroy();
    throw error;
  }
}

/** Checks that an agent starts, and leaves nothing behind. */
export async function probeAgent(from: Standpoint, agent: string): Promise<void> {
  const { fleet } = from.caller;
  const [permissions] = fleet.adapter(agent).capabilities.permissions;
  const cwd = from.self?.info.settings.cwd ?? from.caller.cwd;
  const { settings, ceiling } = from.caller.settle({ agent, cwd }, undefined);
  // No prompt is sent, so any mode that the agent knows will do.
  const seed = { settings: { ...settings, ...(permissions && { permissions }) }, ceiling };
  const session = from.tree.add({ ...seed, isRun: true }, from.caller, undefined);
  session.persists = false;
  await startAgent(session).finally(() => session.destroy());
}

/** Starts a run, or gives the id of the one that its idempotency key already started. */
export async function startRun(
  from: Standpoint,
  request: RunRequest,
  buffer: EventBuffer | undefined,
): Promise<LiveTurn | string> {
  const { plan, ...task } = await planRun(from, request);
  const input = parseInput(turnInputSchema, task);
  const key = keyFor(from, input, [plan.settings, plan.schema]);
  const earlier = key && findByKey(from, key);
  if (earlier) {
    cancelOnAbort(from.tree.turns.get(earlier), request.signal);
    return earlier;
  }

  const session = addSession(from, plan);
  session.persists = key !== undefined;
  try {
    if (key) enterInJournal(session);
    const turn = session.accept(input, {
      sender: from.self,
      key,
      buffer: key ? undefined : buffer,
    });
    cancelOnAbort(turn, request.signal);
    return turn;
  } catch (error) {
    void session.destroy();
    throw error;
  }
}

/** Splits a run into its session and its one turn, with its skill applied. */
export async function planRun(
  from: Standpoint,
  request: RunRequest,
): Promise<Partial<TurnInput> & { plan: SessionPlan }> {
  if (typeof request !== "object" || request === null) {
    throw new StitchworkError("INVALID_ARGUMENT", 'Give a request, such as { prompt: "..." }.');
  }
  parseInput(extrasSchema, request);
  const { prompt, attachments, idempotencyKey, skill: name, input, ...rest } = request;
  const { signal: _signal, ...options } = rest;
  if (name === undefined ? input !== undefined : prompt !== undefined) {
    throw new StitchworkError(
      "INVALID_ARGUMENT",
      "Give either a prompt, or a skill and its input.",
    );
  }
  const { skills, fleet } = from.caller;
  const skill = name === undefined ? undefined : await skills.get(name);
  // A skill may come with a cloned repository, so its wishes must not opt in to per-token bills.
  const suggested = skill?.agents.filter((id) => fleet.adapters.some((known) => known.id === id));
  const { timeoutSeconds = skill?.timeoutSeconds ?? fleet.settings.timeoutSeconds } = options;

  const plan = await planSession(from, { ...options, timeoutSeconds, mode: "oneshot" }, true);
  return {
    plan: { ...plan, settings: { ...plan.settings, suggested } },
    prompt: skill ? renderSkill(skill, input ?? "") : prompt,
    attachments,
    idempotencyKey,
  };
}

/** Keys belong to their sender, and bind all that was sent. */
export function keyFor(from: Standpoint, input: TurnInput, target: unknown): TurnKey | undefined {
  const { idempotencyKey, prompt, attachments = [] } = input;
  if (idempotencyKey === undefined) return undefined;
  const digest = hash("sha256", JSON.stringify([target, prompt, attachments]));
  return { key: `${from.self?.id ?? ""}/${idempotencyKey}`, digest };
}

/** The id of the turn that was sent under a key. */
export function findByKey({ tree }: Standpoint, { key, digest }: TurnKey): string | undefined {
  const earlier = tree.journal.turnByKey(key);
  if (!earlier || earlier.digest === digest) return earlier?.id;
  const message = "That idempotency key was used for another task. Give this one a new key.";
  throw new StitchworkError("IDEMPOTENCY_CONFLICT", message);
}

export function cancelOnAbort(turn: LiveTurn | undefined, signal: AbortSignal | undefined): void {
  if (!turn || !signal) return;
  const cancel = (): void => turn.cancel();
  if (signal.aborted) cancel();
  signal.addEventListener("abort", cancel);
  void turn.result.then(() => signal.removeEventListener("abort", cancel));
}

export function sessionGone(id: string): StitchworkError {
  const message = `There is no live session ${id}. List the sessions, or create one.`;
  return new StitchworkError("SESSION_NOT_FOUND", message);
}

async function planSession(
  { caller, self }: Standpoint,
  { schema, onPermission, ...asked }: SessionOptions,
  isRun: boolean,
): Promise<SessionPlan> {
  const settled = caller.settle(parseInput(sessionSettingsSchema, asked), self?.info);
  const compiled = schema === undefined ? undefined : await compileSchema(schema);
  return { ...settled, isRun, schema: compiled?.json, check: compiled?.check, onPermission };
}

function addSession({ tree, caller, self }: Standpoint, plan: SessionPlan): LiveSession {
  const { check, onPermission, ...seed } = plan;
  if (self?.isEnding) throw sessionGone(self.id);
  return Object.assign(tree.add(seed, caller, self), { check, onPermission });
}

function enterInJournal(session: LiveSession): void {
  const { journal } = session.tree;
  journal.commit({ session: session.info });
  session.journal = journal;
  session.publish({}, { type: "session_created", agent: session.info.settings.agent });
}

async function startAgent({ fleet, info, seat }: LiveSession): Promise<void> {
  const adapter = fleet.adapter(info.settings.agent);
  const unavailable = (message: string): Error => agentError({ kind: "unavailable", message });
  const givenUp = new AbortController();
  try {
    if (!fleet.isEnabled(adapter)) throw unavailable("it is disabled; enable it in the config.");
    if (!fleet.isInstalled(adapter)) {
      throw unavailable(`it is not installed. ${adapter.help?.install ?? "Install it first."}`);
    }
    const restriction = unmetRestriction(adapter, info);
    if (restriction) throw unavailable(`${restriction}.`);

    const opening = seat.take(adapter, givenUp.signal);
    if (!(await settlesWithin(opening, START_LIMIT_MS))) {
      throw unavailable(`it did not answer within ${START_LIMIT_MS / 1000} s.`);
    }
    await opening;
  } catch (cause) {
    givenUp.abort();
    const failure = statedFailure(cause) ?? failureFromMessage(messageOf(cause), "unavailable");
    const message = `${adapter.id} cannot start: ${failure.message}`;
    throw new StitchworkError("AGENT_UNAVAILABLE", message, { cause, details: { failure } });
  }
}
