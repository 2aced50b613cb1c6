// Turns a caller's request into a session or a run, or into the error that says what is wrong.
import { hash } from "node:crypto";

import * as z from "zod";

import { unmetRestriction } from "../agents/conversation-options.ts";
import { START_LIMIT_MS } from "../agents/open-conversation.ts";
import { messageOf, StitchworkError } from "../base/errors.ts";
import { MAX_PROMPT_LENGTH } from "../base/limits.ts";
import { settlesWithin } from "../base/time.ts";
import type { TurnKey } from "../journal/journal.ts";
import type { TurnInput } from "../model/input.ts";
import type { MessageBody } from "../model/message.ts";
import type { RunDraft, RunRequest, SendRequest, SessionOptions } from "../model/request.ts";
import { parseInput } from "../model/schemas/parse.ts";
import { sessionSettingsSchema } from "../model/schemas/request.ts";
import type { SessionInfo } from "../model/session.ts";
import { renderSkill } from "../model/skill.ts";
import { Transcript } from "../model/transcript.ts";
import { agentError, statedFailure } from "../process/agent-error.ts";
import { failureFromMessage } from "../turn/failure-rules.ts";
import { compileSchema } from "../turn/structured-output.ts";
import { CallContext, sessionGone } from "./call-context.ts";
import { readConversation } from "./conversations.ts";
import { endedConversation, followUpOptions, takenOver } from "./follow-up.ts";
import type { LiveSession, SessionHooks } from "./live-session.ts";
import type { LiveTurn } from "./live-turn.ts";
import { environmentFrom, toolboxFrom } from "./request-extras.ts";
import type { SessionSeed } from "./tree.ts";
import { metadataFrom, turnInputFrom } from "./turn-input.ts";

/** What a request may carry beside a session's settings and a turn's input. */
export const extrasSchema = z.object({
  resume: z.string().max(256).optional(),
  skill: z.string().max(256).optional(),
  input: z.string().max(MAX_PROMPT_LENGTH).optional(),
  signal: z.instanceof(AbortSignal).optional(),
});

/** A session that has been checked, but not yet added. */
interface SessionPlan extends SessionSeed, SessionHooks {
  readonly history?: MessageBody[];
  /** The run that it opens again. */
  readonly ended?: SessionInfo;
}

export async function createSession(
  from: CallContext,
  options: SessionOptions,
): Promise<LiveSession> {
  const plan = await planSession(from, options, false);
  const session = addSession(from, plan);
  try {
    if (session.info.settings.agent !== "auto") await startAgent(session);
    from.tree.requireOpen();
    if (session.isEnding) throw sessionGone(session.parent?.id ?? session.id);
    session.enter(plan.history);
    session.conversation.idle();
    return session;
  } catch (error) {
    await session.conversation.close("retire");
    await session.destroy();
    throw error;
  }
}

/** Checks that an agent starts, and leaves nothing behind. */
export async function probeAgent(from: CallContext, agent: string): Promise<void> {
  const { registry } = from.caller;
  const [permissions] = registry.adapter(agent).capabilities.permissions;
  const cwd = from.self?.info.settings.cwd ?? from.caller.cwd;
  const { settings, ceiling } = from.caller.settle({ agent, cwd }, undefined);
  // No prompt is sent, so any mode that the agent knows will do.
  const seed = { settings: { ...settings, ...(permissions && { permissions }) }, ceiling };
  const session = from.tree.add({ ...seed, isRun: true, isUnlisted: true }, from.caller, undefined);

  await startAgent(session).finally(() => session.destroy());
}

/** Starts a run, or gives the id of the one that its idempotency key already started. */
export async function startRun(from: CallContext, request: RunRequest): Promise<LiveTurn | string> {
  const { plan, ...task } = await planRun(from, request);
  const input = turnInputFrom(from, task, plan.settings.cwd);
  // A follow-up's settings come from its conversation, which the first call under the key has changed.
  const key = keyFor(
    from,
    input,
    request.resume
      ? [request.resume, request.agent, request.verify]
      : [plan.settings, plan.schema, ...(plan.history ?? [])],
  );
  const earlier = key && findByKey(from, key);
  if (earlier) {
    cancelOnAbort(from.tree.turns.get(earlier), request.signal);
    return earlier;
  }

  const session = addSession(from, key ? plan : { ...plan, isUnlisted: true });
  try {
    if (!plan.ended) session.enter(plan.history);
    const turn = session.accept(input, from.self, key);
    cancelOnAbort(turn, request.signal);
    return turn;
  } catch (error) {
    void session.destroy();
    throw error;
  }
}

/** Splits a run into its session and its one turn, with its skill applied. */
export async function planRun(
  from: CallContext,
  request: RunDraft,
): Promise<Partial<SendRequest> & { plan: SessionPlan }> {
  if (typeof request !== "object" || request === null) {
    throw new StitchworkError("INVALID_ARGUMENT", 'Give a request, such as { prompt: "..." }.');
  }
  parseInput(extrasSchema, request);
  const { prompt, attachments, idempotencyKey, skill: name, input, ...rest } = request;
  const { signal: _signal, resume, ...asked } = rest;
  if (name === undefined ? input !== undefined : prompt !== undefined) {
    throw new StitchworkError(
      "INVALID_ARGUMENT",
      "Give either a prompt, or a skill and its input.",
    );
  }
  if (resume !== undefined && (asked.history ?? asked.from)) {
    throw new StitchworkError("INVALID_ARGUMENT", "Give resume without from or history.");
  }
  const earlier = resume === undefined ? undefined : await endedConversation(from, resume);
  const options = earlier ? followUpOptions(from, earlier, asked) : asked;
  const { skills, registry } = from.caller;
  const skill = name === undefined ? undefined : await skills.get(name);
  // A skill may come with a cloned repository, so its wishes must not opt in to per-token bills.
  const suggested = skill?.agents.filter((id) =>
    registry.adapters.some((known) => known.id === id),
  );
  const { timeoutSeconds = skill?.timeoutSeconds ?? registry.settings.timeoutSeconds } = options;

  const plan = await planSession(from, { ...options, timeoutSeconds, mode: "oneshot" }, true);
  return {
    plan: {
      ...plan,
      ...(earlier && (await continuation(from, earlier, plan, asked))),
      settings: { ...plan.settings, suggested, skillFolder: skill?.folder },
    },
    prompt: skill ? renderSkill(skill, input ?? "") : prompt,
    attachments,
    idempotencyKey,
  };
}

/** A run goes on under its id. Anything else stays as it is, and a new run starts from its transcript. */
async function continuation(
  from: CallContext,
  earlier: SessionInfo,
  { settings }: SessionPlan,
  asked: SessionOptions,
): Promise<Pick<SessionPlan, "ended" | "history">> {
  if (earlier.isRun && earlier.parentId === from.self?.id) {
    return { ended: takenOver(earlier, settings, asked) };
  }
  const { messages } = new Transcript(from.tree.journal.replay(earlier.id));
  return { history: await historyFrom(messages) };
}

/** Few runs have one, and its schema takes milliseconds to make. */
async function historyFrom(history: unknown): Promise<MessageBody[]> {
  const { historySchema } = await import("../model/schemas/events.ts");
  return parseInput(z.object({ history: historySchema }), { history }).history as MessageBody[];
}

/** Keys belong to their sender, and bind all that was sent. */
export function keyFor(from: CallContext, input: TurnInput, target: unknown): TurnKey | undefined {
  const { idempotencyKey, prompt, attachments = [] } = input;
  if (idempotencyKey === undefined) return undefined;
  const digest = hash("sha256", JSON.stringify([target, prompt, attachments]));
  return { key: `${from.self?.id ?? ""}/${idempotencyKey}`, digest };
}

/** The id of the turn that was sent under a key. */
export function findByKey({ tree }: CallContext, { key, digest }: TurnKey): string | undefined {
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

async function planSession(
  context: CallContext,
  options: SessionOptions,
  isRun: boolean,
): Promise<SessionPlan> {
  const { schema, onPermission, aroundVerify, history: given, from, ...rest } = options;
  const { tools: givenTools, env: givenEnv, metadata, ...asked } = rest;
  const { caller, self } = context;
  if (from && given) throw new StitchworkError("INVALID_ARGUMENT", "Give either from or history.");
  const settled = caller.settle(parseInput(sessionSettingsSchema, asked), self?.info);
  const problem =
    settled.settings.permissions === "approve-sandboxed" && (await caller.sandboxProblem());
  if (problem) {
    throw new StitchworkError(
      "SANDBOX_UNAVAILABLE",
      `approve-sandboxed needs a sandbox. ${problem} Or use approve-edits, and allow the commands that are needed.`,
    );
  }
  const compiled = schema === undefined ? undefined : await compileSchema(schema);
  const env = environmentFrom(context, givenEnv, settled.settings);
  const tools = await toolboxFrom(context, givenTools, settled.settings);
  const messages = from ? await readConversation(context, from, settled.settings.cwd) : given;
  const history = messages && (await historyFrom(messages));
  return {
    ...settled,
    isRun,
    schema: compiled?.json,
    schemaCheck: compiled?.check,
    onPermission,
    aroundVerify,
    ...(tools && { tools, toolNames: [...tools.keys()] }),
    ...(env && { env, envNames: Object.keys(env) }),
    ...(metadata !== undefined && { metadata: metadataFrom(metadata) }),
    history,
  };
}

function addSession({ tree, caller, self }: CallContext, plan: SessionPlan): LiveSession {
  const { schemaCheck, onPermission, aroundVerify, tools, env, ...rest } = plan;
  const { history: _history, ended, ...seed } = rest;
  if (self?.isEnding) throw sessionGone(self.id);
  return tree.add(
    seed,
    caller,
    self,
    { schemaCheck, onPermission, aroundVerify, tools, env },
    ended,
  );
}

async function startAgent({ registry, info, conversation }: LiveSession): Promise<void> {
  const adapter = registry.adapter(info.settings.agent);
  const unavailable = (message: string): Error => agentError({ kind: "unavailable", message });
  const givenUp = new AbortController();
  try {
    if (!registry.isEnabled(adapter)) throw unavailable("it is disabled; enable it in the config.");
    if (!registry.isInstalled(adapter)) {
      throw unavailable(`it is not installed. ${adapter.help?.install ?? "Install it first."}`);
    }
    const restriction = unmetRestriction(registry, adapter, info);
    if (restriction) throw unavailable(`${restriction}.`);

    const opening = conversation.open(adapter, givenUp.signal);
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
