import * as z from "zod";

import type { JournalChange } from "../journal/journal.ts";
import type { EventPage, EventQuery, GatewayEvent } from "../model/events.ts";
import { isWider, type PermissionDecision, type PermissionRequest } from "../model/permissions.ts";
import type { SessionOptions } from "../model/request.ts";
import { parseInput } from "../model/schemas/parse.ts";
import type { SessionInfo, TurnInfo } from "../model/session.ts";
import { grantLimit } from "../permissions/authority.ts";
import type { PendingRequest } from "../permissions/broker.ts";
import { createSession } from "./admission.ts";
import type { Session, Sessions, Turn, WaitOptions, WaitResult } from "./api.ts";
import type { CallContext } from "./call-context.ts";
import { sessionHandle, turnHandle } from "./handles.ts";

const pageBoundsSchema = z.object({
  after: z.number().optional(),
  last: z.int().min(0).optional(),
  limit: z.number().min(1).or(z.literal(Infinity)).optional(),
});

/** The tree as one caller sees it. */
export class SessionView implements Sessions {
  readonly #from: CallContext;

  constructor(from: CallContext) {
    this.#from = from;
  }

  async create<Data>(options: SessionOptions<Data> = {}): Promise<Session<Data>> {
    return sessionHandle(this.#from, (await createSession(this.#from, options)).id);
  }

  get(id: string): Session {
    return sessionHandle(this.#from, this.#from.sessionInfo(id).id);
  }

  list({ destroyed = true } = {}): SessionInfo[] {
    const { tree, self } = this.#from;
    const all = destroyed ? tree.journal.sessions(self?.id) : tree.journal.liveSessions();
    return all.filter(({ id, isUnlisted }) => !isUnlisted && this.#from.canSee(id));
  }

  turn(id: string): Turn {
    return turnHandle(this.#from, this.#from.turnInfo(id).id);
  }

  async wait(
    turnIds: readonly string[],
    { mode = "any", ...options }: WaitOptions & { readonly mode?: "any" | "all" } = {},
  ): Promise<WaitResult> {
    const ids = new Set(turnIds);
    const look = (): WaitResult => {
      const turns = [...ids].map((id) => this.#from.turnInfo(id));
      const pending = turns.filter(({ completedAt }) => completedAt === undefined);
      const ready = turns
        .map((turn) => ({ turn, permission: this.#requestBlocking(turn) }))
        .filter(({ turn, permission }) => permission ?? turn.completedAt !== undefined);
      const isEnough =
        mode === "any" ? ready.length > 0 : ready.some(({ permission }) => permission);
      const timedOut = pending.length > 0 && !isEnough;
      return { ready, pending: pending.map(({ id }) => id), timedOut };
    };
    const { tree } = this.#from;
    const { pending } = look();
    for (const id of pending) this.#from.resumeQueueOf(id);
    const recheck = pending.every((id) => tree.turns.has(id)) ? undefined : () => tree.recover();
    const matters = ({ turn, event }: JournalChange): boolean =>
      event?.type === "permission_requested" || ids.has(turn?.id ?? "");
    return tree.log.poll(look, ({ timedOut }) => !timedOut, matters, { ...options, recheck });
  }

  async events({
    timeoutMs = 0,
    signal,
    ...query
  }: EventQuery & WaitOptions = {}): Promise<EventPage> {
    const { tree, self } = this.#from;
    parseInput(pageBoundsSchema, query);
    if (query.sessionId !== undefined) this.#from.sessionInfo(query.sessionId);
    const sessionId =
      query.turnId === undefined ? query.sessionId : this.#from.turnInfo(query.turnId).sessionId;
    const recheck =
      sessionId === undefined || tree.sessions.has(sessionId) ? undefined : () => tree.recover();
    return this.#from.tree.log.poll(
      () => tree.journal.events({ ...query, root: self?.id }),
      ({ events }) => events.length > 0,
      ({ event }) => event !== undefined && isAskedFor(event, query),
      { timeoutMs, signal, recheck },
    );
  }

  async *watch(
    query: EventQuery & { readonly signal?: AbortSignal } = {},
  ): AsyncIterable<GatewayEvent> {
    let { after, last } = query;
    while (!query.signal?.aborted && !this.#from.tree.log.isClosed) {
      const page = await this.events({ ...query, after, last, timeoutMs: Infinity });
      yield* page.events;
      after = page.cursor;
      last = undefined;
    }
  }

  permissions(): PermissionRequest[] {
    const requests = this.#from.tree.broker.pending.map(({ request }) => request);
    return requests.filter(({ sessionId }) => this.#from.canSee(sessionId));
  }

  respond(permissionId: string, decision: PermissionDecision): PermissionRequest {
    const { tree, self, caller } = this.#from;
    const responder = { self, ceiling: caller.ceiling };
    return tree.broker.respond(permissionId, decision, responder, (id) => this.#from.canSee(id));
  }

  /** The request, of this turn or of a subagent below it, that this caller is to answer. */
  #requestBlocking({ id, sessionId, completedAt }: TurnInfo): PermissionRequest | undefined {
    if (completedAt !== undefined) return undefined;
    const { tree, self } = this.#from;
    const isMine = ({ session, turn, approver, needed }: PendingRequest): boolean => {
      if (turn.id === id) {
        return session !== self && !isWider(needed, grantLimit(session, self));
      }
      const isBelow = session.lineOfAncestors.some((above) => above.id === sessionId);
      return isBelow && "through" in approver && approver.through.parent === self;
    };
    return tree.broker.pending.find(isMine)?.request;
  }
}

function isAskedFor(event: GatewayEvent, { sessionId, turnId }: EventQuery): boolean {
  if (turnId !== undefined) return event.turnId === turnId;
  return sessionId === undefined || event.sessionId === sessionId;
}
