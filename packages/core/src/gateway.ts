import * as z from "zod";

import { chooseAgent } from "./agents/candidates.ts";
import { ConversationPool } from "./agents/conversation-pool.ts";
import { diagnose, listAgents, readQuota, readUsageReport } from "./agents/inspect.ts";
import { listAccounts } from "./agents/list-accounts.ts";
import { AgentRegistry } from "./agents/registry.ts";
import type { Gateway } from "./api.ts";
import { StitchworkError } from "./base/errors.ts";
import { resolveLinks } from "./base/paths.ts";
import type { JournalChange } from "./journal/journal.ts";
import { memoryJournal } from "./journal/memory-journal.ts";
import { Ledger } from "./ledger/ledger.ts";
import type { RunRequest } from "./model/request.ts";
import { parseInput } from "./model/schemas/parse.ts";
import { warmOptionsSchema } from "./process/idle-cache.ts";
import { ProcessPool } from "./process/pool.ts";
import { planRun, probeAgent, startRun } from "./sessions/admission.ts";
import type { Turn } from "./sessions/api.ts";
import { CallContext, sessionGone } from "./sessions/call-context.ts";
import { Caller, type CallerSetup } from "./sessions/caller.ts";
import { findLimits, listConversations } from "./sessions/conversations.ts";
import { tell } from "./sessions/event-log.ts";
import { turnHandle } from "./sessions/handles.ts";
import { HistoryView } from "./sessions/history-view.ts";
import { type CallerOptions, type GatewayOptions, settingsFrom } from "./sessions/options.ts";
import { SessionView } from "./sessions/session-view.ts";
import { SessionTree } from "./sessions/tree.ts";
import { turnInputFrom } from "./sessions/turn-input.ts";
import { handoverOf } from "./takeover/handover-text.ts";
import { chooseUi, openUi } from "./takeover/open-ui.ts";

/**
 * Creates a gateway over these adapters. It starts nothing until it is given work.
 *
 * @example
 * const gateway = createGateway({ adapters: [codex(), claude()] });
 * const { output } = await gateway.run({ prompt: "Explain this project" });
 * await gateway.close();
 */
export function createGateway(options: GatewayOptions): Gateway {
  const { journal = memoryJournal(), warm = {}, ...ownerOptions } = options ?? {};
  parseInput(z.object({ warm: warmOptionsSchema }), { warm });
  const pool = new ProcessPool(warm);
  const ownLedgers: Ledger[] = [];

  const setUp = (given: CallerOptions): CallerSetup => {
    const settings = settingsFrom(given);
    // Not instanceof: the ledger may come from another copy of this package.
    if (given.ledger && "reserve" in given.ledger) {
      const { windowMinutes } = given.ledger;
      if ((given.windowMinutes ?? windowMinutes) !== windowMinutes) {
        const message = `windowMinutes is ${given.windowMinutes}, but the ledger counts over ${windowMinutes}. Give it to the Ledger instead.`;
        throw new StitchworkError("INVALID_ARGUMENT", message);
      }
      const registry = new AgentRegistry(given, { ...settings, windowMinutes }, given.ledger, pool);
      return { options: given, registry };
    }
    const ledger = new Ledger({ store: given.ledger, windowMinutes: settings.windowMinutes });
    ownLedgers.push(ledger);
    return { options: given, registry: new AgentRegistry(given, settings, ledger, pool) };
  };

  const owner = new Caller(setUp(ownerOptions as CallerOptions));
  const tree = new SessionTree(
    journal,
    new ConversationPool(pool.idle, warm.spares ?? true),
    owner,
  );
  tree.adoptSessions(owner);

  const shutDown = async (): Promise<void> => {
    await tree.close();
    await pool.close();
    await Promise.all(ownLedgers.map((ledger) => ledger.close())).finally(() => journal.close());
  };
  let closed: Promise<void> | undefined;
  return gatewayFrom(new CallContext(tree, owner), setUp, () => (closed ??= shutDown()));
}

function gatewayFrom(
  from: CallContext,
  setUp: (options: CallerOptions) => CallerSetup,
  close: () => Promise<void> = async () => {},
): Gateway {
  const { tree, caller } = from;
  const sessions = new SessionView(from);

  const start = async <Data>(request: RunRequest<Data>): Promise<Turn<Data>> => {
    const turn = await startRun(from, request);
    return typeof turn === "string" ? turnHandle(from, turn) : turnHandle(from, turn.id, turn);
  };

  const connect = (options: CallerOptions): Gateway => {
    tree.requireOpen();
    const ledger = options.ledger ?? caller.registry.ledger;
    const guest = new Caller(setUp({ ...options, ledger }));
    tree.adoptSessions(guest);
    return gatewayFrom(new CallContext(tree, guest, from.self), setUp);
  };

  return {
    run: async (request) => (await start(request)).result,
    start,
    async *stream(request) {
      const turn = await start(request);
      try {
        yield* turn;
      } finally {
        await turn.cancel();
      }
    },
    async explain(request = {}) {
      const { plan } = await planRun(from, request);
      return (
        await chooseAgent(caller.registry, plan, { current: plan.ended?.conversation?.agent })
      ).route;
    },
    async validate(request = {}) {
      const { plan, ...task } = await planRun(from, request);
      const { settings, ceiling } = plan;
      if (task.prompt !== undefined) turnInputFrom(from, task, settings.cwd);
      return { settings, ceiling, byAgent: from.isAgent };
    },
    async exec(request) {
      const { execCommand } = await import("./sessions/commands.ts");
      return execCommand(from, request);
    },
    sessions,
    history: new HistoryView(from),
    conversations: (query = {}) => listConversations(from, query),
    handover: (request) => handoverOf(from, request),
    ui: {
      choose: (choice = {}) => chooseUi(from, choice),
      open: (request = {}) => openUi(from, request),
    },
    agents: ({ all = false } = {}) => listAgents(caller.registry, all),
    accounts: ({ billing, cwd = "." } = {}) =>
      listAccounts(caller.registry, { billing, cwd: resolveLinks(caller.cwd, cwd) }),
    diagnose: () => diagnose(caller.registry, caller.cwd),
    sandboxProblem: () => caller.sandboxProblem(),
    probe: (agent) => probeAgent(from, agent),
    async quota({ refresh = true } = {}) {
      if (refresh) await findLimits(caller.registry, resolveLinks(caller.cwd, "."));
      return readQuota(caller.registry, refresh);
    },
    usage: (options = {}) => readUsageReport(caller.registry, options),
    clearHolds: (agent) => caller.registry.clearHolds(agent),
    skills: () => caller.skills.list(),
    get ledger() {
      return caller.registry.ledger;
    },
    get settings() {
      return caller.settings;
    },
    cwd: from.self?.info.settings.cwd ?? caller.cwd,
    environment: () => caller.registry.env,
    allowsFolder: (path) => caller.allowsFolder(path),

    on(type, listener) {
      const onChange = ({ event }: JournalChange): void => {
        if (!event || (type !== "event" && type !== event.type)) return;
        tell(type, () => from.canSee(event.sessionId) && listener(event as never));
      };
      return tree.log.listen(onChange);
    },
    within(sessionId) {
      const self = tree.sessions.get(from.sessionInfo(sessionId).id);
      if (!self) throw sessionGone(sessionId);
      self.resumeQueue(caller);
      return gatewayFrom(new CallContext(tree, self.caller, self), setUp);
    },
    connect,
    with: (options) =>
      connect({
        ...caller.options,
        env: caller.registry.env,
        ledger: caller.registry.ledger,
        ...options,
      }),
    reconfigure(options) {
      const { options: first, registry } = caller;
      const { cwd, roots, callerIsAgent } = first;
      const identity = { caller: caller.name, cwd, roots, callerIsAgent, env: registry.env };
      caller.reconfigure(
        setUp({ ...options, ...identity, ledger: options.ledger ?? registry.ledger }),
      );
    },
    isClosed: () => tree.isClosed,
    close,
    [Symbol.asyncDispose]: close,
  };
}
