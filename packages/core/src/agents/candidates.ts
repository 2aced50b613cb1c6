// Gathers what the router needs to know, and asks it.
import type { Adapter } from "../adapter/adapter.ts";
import type { Environment } from "../base/home.ts";
import { settlesWithin } from "../base/time.ts";
import type { LedgerAgent } from "../ledger/report.ts";
import type { Failure } from "../model/failure.ts";
import { type QuotaSnapshot, whoPays } from "../model/quota.ts";
import { mayPay } from "../router/consent.ts";
import type { Candidate, Route } from "../router/route.ts";
import { Accounts, vendorOf } from "./accounts.ts";
import { modelFor, type Needs, unmetRestriction } from "./conversation-options.ts";
import { inheritedEnvironment } from "./environment.ts";
import { Readings } from "./readings.ts";
import type { AgentRegistry } from "./registry.ts";

/** A vendor that takes longer to give a reading is probably out of reach. */
const READING_LIMIT_MS = 3000;
const UNSEEN_MS = 24 * 3_600_000;

/** What has happened in a turn, as far as routing cares. */
export interface RouteHistory {
  readonly current?: string;
  readonly tried?: readonly string[];
  /** Once `maxFallbacks` is used up: the only agents that may still run. */
  readonly only?: readonly string[];
  /** True when the agent is to open its own UI, which also reads the project's config. */
  readonly inOwnUi?: boolean;
}

/** A candidate, with the login and the environment that it was judged under. */
export interface AgentCandidate extends Candidate {
  readonly adapter: Adapter;
  readonly ledgerAgent: LedgerAgent;
  readonly env: Environment;
}

/** A route, and the candidates that it was chosen from. */
export interface Routing {
  readonly route: Route;
  readonly candidates: readonly AgentCandidate[];
  /** The same request among candidates whose quota has changed. */
  reroute(candidates: readonly Candidate[]): Route;
}

/** Routes a session's turn. Where a refusal or a bill hangs on an old reading, it takes a new one. */
export async function chooseAgent(
  registry: AgentRegistry,
  needs: Needs,
  history: RouteHistory = {},
): Promise<Routing> {
  const read = new Set(history.tried);
  for (;;) {
    const found = await routeOnce(registry, needs, history);
    const doubtful = found.candidates.filter(
      (each) =>
        each.adapter.readQuota &&
        !read.has(each.id) &&
        (needsReading(each, found, needs) || isUnseenRival(each, found, needs, history)),
    );
    if (doubtful.length === 0) {
      await rememberPlans(registry, found.candidates);
      return found;
    }
    for (const agent of doubtful) {
      read.add(agent.id);
      if (isUnseenRival(agent, found, needs, history)) {
        await registry.ledger.notePlan(agent.ledgerAgent, { asked: true });
      }
    }
    const readings = doubtful.map(({ adapter, quota, env }) =>
      Readings.of(registry).readVendor(adapter, quota, env),
    );
    await settlesWithin(Promise.all(readings), READING_LIMIT_MS);
  }
}

/** Has the ledger remember each agent that is on a plan. */
export async function rememberPlans(
  registry: AgentRegistry,
  agents: readonly Pick<AgentCandidate, "billing" | "quota" | "ledgerAgent">[],
): Promise<void> {
  const news = agents.filter(({ billing, quota }) => billing === "subscription" && !quota.hadPlan);
  await Promise.all(news.map(({ ledgerAgent }) => registry.ledger.notePlan(ledgerAgent)));
}

/** A plan of which nothing is known comes after those that are, and would never be used. */
function isUnseenRival(
  { id, billing, quota }: AgentCandidate,
  { route }: Routing,
  { settings }: Needs,
  { current }: RouteHistory,
): boolean {
  const isOpenChoice = route.agent !== current && !settings.prefer?.includes(route.agent ?? "");
  const isRival =
    id !== route.agent && route.verdicts.some(({ agent, eligible }) => agent === id && eligible);
  const seenAt = Math.max(quota.heardAt ?? 0, quota.askedAt ?? 0);
  return isOpenChoice && isRival && billing === "subscription" && Date.now() - seenAt > UNSEEN_MS;
}

function needsReading(
  agent: AgentCandidate,
  { route, candidates }: Routing,
  { settings }: Needs,
): boolean {
  const { quota } = agent;
  if (!agent.enabled || !agent.installed || agent.billing === "api") return false;
  if (route.agent === null && isSpentAtVendor(quota)) return true;
  // The user's own work moves a plan towards its reserve unseen.
  if (agent.reserve && agent.id === route.agent && route.routedBy === "auto") return true;
  if (mayPay("overage", agent, settings, candidates)) return false;
  // A reading may show that it is on a plan after all.
  if (agent.billing === "unknown") return !agent.fault && quota.heardAt === undefined;
  return agent.id === route.agent && (quota.heardAt === undefined || quota.overageEnabled === true);
}

async function routeOnce(
  registry: AgentRegistry,
  needs: Needs,
  history: RouteHistory,
): Promise<Routing> {
  const { agent, prefer, avoid, suggested, waitForQuota } = needs.settings;
  const candidates = await collectCandidates(registry, needs, history);
  const { current, tried } = history;
  const request = { agent, prefer, avoid, suggested, waitForQuota, current, tried };
  const reroute = (among: readonly Candidate[]): Route =>
    registry.router.route({ ...request, now: Date.now() }, among);
  return { route: reroute(candidates), candidates, reroute };
}

/** All that is known of the agents that a session could use. */
export async function collectCandidates(
  registry: AgentRegistry,
  needs: Needs,
  history: RouteHistory = {},
): Promise<AgentCandidate[]> {
  const { settings } = needs;
  const { agent, prefer, cwd } = settings;
  const adapters =
    agent === "auto"
      ? registry.adapters.filter(
          (adapter) => !registry.isOptIn(adapter) || prefer?.includes(adapter.id),
        )
      : [registry.adapter(agent)];
  const trusted = agent === "auto" && (history.inOwnUi === true || registry.isTrusted(cwd));

  const looked = await Promise.all(
    adapters.map(async (adapter) => {
      const { id } = adapter;
      const env = {
        ...inheritedEnvironment(registry.scope(adapter), adapter, settings),
        ...needs.env,
      };
      const model = modelFor(registry, id, needs);
      const installed = registry.isInstalled(adapter);
      const isUsable = installed && registry.isEnabled(adapter);
      // Who pays matters only to `auto`, and outside use only under a token limit.
      const [account] = await Promise.all([
        isUsable && agent === "auto"
          ? registry.account(adapter, { cwd, trusted, model }, env)
          : undefined,
        isUsable && registry.settingsOf(id).limits?.tokens
          ? Readings.of(registry).importOutsideUsage(adapter)
          : undefined,
      ]);
      return {
        id,
        adapter,
        env,
        installed,
        account,
        ledgerAgent: registry.ledgerAgent(id, model, env),
      };
    }),
  );
  const accounts = new Accounts(registry, cwd);
  const snapshots = await registry.ledger.snapshots(looked.map(({ ledgerAgent }) => ledgerAgent));

  return looked.map(({ account, ...known }, index): AgentCandidate => {
    const { id, adapter } = known;
    const quota = snapshots[index] as QuotaSnapshot;

    return {
      ...known,
      enabled: registry.isEnabled(adapter),
      optIn: registry.isOptIn(adapter),
      installHint: adapter.help?.install,
      billing: whoPays(account?.billing ?? "unknown", quota.billing),
      billingDoubt: account?.doubt,
      meteredAllowed: registry.allowsMetered(id),
      addedByUser: !adapter.autoDetected || registry.settingsOf(id).enabled === true,
      unsupported: obstacleFor(registry, accounts, adapter, needs, history),
      vendor: adapter.vendor,
      reserve: registry.settingsOf(id).reserve,
      fault: account?.loggedIn === false ? signedOut(adapter) : registry.faultOf(id, cwd),
      quota,
    };
  });
}

function obstacleFor(
  registry: AgentRegistry,
  accounts: Accounts,
  adapter: Adapter,
  needs: Needs,
  { only, inOwnUi, current, tried = [] }: RouteHistory,
): string | undefined {
  const { id, ui } = adapter;
  const { agent, prefer, exclude, cwd } = needs.settings;
  if (agent === "auto") {
    if (exclude?.includes(id) || exclude?.includes(vendorOf(adapter))) return "it was left out";
    const misplaced = accounts.obstacle(adapter, [
      ...(current ? [current] : []),
      ...tried,
      ...(prefer ?? []),
    ]);
    if (misplaced) return misplaced;
  }
  if (only && !only.includes(id)) return "maxFallbacks is used up";
  if (!inOwnUi) return unmetRestriction(registry, adapter, needs);
  if (!ui) return "Stitchwork cannot open its UI; use a run";
  const isChosen = agent !== "auto" || prefer?.includes(id) || registry.isTrusted(cwd);
  const code = isChosen ? undefined : ui.untrustedCode?.(cwd, registry.scope(adapter));
  return code && `its UI would load ${code} unasked; run \`stitchwork trust\`, or name the agent`;
}

function isSpentAtVendor({ hold, windows }: QuotaSnapshot): boolean {
  const spent = windows.filter(({ usedFraction }) => usedFraction >= 1);
  if (spent.some(({ source }) => source === "configured")) return false;
  return hold?.kind === "quota" || spent.length > 0;
}

function signedOut({ help }: Adapter): Failure {
  return { kind: "auth", message: `not logged in${help?.login ? `; run ${help.login}` : ""}` };
}
