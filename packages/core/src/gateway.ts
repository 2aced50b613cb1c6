import * as z from "zod";

import type { Gateway } from "./api.ts";
import { Conversations } from "./dispatch/conversations.ts";
import { diagnose, listAgents, readQuota } from "./dispatch/inspect.ts";
import { survey } from "./dispatch/survey.ts";
import { messageOf, parseInput, StitchworkError } from "./errors.ts";
import { type JournalChange, memoryJournal } from "./journal/journal.ts";
import { Ledger } from "./ledger/index.ts";
import { type CallerOptions, type GatewayOptions, settingsFrom } from "./options.ts";
import { ProcessPool } from "./process/pool.ts";
import { warmOptionsSchema } from "./process/warm-shelf.ts";
import {
  planRun,
  probeAgent,
  sessionGone,
  type Standpoint,
  startRun,
} from "./sessions/admission.ts";
import type { Turn } from "./sessions/api.ts";
import { Caller } from "./sessions/caller.ts";
import { EventBuffer } from "./sessions/event-buffer.ts";
import { turnHandle } from "./sessions/handles.ts";
import type { RunRequest } from "./sessions/request.ts";
import { SessionView } from "./sessions/session-view.ts";
import { SessionTree } from "./sessions/tree.ts";

/** Creates a gateway over these adapters. It starts nothing until it is given work. */
export function createGateway(options: GatewayOptions): Gateway {
  const { journal = memoryJournal(), warm = {}, ...ownerOptions } = options ?? {};
  parseInput(z.object({ warm: warmOptionsSchema }), { warm });
  const pool = new ProcessPool(warm);
  const ownLedgers: Ledger[] = [];

  const admit = (given: CallerOptions): Caller => {
    const settings = settingsFrom(given);
    // Not instanceof: the ledger may come from another copy of this package.
    if (given.ledger && "reserve" in given.ledger) {
      const { windowMinutes } = given.ledger;
      if ((given.windowMinutes ?? windowMinutes) !== windowMinutes) {
        const message = `windowMinutes is ${given.windowMinutes}, but the ledger counts over ${windowMinutes}. Give it to the Ledger instead.`;
        throw new StitchworkError("INVALID_ARGUMENT", message);
      }
      return new Caller(given, { ...settings, windowMinutes }, given.ledger, pool);
    }
    const ledger = new Ledger({ store: given.ledger, windowMinutes: settings.windowMinutes });
    ownLedgers.push(ledger);
    return new Caller(given, settings, ledger, pool);
  };

  const owner = admit(ownerOptions as CallerOptions);
  const tree = new SessionTree(journal, new Conversations(pool.shelf, warm.spares ?? true), owner);
  tree.welcome(owner);

  const shutDown = async (): Promise<void> => {
    await tree.close();
    await pool.close();
    await Promise.all(ownLedgers.map((ledger) => ledger.close())).finally(() => journal.close());
  };
  let closed: Promise<void> | undefined;
  return gatewayFrom({ tree, caller: owner }, admit, () => (closed ??= shutDown()));
}

function gatewayFrom(
  from: Standpoint,
  admit: (options: CallerOptions) => Caller,
  close: () => Promise<void> = async () => {},
): Gateway {
  const { tree, caller } = from;
  const { fleet } = caller;
  const sessions = new SessionView(from);

  const start = async <Data>(
    request: RunRequest<Data>,
    ending: "keep" | "forget",
    buffer?: EventBuffer,
  ): Promise<Turn<Data>> => {
    const turn = await startRun(from, request, buffer);
    if (typeof turn === "string") return turnHandle(sessions, turn);
    const { id } = turn;
    void turn.result.then((result) =>
      ending === "keep" ? tree.keptRuns.keep(turn, result) : tree.turns.delete(id),
    );
    return turnHandle(sessions, id, turn);
  };

  return {
    run: async (request) => (await start(request, "forget")).result,
    start: (request) => start(request, "keep", new EventBuffer()),
    async *stream(request) {
      const turn = await start(request, "forget", new EventBuffer());
      try {
        yield* turn;
      } finally {
        await turn.cancel();
      }
    },
    explain: async (request = {}) =>
      (await survey(fleet, (await planRun(from, request)).plan)).route,
    sessions,

    agents: ({ all = false } = {}) => listAgents(fleet, all),
    diagnose: () => diagnose(fleet, caller.cwd),
    probe: (agent) => probeAgent(from, agent),
    quota: ({ refresh = true } = {}) => readQuota(fleet, refresh),
    clearHolds: (agent) => fleet.clearHolds(agent),
    skills: () => caller.skills.list(),
    ledger: fleet.ledger,
    settings: fleet.settings,
    cwd: from.self?.info.settings.cwd ?? caller.cwd,
    allowsFolder: (path) => caller.allowsFolder(path),

    on(type, listener) {
      // A listener's fault must not end a turn that is being paid for.
      const warn = (error: unknown): void =>
        process.emitWarning(`A listener for "${type}" threw: ${messageOf(error)}`);
      const onChange = ({ event }: JournalChange): void => {
        if (!event || (type !== "event" && type !== event.type)) return;
        try {
          const returned = sessions.canSee(event.sessionId) && listener(event as never);
          if (returned instanceof Promise) returned.catch(warn);
        } catch (error) {
          warn(error);
        }
      };
      tree.changes.on("change", onChange);
      return () => void tree.changes.off("change", onChange);
    },
    within(sessionId) {
      const self = tree.sessions.get(sessions.sessionInfo(sessionId).id);
      if (!self) throw sessionGone(sessionId);
      self.attend(caller);
      return gatewayFrom({ tree, caller: self.caller, self }, admit);
    },
    connect(options) {
      tree.requireOpen();
      const guest = admit({ ...options, ledger: options.ledger ?? fleet.ledger });
      tree.welcome(guest);
      return gatewayFrom({ ...from, caller: guest }, admit);
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}
