import type { Adapter } from "../adapter/adapter.ts";
import { digest } from "../ledger/identity.ts";
import type { AgentAccount } from "../model/agent-info.ts";
import type { Host } from "../process/host.ts";
import { vendorOf } from "./accounts.ts";
import { modelFor } from "./conversation-options.ts";
import { AgentRegistry } from "./registry.ts";

/** The accounts of the agents that are installed and enabled. Only `billing` starts a process. */
export function listAccounts(
  registry: AgentRegistry,
  { billing = false, cwd }: { billing?: boolean; cwd: string },
): Promise<AgentAccount[]> {
  const work = { cwd, trusted: registry.isTrusted(cwd) };
  const usable = registry.adapters.filter(
    (each) => registry.isEnabled(each) && registry.isInstalled(each),
  );
  return Promise.all(
    usable.map(async (adapter) => ({
      agent: adapter.id,
      vendor: vendorOf(adapter),
      account: digest(JSON.stringify(identityOf(adapter, registry.scope(adapter)))),
      ...(billing && {
        billing: (
          await registry.account(adapter, { ...work, model: modelFor(registry, adapter.id) })
        ).billing,
      }),
    })),
  );
}

function identityOf(adapter: Adapter, host: Host): unknown {
  try {
    const names = [...(adapter.credentialEnv ?? []), ...(adapter.loginEnv?.(host) ?? [])];
    const variables = names
      .filter((name) => host.env[name])
      .sort()
      .map((name) => [name, host.env[name]]);
    // A login that has no name may be anybody's once it has changed.
    return [host.home, variables, adapter.accountName?.(host) ?? adapter.loginId?.(host)];
  } catch {
    // Its settings are broken, which `diagnose` reports. This matches no account that works.
    return [host.home];
  }
}
