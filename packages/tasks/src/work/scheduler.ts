// Decides which of a queue's tasks run now, and says why the others do not.
import type { AgentAccount, Gateway, Route } from "@stitchwork/core";
import { messageOf } from "@stitchwork/core/base";

import { folderOf, requireCheckout } from "../read/checkout.ts";
import type { TaskRecord, TaskRow } from "../read/record.ts";
import { POLL_MS } from "../read/task-reader.ts";
import { hasEnded, hasSucceeded } from "../read/task.ts";
import type { QueueContext } from "./context.ts";
import { perform } from "./perform.ts";
import { routingOf } from "./requests.ts";

const TASKS_FOR_EACH_AGENT = 2;
/** How long an answer about quota is good for. */
const ROUTE_MS = 5000;
/** No version of the store, so that another pass is due. */
const STALE = "";

/** Why a task does not start. */
interface Obstacle {
  readonly state: "queued" | "waiting";
  readonly reason?: string;
  /** Time will not help, so the task is left for the next queue. */
  readonly needsUser?: boolean;
}

export class Scheduler {
  readonly #context: QueueContext;
  readonly #onGatewayClosed: () => void;
  readonly #runs = new Map<string, { stop: AbortController; done: Promise<void> }>();
  readonly #routes = new Map<string, Promise<Route>>();
  readonly #views = new Map<boolean, Gateway>();
  #routesAt = 0;
  /** The store's version at the last pass. */
  #seen = STALE;
  #loop: Promise<void> | undefined;
  #alarm = Promise.withResolvers<void>();
  #isClosed = false;

  constructor(context: QueueContext, { onGatewayClosed }: { onGatewayClosed: () => void }) {
    this.#context = context;
    this.#onGatewayClosed = onGatewayClosed;
  }

  /** Looks at the tasks now, and goes on until none is left. */
  wake(): void {
    this.#seen = STALE;
    this.#alarm.resolve();
    if (!this.#isClosed) this.#loop ??= this.#watch();
  }

  async idle(): Promise<void> {
    while (this.#loop) await this.#loop;
  }

  /** Stops the runs. Their tasks keep their worktrees. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#alarm.resolve();
    await this.idle();
  }

  /** Where a task would go now. */
  route(record: TaskRecord): Promise<Route> {
    const { job } = record;
    const request = { ...routingOf(job), cwd: folderOf(record) };
    const key = JSON.stringify([request, job.byAgent]);
    const view =
      this.#views.get(job.byAgent) ??
      this.#context.gateway.with({ callerIsAgent: job.byAgent, roots: undefined });
    const route = this.#routes.get(key) ?? view.explain(request);
    this.#views.set(job.byAgent, view);
    this.#routes.set(key, route);
    return route;
  }

  async #watch(): Promise<void> {
    const { store, gateway, owner } = this.#context;
    // Whoever woke it gets their answer first.
    await new Promise(setImmediate);
    let hasWork = true;
    while ((hasWork || this.#seen === STALE) && !this.#isClosed && !gateway.isClosed()) {
      this.#alarm = Promise.withResolvers();
      try {
        if (performance.now() - this.#routesAt > ROUTE_MS) this.#forgetRoutes();
        if (this.#seen !== store.version) {
          this.#seen = store.version;
          const unfinished = store.ownedBy(owner).filter(({ task }) => !hasEnded(task));
          hasWork = unfinished.length + this.#runs.size > 0;
          await this.#pass(unfinished);
        }
      } catch (error) {
        // A full disk may have room again at the next look.
        process.emitWarning(`The task queue could not go on: ${messageOf(error)}`);
      }
      const timer = setTimeout(this.#alarm.resolve, hasWork ? POLL_MS : 0);
      await this.#alarm.promise;
      clearTimeout(timer);
    }
    if (this.#runs.size > 0) {
      for (const { stop } of this.#runs.values()) stop.abort();
      await Promise.all(this.#runs.values().map(({ done }) => done));
    }
    this.#context.baseChecks.clear();
    this.#loop = undefined;
    if (gateway.isClosed() && !this.#isClosed) this.#onGatewayClosed();
  }

  #forgetRoutes(): void {
    this.#routes.clear();
    this.#routesAt = performance.now();
    this.#seen = STALE;
  }

  async #pass(records: readonly TaskRecord[]): Promise<void> {
    // A run may end during this pass, and its record here is then out of date.
    const runs = new Map(this.#runs);
    await this.#recordBilling(records);
    let active = this.#context.store.active();
    for (const record of records) {
      const { task, job } = record;
      const run = runs.get(task.id);
      if (this.#isClosed) return;
      if (run) {
        if (job.isCancelled) run.stop.abort();
        continue;
      }
      if (job.isCancelled || job.ending) {
        // It only has to be put away, which takes no agent.
        this.#start(task.id);
        continue;
      }
      const verdict = this.#waitForParent(record) ?? (await this.#waitForQuota(record));
      if ("state" in verdict) {
        this.#hold(record, verdict);
      } else if (this.#hasRoom(record, verdict, active) && this.#takeSlot(record, verdict)) {
        this.#start(task.id);
        active = this.#context.store.active();
      } else {
        this.#hold(record, { state: "queued" });
      }
    }
  }

  /** Asking the CLIs who pays takes a while, so `add` leaves it to this. */
  async #recordBilling(records: readonly TaskRecord[]): Promise<void> {
    const { gateway, store } = this.#context;
    const unknown = records.filter(
      ({ job }) => job.accounts.every(({ billing }) => !billing) && job.accounts.length > 0,
    );
    for (const [cwd, group] of Map.groupBy(unknown, folderOf)) {
      const present = await gateway.accounts({ cwd, billing: true });
      const billingOf = (id: string): AgentAccount["billing"] =>
        present.find(({ agent }) => agent === id)?.billing ?? "unknown";
      store.transaction(() => {
        for (const { task } of group) {
          store.update(task.id, ({ job }) =>
            job.accounts.forEach((each) => (each.billing = billingOf(each.agent))),
          );
        }
      });
    }
  }

  #waitForParent({ task, job }: TaskRecord): Obstacle | undefined {
    const { store } = this.#context;
    if (!task.after || job.ancestors) return undefined;
    const parent = store.row(task.after);
    if (parent && hasSucceeded(parent.task)) return undefined;
    if (parent && !hasEnded(parent.task)) {
      const needsUser = !store.liveness()(parent);
      return {
        state: needsUser ? "waiting" : "queued",
        reason: `It comes after ${task.after}.`,
        needsUser,
      };
    }
    const reason = `It comes after ${task.after}, which ${parent ? `is ${parent.task.state}. Retry that one` : "is gone"}.`;
    store.update(task.id, (record) => (record.job.ending = { state: "failed", reason }));
    return { state: "queued" };
  }

  /** The route that it can take, or else what is in the way. */
  async #waitForQuota(record: TaskRecord): Promise<Route | Obstacle> {
    const { pause } = record.job;
    try {
      requireCheckout(record);
      const route = await this.route(record);
      if (route.agent === null) {
        // From now on the router knows when the plan is back, even if that is early.
        if (pause) this.#context.store.update(record.task.id, ({ job }) => (job.pause = undefined));
        return {
          state: "waiting",
          reason: route.refusal?.message,
          needsUser: !route.refusal?.resetsAt,
        };
      }
      const isThrottled = pause?.agents.includes(route.agent) && Date.now() < pause.until;
      return isThrottled ? { state: "waiting", reason: record.task.reason } : route;
    } catch (error) {
      return { state: "waiting", reason: messageOf(error), needsUser: true };
    }
  }

  #hasRoom({ root }: TaskRow, { verdicts }: Route, active: readonly TaskRow[]): boolean {
    const { concurrency } = this.#context.options;
    if (concurrency) return active.filter((each) => each.root === root).length < concurrency;
    const agents = verdicts.filter(({ eligible }) => eligible).map(({ agent }) => agent);
    return (
      active.filter(({ slot = "" }) => agents.includes(slot)).length <
      TASKS_FOR_EACH_AGENT * agents.length
    );
  }

  /** Another process may have taken the last one since this pass began. */
  #takeSlot(record: TaskRecord, route: Route): boolean {
    const { store } = this.#context;
    return store.transaction(() => {
      if (!this.#hasRoom(record, route, store.active())) return false;
      store.update(record.task.id, (each) => {
        Object.assign(each.task, { state: "running", reason: undefined });
        each.slot = route.agent ?? undefined;
      });
      return true;
    });
  }

  #hold({ task }: TaskRow, { state, reason, needsUser }: Obstacle): void {
    if (task.state === state && task.reason === reason && !needsUser) return;
    this.#context.store.update(task.id, (record) => {
      Object.assign(record.task, { state, reason });
      if (needsUser && !record.job.isCancelled) record.owner = undefined;
    });
  }

  #start(id: string): void {
    const stop = new AbortController();
    const done = perform(this.#context, id, stop.signal)
      .catch((error: unknown) =>
        process.emitWarning(`The task ${id} could not be recorded: ${messageOf(error)}`),
      )
      .finally(() => {
        this.#runs.delete(id);
        this.#forgetRoutes();
        this.#alarm.resolve();
      });
    this.#runs.set(id, { stop, done });
  }
}
