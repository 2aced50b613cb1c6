// The objects that callers hold. They keep an id, and work whether or not its subject is still live.
import * as z from "zod";

import { StitchworkError } from "../base/errors.ts";
import type { EventBody } from "../model/events.ts";
import { isWider } from "../model/permissions.ts";
import type { SendRequest } from "../model/request.ts";
import type { RunResult } from "../model/result.ts";
import { parseInput } from "../model/schemas/parse.ts";
import { Transcript } from "../model/transcript.ts";
import { cancelOnAbort, extrasSchema, findByKey, keyFor } from "./admission.ts";
import type { Session, Turn } from "./api.ts";
import { CallContext, sessionGone } from "./call-context.ts";
import type { LiveSession } from "./live-session.ts";
import { sessionBusy } from "./tree.ts";
import { metadataFrom, turnInputFrom } from "./turn-input.ts";

const turnsQuerySchema = z.object({ limit: z.int().min(0) });

export function sessionHandle<Data>(from: CallContext, id: string): Session<Data> {
  const { tree, caller, self } = from;

  const requireLive = (): LiveSession => {
    tree.requireOpen();
    const session = tree.sessions.get(id);
    if (!session || session.isEnding || session.info.isRun) throw sessionGone(id);
    refuseSelf();
    const { ceiling } = caller;
    if (!isWider(session.info.settings.permissions, ceiling)) return session;
    const message = `That session may do more than your own permissions, ${ceiling}. Create another.`;
    throw new StitchworkError("UNAUTHORIZED", message);
  };
  const refuseSelf = (): void => {
    if (id !== self?.id) return;
    throw new StitchworkError(
      "UNAUTHORIZED",
      "A session can direct only its subagents, not itself.",
    );
  };

  const handle: Session<Data> = {
    id,
    get info() {
      return from.sessionInfo(id);
    },

    send(request) {
      const { signal, metadata, ...fields } = asRequest(request);
      const input = turnInputFrom(from, fields, handle.info.settings.cwd);
      parseInput(extrasSchema, { signal });
      tree.requireOpen();
      const key = keyFor(from, input, id);
      const earlier = key && findByKey(from, key);
      if (earlier) {
        cancelOnAbort(tree.turns.get(earlier), signal);
        return turnHandle(from, earlier);
      }

      const session = requireLive();
      session.resumeQueue(caller);
      const turn = session.accept(input, self, key, metadataFrom(metadata));
      cancelOnAbort(turn, signal);
      return turnHandle(from, turn.id, turn);
    },

    async steer(input) {
      return requireLive().steer(turnInputFrom(from, asRequest(input), handle.info.settings.cwd));
    },

    async deliver(input, { queue = false } = {}) {
      const { activeTurnId, queueDepth } = handle.info;
      // Steering would overtake the waiting messages, and cannot be repeated safely under a key.
      const maySteer = !queue && queueDepth === 0 && !asRequest(input).idempotencyKey;
      if (activeTurnId && maySteer && (await handle.steer(input))) {
        return { delivery: "steered", turn: turnHandle(from, activeTurnId) };
      }
      const isBusy = handle.info.activeTurnId !== undefined || handle.info.queueDepth > 0;
      return { delivery: isBusy ? "queued" : "started", turn: handle.send(input) };
    },

    async interrupt(reason) {
      refuseSelf();
      const turn = tree.sessions.get(id)?.activeTurn;
      turn?.cancel(reason);
      await turn?.result;
    },

    turns: (limit = 100) => tree.journal.turns(id, parseInput(turnsQuerySchema, { limit }).limit),

    transcript: () => new Transcript(tree.journal.replay(from.sessionInfo(id).id)).messages,

    grants() {
      const session = tree.sessions.get(id);
      return session ? tree.broker.grantsOf(session) : [];
    },
    revoke: (grantId) => tree.broker.revoke(requireLive(), grantId),
    async destroy({ cascade = false, discard = false } = {}) {
      refuseSelf();
      if (tree.journal.isHeldElsewhere(id)) throw sessionBusy(id);
      const session = tree.sessions.get(id);
      if (!cascade && session?.hasSubagents) {
        const message = "This session still has subagents. Destroy them first, or pass cascade.";
        throw new StitchworkError("SESSION_HAS_SUBAGENTS", message);
      }
      await session?.destroy();
      if (!discard) return;
      for (const info of tree.journal.sessions(id)) {
        // A name is often the first line of what was said.
        const settings = { ...info.settings, name: undefined };
        if (info.settings.name) tree.log.commit({ session: { ...info, settings } });
        tree.journal.erase(info.id);
      }
    },
  };
  return handle;
}

export function turnHandle<Data>(
  from: CallContext,
  id: string,
  live = from.tree.turns.get(id),
): Turn<Data> {
  const { journal, log } = from.tree;
  const recheck = live ? undefined : () => from.tree.recover();
  const stored = <Type extends EventBody["type"]>(
    which: "first" | "last",
  ): Extract<EventBody, { type: Type }> => {
    from.turnInfo(id);
    return journal.turnEvent(id, which) as unknown as Extract<EventBody, { type: Type }>;
  };

  const handle: Turn<Data> = {
    id,
    get info() {
      return live?.info ?? from.turnInfo(id);
    },
    get input() {
      const { prompt, attachments } = live?.input ?? stored<"queued">("first");
      return { prompt, attachments };
    },
    get result() {
      from.resumeQueueOf(id);
      const result =
        live?.result ?? handle.changed(Infinity).then(() => stored<"result">("last").result);
      return result as Promise<RunResult<Data>>;
    },

    async cancel(reason) {
      if (!live && handle.info.completedAt === undefined) throw sessionBusy(handle.info.sessionId);
      live?.cancel(reason);
      await live?.result;
    },

    changed(afterRevision, options = {}) {
      from.resumeQueueOf(id);
      return from.tree.log.poll(
        () => handle.info,
        ({ revision, completedAt }) => revision > afterRevision || completedAt !== undefined,
        ({ turn }) => turn?.id === id,
        { ...options, recheck },
      );
    },

    async *[Symbol.asyncIterator]() {
      from.resumeQueueOf(id);
      for (let after = 0; !log.isClosed;) {
        const { events, cursor } = await log.poll(
          () => journal.events({ turnId: id, after }),
          (page) =>
            page.events.length > 0 ||
            (!from.tree.turns.has(id) &&
              !journal.unfinishedTurns().some(({ info }) => info.id === id)),
          ({ event }) => event?.turnId === id,
          { recheck },
        );
        yield* events;
        if (events.at(-1)?.type === "result") return;
        if (events.length === 0) break;
        after = cursor;
      }
      // The gateway has closed, or the journal has let go of the turn.
      const result = await handle.result;
      const { sessionId, completedAt = Date.now() } = handle.info;
      yield { type: "result", cursor: 0, at: completedAt, sessionId, turnId: id, result };
    },
  };
  return handle;
}

function asRequest(request: string | SendRequest): SendRequest {
  return typeof request === "string" ? { prompt: request } : request;
}
