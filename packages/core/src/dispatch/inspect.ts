// What a gateway can tell about its agents without giving them work.
import type { Adapter } from "../adapter/adapter.ts";
import { messageOf } from "../errors.ts";
import type { QuotaSnapshot } from "../ledger/index.ts";
import { billingObstacle } from "../router/obstacles.ts";
import type { AgentHealth, AgentInfo } from "./agent-info.ts";
import type { Fleet } from "./fleet.ts";
import { collectCandidates, rememberPlans } from "./survey.ts";

type Identity = Pick<AgentInfo, "id" | "name" | "enabled" | "optIn" | "available">;

export async function listAgents(fleet: Fleet, all: boolean): Promise<AgentInfo[]> {
  const adapters = all ? fleet.adapters : adaptersInUse(fleet);
  const snapshots = await snapshotsOf(fleet, adapters);
  return adapters.map((adapter, index) => {
    const quota = snapshots[index] as QuotaSnapshot;
    const { permissions, ...features } = adapter.capabilities;
    return {
      ...identify(fleet, adapter),
      headroom: quota.headroom,
      permissions: [...permissions],
      supports: Object.entries(features).flatMap(([name, supported]) => (supported ? [name] : [])),
      quota,
    };
  });
}

export async function readQuota(fleet: Fleet, refresh: boolean): Promise<QuotaSnapshot[]> {
  const adapters = adaptersInUse(fleet);
  const known = await snapshotsOf(fleet, adapters);
  if (!refresh) return known;

  const refreshing = adapters.flatMap((adapter, index) => {
    if (!fleet.isEnabled(adapter) || !fleet.isInstalled(adapter)) return [];
    return [
      fleet.readings.readVendor(adapter, known[index] as QuotaSnapshot),
      fleet.readings.importOutsideUsage(adapter),
    ];
  });
  await Promise.all(refreshing);
  return snapshotsOf(fleet, adapters);
}

/** Asks each CLI about itself. */
export async function diagnose(fleet: Fleet, cwd: string): Promise<AgentHealth[]> {
  const settings = { agent: "auto", cwd, mode: "oneshot", permissions: "approve-all" } as const;
  const [examined, candidates] = await Promise.all([
    Promise.all(adaptersInUse(fleet).map((adapter) => examine(fleet, adapter))),
    // A ledger that is down is reported by itself.
    collectCandidates(fleet, { settings }).catch(() => []),
  ]);
  await rememberPlans(fleet, candidates);
  return examined.map((health) => {
    const candidate = candidates.find(({ id }) => id === health.id);
    if (!candidate || !health.enabled || health.problem) return health;
    const leftOut = billingObstacle(candidate, settings, candidates);
    return { ...health, billing: candidate.billing, leftOut };
  });
}

async function examine(fleet: Fleet, adapter: Adapter): Promise<AgentHealth> {
  const { install, login } = adapter.help ?? {};
  const health: AgentHealth = {
    ...identify(fleet, adapter),
    version: null,
    loggedIn: null,
    billing: "unknown",
  };
  if (!health.available) return { ...health, problem: whyMissing(fleet, adapter), fix: install };

  const [version, account] = await Promise.allSettled([
    fleet.query(adapter, async (host) => adapter.version?.(host)),
    fleet.readAccount(adapter),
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
  return { ...health, billing, loggedIn, ...problem };
}

function whyMissing(fleet: Fleet, adapter: Adapter): string {
  try {
    adapter.isInstalled(fleet.scope(adapter));
    return "not installed";
  } catch (error) {
    return `its adapter failed: ${messageOf(error)}`;
  }
}

/** Every agent but the presets that are neither enabled nor installed. */
function adaptersInUse(fleet: Fleet): Adapter[] {
  return fleet.adapters.filter((adapter) => !fleet.isOptIn(adapter) || fleet.isInstalled(adapter));
}

function snapshotsOf(fleet: Fleet, adapters: readonly Adapter[]): Promise<QuotaSnapshot[]> {
  return fleet.ledger.snapshots(adapters.map(({ id }) => fleet.ledgerAgent(id)));
}

function identify(fleet: Fleet, adapter: Adapter): Identity {
  return {
    id: adapter.id,
    name: adapter.name ?? adapter.id,
    enabled: fleet.isEnabled(adapter),
    optIn: fleet.isOptIn(adapter),
    available: fleet.isInstalled(adapter),
  };
}
