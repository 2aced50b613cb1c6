// Turns an agent's usage into what callers see, on this machine's clock.
import type { QuotaSnapshot, QuotaWindow, UsageHistory } from "../model/quota.ts";
import type { AgentUsage } from "./agent-usage.ts";
import { forecastOf } from "./forecast.ts";
import { digest, localAccount } from "./identity.ts";
import type { Payer } from "./logins.ts";
import { restraintsOf, type StoredWindow } from "./vendor-limits.ts";

/** An agent, as one request would use it. */
export interface LedgerAgent {
  readonly agent: string;
  /** Whose vendor windows and holds apply. The default is this machine's login. */
  readonly account?: string;
  /** Tells one login of the account from another. Only its hash is stored. */
  readonly login?: string;
  readonly limits?: { readonly tokens?: number; readonly requests?: number };
  /** The model that the request would use. Undefined means the agent's default. */
  readonly model?: string;
}

const MEASURES = ["tokens", "requests"] as const;

export function payerOf({ account = localAccount(), login }: LedgerAgent): Payer {
  return { account: digest(account), login: login === undefined ? undefined : digest(login) };
}

/** Whether the configured limits allow one more attempt. */
export function hasRoom({ used }: AgentUsage, { limits }: LedgerAgent): boolean {
  return MEASURES.every((measure) => used[measure] < (limits?.[measure] ?? Infinity));
}

/** `now` is on the store's clock, which is `skew` ahead of this machine's. */
export function snapshotOf(
  usage: AgentUsage,
  agent: LedgerAgent,
  now: number,
  skew: number,
): QuotaSnapshot {
  const payer = payerOf(agent);
  const known = usage.logins.read(payer);
  const vendor = restraintsOf(known, agent.model, now);
  const configured = configuredWindows(usage, agent, now, skew);
  const used = [...vendor.used, ...configured.map(({ usedFraction }) => usedFraction)];

  const returns = configured.flatMap((each) =>
    each.usedFraction >= 1 ? (each.resetsAt ?? []) : [],
  );
  if (vendor.spentUntil !== undefined) returns.push(vendor.spentUntil - skew);
  const oldest = usage.tally.buckets[0];
  if (returns.length === 0 && oldest) returns.push(oldest[0] + usage.windowMs - skew);

  const hold = vendor.hold ? { ...vendor.hold, until: vendor.hold.until - skew } : null;
  if (hold?.retestAt !== undefined) hold.retestAt -= skew;

  const reported = vendor.windows.toSorted(inUsualOrder).map((window): QuotaWindow => {
    const { name, usedFraction, resetsAt, durationMs, at, model } = window;
    const forecast = forecastOf(window, now, skew);
    return {
      name,
      source: "vendor",
      usedFraction,
      resetsAt: resetsAt === null ? null : resetsAt - skew,
      observedAt: at - skew,
      ...(durationMs !== undefined && { durationMs }),
      ...(model !== undefined && { model }),
      ...(forecast && { forecast }),
    };
  });
  return {
    agent: agent.agent,
    usedTokens: usage.used.tokens,
    outsideTokens: usage.tally.outsideTokens,
    usedRequests: usage.used.requests,
    tokenLimit: agent.limits?.tokens ?? null,
    requestLimit: agent.limits?.requests ?? null,
    headroom: used.length > 0 ? Math.max(0, 1 - Math.max(...used)) : null,
    exhausted: vendor.exhausted || !hasRoom(usage, agent),
    overage: known.overage && vendor.spentUntil !== undefined,
    overageEnabled: known.overage,
    billing: known.billing,
    hadPlan: usage.hadPlan,
    heardAt: known.heardAt && known.heardAt - skew,
    askedAt: known.askedAt && known.askedAt - skew,
    running: usage.runningOn(payer),
    resetsAt: returns.length > 0 ? Math.max(...returns) : null,
    coolingUntil: hold?.until ?? null,
    hold,
    windows: [...reported, ...configured],
  };
}

/** Shortest first, and those of single models last, in whatever order a vendor gave them. */
function inUsualOrder(a: StoredWindow, b: StoredWindow): number {
  return (
    Number(Boolean(a.model)) - Number(Boolean(b.model)) ||
    (a.durationMs ?? 0) - (b.durationMs ?? 0) ||
    (a.name < b.name ? -1 : 1)
  );
}

function configuredWindows(
  usage: AgentUsage,
  { limits }: LedgerAgent,
  now: number,
  skew: number,
): QuotaWindow[] {
  return MEASURES.flatMap((name) => {
    const limit = limits?.[name];
    if (limit === undefined) return [];
    const used = usage.used[name];
    // Running attempts have no time yet: they leave the window a whole length from now at best.
    const freedBy = usage.tally.timeFreeing(name, Math.max(0, used - limit)) ?? now;
    return {
      name,
      source: "configured",
      usedFraction: used / limit,
      resetsAt: used === 0 ? null : freedBy + usage.windowMs - skew,
      durationMs: usage.windowMs,
      observedAt: now - skew,
    };
  });
}

/** An agent's tokens in `count` equal parts of the window that ends at `now`. */
export function seriesOf(
  { tally, windowMs }: AgentUsage,
  count: number,
  now: number,
): Omit<UsageHistory["agents"][number], "agent"> {
  const gatewayTokens = Array.from({ length: count }, () => 0);
  const outsideTokens = [...gatewayTokens];
  for (const [at, , gateway, outside] of tally.buckets) {
    const part = Math.floor(((at - now + windowMs) / windowMs) * count);
    const index = Math.max(0, Math.min(count - 1, part));
    gatewayTokens[index]! += gateway;
    outsideTokens[index]! += outside;
  }
  return { gatewayTokens, outsideTokens };
}
