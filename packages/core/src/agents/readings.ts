// Brings what the CLIs know about quota into the ledger.
import type { Adapter } from "../adapter/adapter.ts";
import { messageOf } from "../base/errors.ts";
import type { Environment } from "../base/home.ts";
import type { QuotaSnapshot } from "../model/quota.ts";
import type { AgentRegistry } from "./registry.ts";

const VENDOR_FRESH_MS = 60_000;
const RECORDS_FRESH_MS = 2000;

const BY_REGISTRY = new WeakMap<AgentRegistry, Readings>();

/** Reads vendor windows and outside use, but no more often than they are worth. */
export class Readings {
  readonly #registry: AgentRegistry;
  readonly #latest = new Map<string, { done: Promise<void>; staleAt: number }>();

  readonly #problems = new Map<string, string>();

  private constructor(registry: AgentRegistry) {
    this.#registry = registry;
  }

  static of(registry: AgentRegistry): Readings {
    const readings = BY_REGISTRY.get(registry) ?? new Readings(registry);
    BY_REGISTRY.set(registry, readings);
    return readings;
  }

  /** Why some use is missing from the counts. */
  get problems(): string[] {
    return [...this.#registry.ledger.warnings, ...this.#problems.values()];
  }

  async importOutsideUsage(adapter: Adapter): Promise<void> {
    const registry = this.#registry;
    const readUsage = adapter.readUsage?.bind(adapter);
    if (!readUsage || !registry.settings.outsideUsage) return;
    const { id } = adapter;
    await this.#atMostEvery(RECORDS_FRESH_MS, `records ${id}`, async () => {
      try {
        await registry.query(adapter, (host) =>
          registry.ledger.importUsage(registry.ledgerAgent(id), (query) => readUsage(query, host)),
        );
        this.#problems.delete(id);
      } catch (error) {
        this.#problems.set(id, `Outside use of ${id} was not counted: ${messageOf(error)}`);
      }
    });
  }

  async readVendor(adapter: Adapter, known: QuotaSnapshot, env?: Environment): Promise<void> {
    const registry = this.#registry;
    const readQuota = adapter.readQuota?.bind(adapter);
    const isFresh = known.windows.some(
      ({ source, observedAt }) => source === "vendor" && Date.now() - observedAt < VENDOR_FRESH_MS,
    );
    if (!readQuota || isFresh) return;
    const agent = registry.ledgerAgent(adapter.id, undefined, env);
    await this.#atMostEvery(VENDOR_FRESH_MS, `vendor ${adapter.id} ${agent.login}`, async () => {
      const reading = await registry.query(adapter, readQuota, env);
      if (reading) await registry.ledger.observe(agent, reading);
    });
  }

  #atMostEvery(ms: number, key: string, read: () => Promise<void>): Promise<void> {
    const latest = this.#latest.get(key);
    if (latest && latest.staleAt > Date.now()) return latest.done;
    // What cannot be read now leaves the last reading standing, and that shows its age.
    const done = read()
      .catch(() => {})
      .then(() => void this.#latest.set(key, { done, staleAt: Date.now() + ms }));
    this.#latest.set(key, { done, staleAt: Infinity });
    return done;
  }
}
