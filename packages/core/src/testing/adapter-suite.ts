import type { Gateway } from "../api.ts";
import { createGateway } from "../gateway.ts";
import { type Bench, CHECKS } from "./adapter-checks.ts";
import type { Ability, AdapterSubject } from "./adapter-subject.ts";

/** What {@link testAdapter} needs. */
export interface AdapterSuite {
  /** The `test` function of any runner. */
  readonly test: (name: string, run: () => Promise<void>) => unknown;
  /** Called for each test. */
  readonly setUp: () => AdapterSubject | Promise<AdapterSubject>;
  /** What the agent cannot do, each with the reason. The tests that need it are left out. */
  readonly cannot?: Partial<Record<Ability, string>>;
}

/**
 * Registers the tests that every adapter must pass.
 *
 * @example
 * testAdapter({
 *   test,
 *   setUp: () => ({ adapter, cwd: emptyFolder(), env, behave: (it) => mockModel.play(it) }),
 *   cannot: { limit: "It runs a local model." },
 * });
 */
export function testAdapter({ test, setUp, cannot = {} }: AdapterSuite): void {
  for (const { name, needs, run } of CHECKS) {
    if (needs.some((ability) => cannot[ability])) continue;
    test(name, async () => {
      const subject = await setUp();
      const { adapter, env, cwd, settings = {} } = subject;
      const gateways: Gateway[] = [];
      const bench: Bench = {
        adapter,
        cwd,
        request: {
          agent: adapter.id,
          permissions: adapter.capabilities.permissions.find((mode) => mode !== "deny-all"),
        },
        open(options) {
          const agents = { [adapter.id]: settings };
          const gateway = createGateway({ adapters: [adapter], env, cwd, agents, ...options });
          gateways.push(gateway);
          return gateway;
        },
        async promptFor(behaviour, text = "Do the task.") {
          return `${text} ${(await subject.behave(behaviour)) ?? ""}`.trim();
        },
      };
      await run(bench).finally(() => Promise.all(gateways.map((gateway) => gateway.close())));
    });
  }
}
