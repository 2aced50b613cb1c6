// One gateway, and each client's own view of it.
import { setTimeout as sleep } from "node:timers/promises";

import { type Config, gatewayOptions } from "@stitchwork/config";
import {
  type CallerOptions,
  createGateway,
  type Gateway,
  type Journal,
  Ledger,
  type LedgerStore,
  type RunRequest,
  StitchworkError,
} from "@stitchwork/core";
import type { DelegationEndpoint, McpOptions } from "@stitchwork/mcp";

import { ClientConfig } from "./client-config.ts";
import { isNested, parentVariable } from "./lineage.ts";
import type { Hello, Link, Welcome } from "./link.ts";
import { openRunDoor } from "./run-door.ts";
import type { TaskCall } from "./task-calls.ts";
import { TaskQueues } from "./task-queues.ts";
import { openTasksDoor } from "./tasks-door.ts";

/** What one client may see. */
interface View {
  readonly gateway: Gateway;
  readonly mcp: McpOptions;
  /** Absent for a subagent, which has its parent's config and no tasks. */
  readonly config?: ClientConfig;
}

/** Serves every client of a workspace from one tree of sessions. */
export class Hub {
  readonly #journal: Journal;
  readonly #folder: string;
  readonly #rootId: string;
  /** Made for the first MCP client, so that a hub for tasks starts without that library. */
  #endpoint: DelegationEndpoint | undefined;
  /** Clients that name the same store share one ledger. */
  readonly #ledgers = new Map<string, Ledger>();
  /** By whether they keep a history. */
  readonly #trees = new Map<boolean, Gateway>();
  readonly #queues = new TaskQueues();
  #doorsHeld: Promise<void> | undefined;

  constructor(journal: Journal, folder: string, rootId: string) {
    this.#journal = journal;
    this.#folder = folder;
    this.#rootId = rootId;
  }

  /**
   * Lets clients in for a while, but takes no call. A session that has lost its client goes to the
   * first who uses it, with that one's environment, so its own client must get there first.
   */
  holdDoors(ms: number): void {
    this.#doorsHeld = sleep(ms);
  }

  /** Opens the door that a client asks for, until its link closes. */
  async admit(hello: Hello, link: Link): Promise<void> {
    const mcpDoor = hello.door === "mcp" ? await import("./mcp-door.ts") : undefined;
    if (mcpDoor) this.#endpoint ??= new mcpDoor.DelegationEndpoint();
    const { gateway, mcp, config } = hello.token
      ? this.#subagentView(hello.token, link)
      : this.#clientView(hello);
    const notices = config?.current.notices ?? [];
    const welcome = (url?: string): void => link.send({ notices, url } satisfies Welcome);
    // A task's runs belong to no client, so it need not wait.
    if (hello.door !== "tasks") await this.#doorsHeld;
    if (link.isClosed) return;
    const hasTasks = config && !isNested(hello.env) && !hello.demo;
    const tasks = hasTasks ? this.#queues.lend(gateway, config, hello, link.closed) : undefined;

    config?.followUntil(link.closed.then(() => tasks?.idle()));

    if (hello.door === "http") {
      const { openHttpDoor } = await import("./http-door.ts");
      const door = await openHttpDoor(gateway, hello.options as never, { tasks, config });
      welcome(door.url);
      await link.closed;
      return door.close();
    }
    welcome();
    if (hello.door === "tasks") {
      if (!tasks) {
        throw new StitchworkError(
          "UNAUTHORIZED",
          "An agent that Stitchwork runs cannot use tasks.",
        );
      }
      return openTasksDoor(tasks, link, hello.options as TaskCall);
    }
    if (hello.door === "run") return openRunDoor(gateway, link, hello.options as RunRequest);
    mcpDoor?.openMcpDoor(gateway, link, { ...hello.options, ...mcp, tasks }, config);
  }

  /** Whether any client, present or gone, has tasks under way. */
  get hasWork(): boolean {
    return this.#queues.hasWork;
  }

  /** Cancels every turn, and lets go of the journal. */
  async close(): Promise<void> {
    await this.#queues.close();
    await Promise.all(this.#trees.values().map((tree) => tree.close()));
    this.#journal.close();
    await this.#endpoint?.close();
    await Promise.all(this.#ledgers.values().map((ledger) => ledger.close()));
  }

  #clientView({ door, options, caller, env, cwd, roots, configFile, demo }: Hello): View {
    const config = new ClientConfig({ cwd, env, configFile, demo });
    const mcp = { root: { id: this.#rootId, cwd } };
    const delegation: CallerOptions["delegation"] = async ({ id, depth }) => {
      const grant = await (this.#endpoint as DelegationEndpoint).grant(gateway, {
        ...options,
        ...mcp,
        sessionId: id,
      });
      return { ...grant, env: parentVariable({ folder: this.#folder, token: grant.token }, depth) };
    };
    const asAgent = door === "mcp" ? { roots, callerIsAgent: true, delegation } : {};
    const warnings = (): string[] => config.problems;
    const optionsOf = (read: Config): CallerOptions => {
      const own = gatewayOptions(read, { caller, warnings, ...asAgent });
      return { ...own, ledger: this.#ledgerOf(read, own.ledger as LedgerStore) };
    };

    const own = optionsOf(config.current);
    const gateway: Gateway = this.#treeFor(config.keepsHistory, own).connect(own);
    config.onChange((read) => gateway.reconfigure(optionsOf(read)));
    const manners = { elicit: !isNested(env), outliveClient: true };
    return { gateway, mcp: { ...mcp, ...manners }, config };
  }

  #ledgerOf({ values }: Config, store: LedgerStore): Ledger {
    const { ledgerUrl, ledgerPath, windowMinutes } = values;
    const key = JSON.stringify([ledgerUrl ?? ledgerPath, windowMinutes]);
    const ledger = this.#ledgers.get(key) ?? new Ledger({ store, windowMinutes });
    this.#ledgers.set(key, ledger);
    // Read now, so that the first turn does not wait for it. That turn reports any fault.
    setImmediate(() => void ledger.snapshots([]).catch(() => {}));
    return ledger;
  }

  #treeFor(history: boolean, { limits }: CallerOptions): Gateway {
    // The tree's own caller has no agents and no environment, so nothing can run under it.
    const owner = { adapters: [], env: {}, caller: "hub", limits };
    const tree =
      this.#trees.get(history) ??
      createGateway({ ...owner, journal: history ? this.#journal : undefined });
    this.#trees.set(history, tree);
    return tree;
  }

  #subagentView(token: string, link: Link): View {
    const grant = this.#endpoint?.find(token);
    if (!grant) {
      const message = "The subagent that started this process has ended, and its rights with it.";
      throw new StitchworkError("UNAUTHORIZED", message);
    }
    const cutOff = (): void => link.close();
    grant.revoked.addEventListener("abort", cutOff);
    void link.closed.then(() => grant.revoked.removeEventListener("abort", cutOff));
    const { root, sessionId } = grant.options;
    return { gateway: grant.gateway.within(sessionId), mcp: { root, sessionId } };
  }
}
