// What a gateway can tell about its agents without giving them work.
import * as z from "zod";

import type { Adapter } from "../adapter/adapter.ts";
import { messageOf } from "../base/errors.ts";
import type { UsageReader } from "../ledger/import-usage.ts";
import type { AgentHealth, AgentIdentity, AgentInfo } from "../model/agent-info.ts";
import type { QuotaSnapshot, UsageOptions, UsageReport } from "../model/quota.ts";
import { parseInput } from "../model/schemas/parse.ts";
import { billingObstacle } from "../router/obstacles.ts";
import { collectCandidates, rememberPlans } from "./candidates.ts";
import { Readings } from "./readings.ts";
import type { AgentRegistry } from "./registry.ts";

export async function listAgents(registry: AgentRegistry, all: boolean): Promise<AgentInfo[]> {
  const adapters = all ? registry.adapters : adaptersInUse(registry);
  const snapshots = await snapshotsOf(registry, adapters);
  return adapters.map((adapter, index) => {
    const quota = snapshots[index] as QuotaSnapshot;
    const { permissions, ...features } = adapter.capabilities;
    return {
      ...identify(registry, adapter),
      headroom: quota.headroom,
      permissions: [...permissions],
      supports: Object.entries(features).flatMap(([name, supported]) => (supported ? [name] : [])),
      quota,
    };
  });
}

export async function readQuota(
  registry: AgentRegistry,
  refresh: boolean,
): Promise<QuotaSnapshot[]> {
  const adapters = adaptersInUse(registry);
  const known = await snapshotsOf(registry, adapters);
  if (!refresh) return known;

  const refreshing = adapters.flatMap((adapter, index) => {
    if (!registry.isEnabled(adapter) || !registry.isInstalled(adapter)) return [];
    return [
      Readings.of(registry).readVendor(adapter, known[index] as QuotaSnapshot),
      Readings.of(registry).importOutsideUsage(adapter),
    ];
  });
  await Promise.all(refreshing);
  return snapshotsOf(registry, adapters);
}

/** Asks each CLI about itself. */
export async function diagnose(registry: AgentRegistry, cwd: string): Promise<AgentHealth[]> {
  const settings = { agent: "auto", cwd, mode: "oneshot", permissions: "approve-all" } as const;
  const [examined, candidates] = await Promise.all([
    Promise.all(adaptersInUse(registry).map((adapter) => examine(registry, adapter))),
    // A ledger that is down is reported by itself.
    collectCandidates(registry, { settings }).catch(() => []),
  ]);
  await rememberPlans(registry, candidates);
  return examined.map((health) => {
    const candidate = candidates.find(({ id }) => id === health.id);
    if (!candidate || !health.enabled || health.problem) return health;
    const leftOut = billingObstacle(candidate, settings, candidates);
    return { ...health, billing: candidate.billing, leftOut };
  });
}

async function examine(registry: AgentRegistry, adapter: Adapter): Promise<AgentHealth> {
  const { install, login } = adapter.help ?? {};
  const health: AgentHealth = {
    ...identify(registry, adapter),
    version: null,
    loggedIn: null,
    billing: "unknown",
  };
  if (!health.available) return { ...health, problem: whyMissing(registry, adapter), fix: install };

  const [version, account] = await Promise.allSettled([
    registry.query(adapter, async (host) => adapter.version?.(host)),
    registry.readAccount(adapter),
  ]);
  if (version.status === "rejected") {
    return { ...health, problem: messageOf(version.reason), fix: install };
  }
  health.version = version.value ?? null;
  if (account.status === "rejected") {
    return { ...health, problem: messageOf(account.reason), fix: login };
  }
  const { billing, loggedIn = null } = account.value;
  const problem = loggedIn === false && { problem: "not logged in", fix: login };
  return { ...health, billing, loggedIn, ...(problem || settingsProblem(registry, adapter)) };
}

function settingsProblem(registry: AgentRegistry, adapter: Adapter): Pick<AgentHealth, "problem"> {
  try {
    adapter.checkSettings?.(registry.scope(adapter));
    return {};
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

function whyMissing(registry: AgentRegistry, adapter: Adapter): string {
  try {
    adapter.isInstalled(registry.scope(adapter));
    return "not installed";
  } catch (error) {
    return `its adapter failed: ${messageOf(error)}`;
  }
}

/** Every agent but the presets that are neither enabled nor installed. */
function adaptersInUse(registry: AgentRegistry): Adapter[] {
  return registry.adapters.filter(
    (adapter) => !registry.isOptIn(adapter) || registry.isInstalled(adapter),
  );
}

function snapshotsOf(
  registry: AgentRegistry,
  adapters: readonly Adapter[],
): Promise<QuotaSnapshot[]> {
  return registry.ledger.snapshots(adapters.map(({ id }) => registry.ledgerAgent(id)));
}

function identify(registry: AgentRegistry, adapter: Adapter): AgentIdentity {
  return {
    id: adapter.id,
    name: adapter.name ?? adapter.id,
    enabled: registry.isEnabled(adapter),
    optIn: registry.isOptIn(adapter),
    available: registry.isInstalled(adapter),
  };
}

const usageOptionsSchema = z.strictObject({
  since: z.number().default(() => Date.now() - 7 * 86_400_000),
  by: z.enum(["day", "agent", "model"]).default("day"),
});

export async function readUsageReport(
  registry: AgentRegistry,
  options: UsageOptions,
): Promise<UsageReport> {
  const readers = registry.adapters.flatMap((adapter): [string, UsageReader][] => {
    const read = registry.settings.outsideUsage && adapter.readUsage?.bind(adapter);
    return read ? [[adapter.id, (query) => read(query, registry.scope(adapter))]] : [];
  });
  return registry.ledger.usage(parseInput(usageOptionsSchema, options), new Map(readers));
}
