import { AsyncResource } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import PQueue from "p-queue";

import type { Adapter, Supervision } from "../adapter/adapter.ts";
import { ConversationPool } from "../agents/conversation-pool.ts";
import { AgentRegistry } from "../agents/registry.ts";
import {
  type ConversationOwner,
  type Delegation,
  SessionConversation,
} from "../agents/session-conversation.ts";
import type { ToolDefinition } from "../agents/tool-connection.ts";
import { messageOf, StitchworkError } from "../base/errors.ts";
import type { Environment } from "../base/home.ts";
import { unlessAborted } from "../base/time.ts";
import type { JournalChange, TurnKey } from "../journal/journal.ts";
import type { EventOf } from "../model/agent-events.ts";
import type { AroundVerify } from "../model/command.ts";
import type { EventBody, EventPlace, GatewayEvent } from "../model/events.ts";
import type { Failure } from "../model/failure.ts";
import type { Metadata, TurnInput } from "../model/input.ts";
import type { MessageBody } from "../model/message.ts";
import type { PermissionHandler } from "../model/permissions.ts";
import type { RunResult } from "../model/result.ts";
import type { SessionInfo, SessionState, TurnInfo } from "../model/session.ts";
import { AttemptPermissions } from "../permissions/attempt-permissions.ts";
import { PermissionBroker } from "../permissions/broker.ts";
import { supervisionOf } from "../permissions/rule-sources.ts";
import type { PermissionScope } from "../permissions/scope.ts";
import { TempFolder } from "../process/temp-folder.ts";
import type { Check } from "../turn/checks.ts";
import { Dispatch } from "../turn/dispatch.ts";
import { compileSchema } from "../turn/structured-output.ts";
import type { Toolbox } from "../turn/toolbox.ts";
import type { TurnHost } from "../turn/turn-host.ts";
import { Caller } from "./caller.ts";
import { EventLog } from "./event-log.ts";
import { LiveTurn, type TurnOwner } from "./live-turn.ts";
import { pluginsOf } from "./plugin-turn.ts";
import { pastOf } from "./session-past.ts";
import { Slots } from "./slots.ts";

/** To go on without them could send a command to the wrong database. */
const LOST_AT_RESTART: Failure = {
  kind: "conversation_lost",
  message:
    "This session's tools and env ended with the program that gave them. Create a session with them, and with this one's transcript as its history.",
};

/** What the sessions of one gateway share. */
export interface SessionServices {
  readonly log: EventLog;
  readonly slots: Slots;
  readonly broker: PermissionBroker;
  readonly conversations: ConversationPool;
  readonly temp: TempFolder;
  /** The sessions that have not been destroyed, and the turns that have not ended. */
  readonly sessions: Map<string, LiveSession>;
  readonly turns: Map<string, LiveTurn>;
}

/** What a session has that no journal can keep. */
export interface SessionHooks {
  readonly onPermission?: PermissionHandler;
  readonly aroundVerify?: AroundVerify;
  /** After a restart the caller's own schema is gone, and its JSON Schema stands in. */
  readonly schemaCheck?: Check;
  readonly tools?: Toolbox;
  readonly env?: Environment;
}

/** A session that has not been destroyed: its state, its queue of turns and its conversation. */
export class LiveSession implements PermissionScope, ConversationOwner, TurnOwner {
  readonly parent: LiveSession | undefined;
  /** Itself, its parent, and so on up. */
  readonly lineOfAncestors: readonly LiveSession[];
  readonly onPermission: PermissionHandler | undefined;
  readonly env: Environment | undefined;
  readonly sharedFiles = new Set<string>();
  readonly conversation: SessionConversation;

  readonly #services: SessionServices;
  readonly #children = new Set<LiveSession>();
  /** The turns that have not ended, in order. */
  readonly #turns = new Set<LiveTurn>();
  readonly #queue = new PQueue({ concurrency: 1, autoStart: false });
  readonly #aroundVerify: AroundVerify;
  readonly #tools: Toolbox | undefined;
  #info: SessionInfo;
  #caller: Caller;
  #schemaCheck: Check | undefined;
  /** False until it is entered in the journal, and again once the journal has erased it. */
  #isJournaled = false;
  #hasPast = false;
  #destroyed: Promise<void> | undefined;

  constructor(
    services: SessionServices,
    info: SessionInfo,
    caller: Caller,
    hooks: SessionHooks = {},
  ) {
    this.#services = services;
    this.#info = info;
    this.#caller = caller;
    this.#schemaCheck = hooks.schemaCheck;
    this.#tools = hooks.tools;
    this.env = hooks.env;
    this.onPermission = hooks.onPermission;
    this.#aroundVerify = hooks.aroundVerify ?? ((run) => run());
    this.parent = services.sessions.get(info.parentId ?? "");
    this.lineOfAncestors = [this, ...(this.parent?.lineOfAncestors ?? [])];
    this.conversation = new SessionConversation(this, services.conversations);
    if (this.parent) this.parent.#children.add(this);
    services.sessions.set(info.id, this);
  }

  /** A session that is already in the journal. */
  static recover(
    services: SessionServices,
    info: SessionInfo,
    caller: Caller,
    hooks?: SessionHooks,
  ): LiveSession {
    const session = new LiveSession(services, info, caller, hooks);
    session.#isJournaled = session.#hasPast = true;
    return session;
  }

  get id(): string {
    return this.#info.id;
  }

  get info(): SessionInfo {
    return this.#info;
  }

  get persists(): boolean {
    return !this.#info.isRun || (this.#isJournaled && this.#services.log.journal.isDurable);
  }

  /** Whose environment and config its agent gets. */
  get caller(): Caller {
    return this.#caller;
  }

  get registry(): AgentRegistry {
    return this.#caller.registry;
  }

  get toolDefinitions(): ToolDefinition[] | undefined {
    return this.#tools && Array.from(this.#tools.values(), ({ definition }) => definition);
  }

  get activeTurn(): LiveTurn | undefined {
    return this.#turns.values().find(({ info }) => info.state !== "queued");
  }

  get isEnding(): boolean {
    return this.#info.state === "destroying" || this.#info.state === "destroyed";
  }

  get hasSubagents(): boolean {
    return this.#children.values().some((child) => !child.isEnding);
  }

  /** Short, because a socket's path must be. */
  get #tempName(): string {
    return this.id.slice(0, 13);
  }

  /** Enters it in the journal, with the messages that it starts from. It throws if that fails. */
  enter(history: MessageBody[] = []): void {
    const { log } = this.#services;
    const { isUnlisted, settings } = this.#info;
    const created = isUnlisted
      ? undefined
      : this.#eventOf({ type: "session_created", agent: settings.agent });
    log.commit({ session: this.#info, event: created }, () => (this.#isJournaled = true));
    this.#hasPast = history.length > 0;
    if (this.#hasPast) this.#record({}, { type: "history", messages: history });
  }

  /** Lets its turns run under this caller, unless it already has one. */
  resumeQueue(caller: Caller): void {
    if (!this.#queue.isPaused) return;
    this.#caller = caller;
    this.#info = { ...this.#info, caller: caller.name };
    this.#queue.start();
  }

  /** Takes a new turn. It throws if the queue is full, or the journal cannot take it. */
  accept(
    input: TurnInput,
    sender: LiveSession | undefined,
    key: TurnKey | undefined,
    own?: Metadata,
  ): LiveTurn {
    const { maxQueuedTurns } = this.#caller.settings.limits;
    const queuePosition = this.#countQueued() + 1;
    if (queuePosition > maxQueuedTurns) {
      const message = `${maxQueuedTurns} turns are already waiting in this session. Wait for one, or cancel some.`;
      throw new StitchworkError("TURN_QUEUE_FULL", message, { retryable: true });
    }

    const metadata = own ? { ...this.#info.metadata, ...own } : this.#info.metadata;
    const info: TurnInfo = {
      id: randomUUID(),
      sessionId: this.id,
      requestedBy: sender?.id,
      parentTurnId: sender?.activeTurn?.id,
      state: "queued",
      revision: 1,
      queuePosition,
      ...(metadata && { metadata }),
      createdAt: Date.now(),
    };
    const session = { ...this.#info, queueDepth: queuePosition, updatedAt: info.createdAt };
    const { prompt, attachments } = input;
    const event = this.#eventOf(
      { type: "queued", queuePosition, prompt, attachments },
      { turnId: info.id, ...(metadata && { metadata }) },
    );
    let turn: LiveTurn | undefined;
    // Queued before a listener can send another.
    this.#services.log.commit({ session, turn: info, key, event }, () => {
      this.#info = session;
      turn = this.enqueue(info, input);
    });
    return turn as LiveTurn;
  }

  /** Queues a turn that is in the journal. */
  enqueue(info: TurnInfo, input: TurnInput): LiveTurn {
    const { turns } = this.#services;
    const turn = new LiveTurn(this, info, input, turns.get(info.parentTurnId ?? ""));
    this.#turns.add(turn);
    turns.set(turn.id, turn);
    // Bound, or a turn that has to wait would run in the async context of the one before it.
    void this.#queue.add(AsyncResource.bind(() => this.#run(turn)));
    return turn;
  }

  async steer({ prompt, attachments = [] }: TurnInput): Promise<boolean> {
    const turn = this.activeTurn;
    const open = this.conversation.current?.open;
    if (!turn || !open || (attachments.length > 0 && !open.adapter.capabilities.images)) {
      return false;
    }
    const steering = (async () => open.conversation?.steer?.({ text: prompt, attachments }))();
    if (!(await unlessAborted(turn.signal, steering).catch(() => false))) return false;
    turn.emit({ type: "steered", prompt, ...(attachments.length > 0 && { attachments }) });
    return true;
  }

  tempFolder(): string {
    const folder = join(this.#services.temp.path, this.#tempName);
    mkdirSync(folder, { recursive: true });
    return folder;
  }

  supervisionOf(adapter: Adapter): Supervision {
    return supervisionOf(this, adapter);
  }

  delegation(): Delegation | Promise<Delegation> | undefined {
    return this.#info.isRun ? undefined : this.#caller.options.delegation?.(this.#info);
  }

  noteRecord(agent: string, id: string): void {
    const { vendorRecords = [] } = this.#info;
    if (vendorRecords.some((known) => known.agent === agent && known.id === id)) return;
    this.#record({ session: this.#update({ vendorRecords: [...vendorRecords, { agent, id }] }) });
  }

  bind(conversation: SessionInfo["conversation"]): void {
    const session = this.#update({ conversation });
    const isNews = conversation && !session.isUnlisted;
    const event = isNews
      ? ({ type: "conversation", agent: conversation.agent, id: conversation.id } as const)
      : undefined;
    this.#record({ session }, event, { turnId: this.activeTurn?.id });
  }

  publish(event: EventBody, place: Partial<EventPlace>, turn?: TurnInfo): void {
    if (!turn) return this.#record({}, event, place);
    const before = this.#info.state;
    const session = this.#followTurn(turn);
    if (!this.#isJournaled) return;
    const change = { session, turn, event: this.#eventOf(event, place) };
    this.#services.log.record(change, ...this.#newsOfState(before));
  }

  onTurnEnded(turn: LiveTurn, event: EventOf<EventBody, "result">): void {
    const { state, failure, startedAt } = turn.info;
    this.#turns.delete(turn);
    this.#services.turns.delete(turn.id);
    if (startedAt !== undefined) {
      const { attempts } = event.result;
      const wasHeard = attempts.some(({ usage }) => usage.outputTokens > 0) || !failure;
      // After a crash, only the journal knows whether the turn was steered.
      const mayBeUnheard =
        failure &&
        (turn.wasSteered || failure.kind === "interrupted" || (this.#info.isRun && !wasHeard));
      const unheard = [
        ...(wasHeard ? [] : (this.#info.unheardTurnIds ?? [])),
        ...(mayBeUnheard ? [turn.id] : []),
      ];
      this.#hasPast = true;
      this.#update({
        lastFailure: state === "failed" ? failure : undefined,
        unheardTurnIds: unheard.length > 0 ? unheard : undefined,
        ...(wasHeard && { heardAt: startedAt }),
      });
    }
    const { metadata } = turn.info;
    this.publish(event, { turnId: turn.id, ...(metadata && { metadata }) }, turn.info);
    if (startedAt !== undefined) this.conversation.idle();
    if (this.#info.isRun) void this.destroy();
  }

  onDormant(): void {
    if (this.#info.state === "idle") this.#setState("dormant");
  }

  /** Cancels its turns and waits for them to stop. */
  async drain(reason: string): Promise<void> {
    const turns = [...this.#turns];
    // Last first, so that the end of one does not start the next.
    for (const turn of turns.toReversed()) turn.cancel(reason);
    await Promise.all(turns.map(({ result }) => result));
  }

  /** Ends it and its subagents. It never rejects. With `isErased`, the journal hears no more of it. */
  destroy({ isErased = false } = {}): Promise<void> {
    if (isErased) this.#isJournaled = false;
    if (this.#destroyed) return this.#destroyed;
    const done = Promise.withResolvers<void>();
    this.#destroyed = done.promise;
    done.resolve(this.#tearDown());
    return done.promise;
  }

  async #run(turn: LiveTurn): Promise<void> {
    const { slots } = this.#services;
    const { toolNames, envNames } = this.#info;
    if ((toolNames && !this.#tools) || (envNames && !this.env)) turn.fail(LOST_AT_RESTART);
    if (turn.hasEnded) return;
    await slots.acquire(this, turn.signal);
    try {
      const result = turn.hasEnded ? undefined : await this.#dispatch(turn);
      slots.release(this);
      if (result) turn.end(result);
    } catch (error) {
      slots.release(this);
      turn.fail(
        (turn.signal.reason as Failure | undefined) ?? {
          kind: "unavailable",
          message: messageOf(error),
        },
      );
    }
  }

  async #dispatch(turn: LiveTurn): Promise<RunResult> {
    const { schema, state } = this.#info;
    turn.markStarted();
    // Unless its start is on record, a restart would run it a second time.
    const event = this.#eventOf({ type: "started" }, { turnId: turn.id });
    const start = { session: this.#followTurn(turn.info), turn: turn.info, event };
    this.#services.log.commit([start, ...this.#newsOfState(state)]);

    for (const message of this.#caller.options.warnings?.() ?? []) {
      turn.emit({ type: "warning", message });
    }
    if (schema) this.#schemaCheck ??= (await compileSchema(schema)).check;
    const host = this.#hostOf(turn);
    const dispatch = new Dispatch(
      this.registry,
      host,
      this.#schemaCheck ? [this.#schemaCheck] : [],
    );
    return host.plugins.aroundTurn(async () => turn.completed(await dispatch.run()));
  }

  #hostOf(turn: LiveTurn): TurnHost {
    const { log, slots, broker } = this.#services;
    const { id, input, signal } = turn;

    return {
      id,
      input,
      signal,
      journal: log.journal,
      conversation: this.conversation,
      past: pastOf(log.journal, this.#info, this.#hasPast),
      session: () => this.#info,
      emit: (event) => turn.emit(event),
      permissionsFor: (agent, ownFolders, until) =>
        new AttemptPermissions(broker, { session: this, turn, agent, signal: until }, ownFolders),
      aroundVerify: this.#aroundVerify,
      plugins: pluginsOf(this.#caller.options.plugins ?? [], turn, this, log),
      tools: this.#tools,
      env: this.env,
      budget: {
        spend: (tokens) => {
          for (const each of this.lineOfAncestors) {
            const session = each.#update({ usedTokens: each.info.usedTokens + tokens });
            if (each.#isJournaled) log.recordSoon({ session });
          }
        },
        spent: () =>
          this.lineOfAncestors.find(
            ({ info }) => info.usedTokens >= (info.settings.budget ?? Infinity),
          )?.info.settings.budget,
      },
      shareWithAgent: (text) => {
        const file = join(log.journal.folderOf(this.id), `handover-${randomUUID()}.md`);
        writeFileSync(file, text, { mode: 0o600 });
        this.sharedFiles.add(file);
        return file;
      },
      sleepWithoutSlot: async (ms) => {
        slots.release(this);
        await sleep(ms, undefined, { signal });
        await slots.acquire(this, signal);
      },
    };
  }

  async #tearDown(): Promise<void> {
    const wasWorking = this.activeTurn !== undefined;
    this.#setState("destroying");
    const children = [...this.#children].map((child) => child.destroy());
    await Promise.all([...children, this.drain("The session was destroyed.")]);
    await this.conversation.close(wasWorking ? "retire" : "keep");
    this.#services.sessions.delete(this.id);
    if (this.parent) this.parent.#children.delete(this);
    this.#setState("destroyed");
    this.#services.log.journal.release(this.id);
    this.#services.temp.remove(this.#tempName);
  }

  /** Brings its own state into line with a turn's. */
  #followTurn({ state, startedAt }: TurnInfo): SessionInfo {
    const active = this.activeTurn?.info;
    const change = { activeTurnId: active?.id, queueDepth: this.#countQueued() };
    if (this.isEnding) return this.#update(change);
    if (active?.state === "running" || active?.state === "waiting_permission") {
      return this.#update({ ...change, state: active.state });
    }
    if (startedAt === undefined) return this.#update(change);
    return this.#update({ ...change, state: state === "failed" ? "failed" : "idle" });
  }

  #countQueued(): number {
    return this.#turns.size - (this.activeTurn ? 1 : 0);
  }

  #setState(state: SessionState): void {
    const before = this.#info.state;
    const session = this.#update({ state });
    if (this.#isJournaled) this.#services.log.record({ session }, ...this.#newsOfState(before));
  }

  /** A run's states are those of its one turn, so they make no events of their own. */
  #newsOfState(before: SessionState): JournalChange[] {
    const { state, isUnlisted } = this.#info;
    if (isUnlisted || state === before || !this.#isJournaled) return [];
    return [{ event: this.#eventOf({ type: "session_state", state }) }];
  }

  #update(change: Partial<SessionInfo>): SessionInfo {
    return (this.#info = { ...this.#info, ...change, updatedAt: Date.now() });
  }

  #record(change: JournalChange, body?: EventBody, place?: Partial<EventPlace>): void {
    if (this.#isJournaled) {
      this.#services.log.record({ ...change, event: body && this.#eventOf(body, place) });
    }
  }

  #eventOf(body: EventBody, place?: Partial<EventPlace>): GatewayEvent {
    const { metadata } = this.#services.turns.get(place?.turnId ?? "")?.info ?? this.#info;
    const at = Date.now();
    return { cursor: 0, at, sessionId: this.id, ...(metadata && { metadata }), ...place, ...body };
  }
}
