// Gathers what the router needs to know, and asks it.
import type { Adapter } from "../adapter/adapter.ts";
import type { Billing } from "../adapter/events.ts";
import type { Failure } from "../adapter/failure.ts";
import type { LedgerAgent, QuotaSnapshot } from "../ledger/index.ts";
import type { Environment } from "../process/host.ts";
import { mayPay } from "../router/consent.ts";
import type { Candidate, Route } from "../router/index.ts";
import { settlesWithin } from "../time.ts";
import type { Fleet } from "./fleet.ts";
import { inheritedEnvironment } from "./lineage.ts";
import { modelFor, type Needs, unmetRestriction } from "./negotiate.ts";

/** A vendor that takes longer to give a reading is probably out of reach. */
const READING_LIMIT_MS = 3000;

/** What has happened in a turn, as far as routing cares. */
export interface RouteHistory {
  readonly current?: string;
  readonly tried?: readonly string[];
  /** Once `maxFallbacks` is used up: the only agents that may still run. */
  readonly only?: readonly string[];
}

/** A candidate, with the login and the environment that it was judged under. */
export interface SurveyedAgent extends Candidate {
  readonly adapter: Adapter;
  readonly ledgerAgent: LedgerAgent;
  readonly env: Environment;
}

/** A route, and the candidates that it was chosen from. */
export interface Survey {
  readonly route: Route;
  readonly candidates: readonly SurveyedAgent[];
}

/** Routes a session's turn. Where a refusal or a bill hangs on an old reading, it takes a new one. */
export async function survey(
  fleet: Fleet,
  needs: Needs,
  history: RouteHistory = {},
): Promise<Survey> {
  const read = new Set(history.tried);
  for (;;) {
    const found = await surveyOnce(fleet, needs, history);
    const doubtful = found.candidates.filter(
      (each) => each.adapter.readQuota && !read.has(each.id) && needsReading(each, found, needs),
    );
    if (doubtful.length === 0) {
      await rememberPlans(fleet, found.candidates);
      return found;
    }
    for (const { id } of doubtful) read.add(id);
    const readings = doubtful.map(({ adapter, quota, env }) =>
      fleet.readings.readVendor(adapter, quota, env),
    );
    await settlesWithin(Promise.all(readings), READING_LIMIT_MS);
  }
}

/** Who pays, given what the CLI says of its login and what the vendor's readings say. */
export function whoPays(ofLogin: Billing, ofReadings: Billing | undefined): Billing {
  return ofLogin === "api" || ofLogin === "overage" ? ofLogin : (ofReadings ?? ofLogin);
}

/** Has the ledger remember each agent that is on a plan. */
export async function rememberPlans(
  fleet: Fleet,
  agents: readonly Pick<SurveyedAgent, "billing" | "quota" | "ledgerAgent">[],
): Promise<void> {
  const news = agents.filter(({ billing, quota }) => billing === "subscription" && !quota.hadPlan);
  await Promise.all(news.map(({ ledgerAgent }) => fleet.ledger.notePlan(ledgerAgent)));
}

function needsReading(
  agent: SurveyedAgent,
  { route, candidates }: Survey,
  { settings }: Needs,
): boolean {
  const { quota } = agent;
  if (!agent.enabled || !agent.installed || agent.billing === "api") return false;
  if (route.agent === null && isSpentAtVendor(quota)) return true;
  if (mayPay("overage", agent, settings, candidates)) return false;
  // A reading may show that it is on a plan after all.
  if (agent.billing === "unknown") return !agent.fault && quota.heardAt === undefined;
  return agent.id === route.agent && (quota.heardAt === undefined || quota.overageEnabled === true);
}

async function surveyOnce(fleet: Fleet, needs: Needs, history: RouteHistory): Promise<Survey> {
  const { agent, prefer, suggested, waitForQuota } = needs.settings;
  const candidates = await collectCandidates(fleet, needs, history.only);
  const { current, tried } = history;
  const request = { agent, prefer, suggested, waitForQuota, current, tried };
  return { route: fleet.router.route({ ...request, now: Date.now() }, candidates), candidates };
}

/** All that is known of the agents that a session could use. */
export async function collectCandidates(
  fleet: Fleet,
  needs: Needs,
  only?: readonly string[],
): Promise<SurveyedAgent[]> {
  const { settings } = needs;
  const { agent, prefer, cwd } = settings;
  const adapters =
    agent === "auto"
      ? fleet.adapters.filter((adapter) => !fleet.isOptIn(adapter) || prefer?.includes(adapter.id))
      : [fleet.adapter(agent)];
  const trusted = agent === "auto" && fleet.isTrusted(cwd);

  const looked = await Promise.all(
    adapters.map(async (adapter) => {
      const { id } = adapter;
      const env = inheritedEnvironment(fleet.scope(adapter), adapter, settings);
      const model = modelFor(fleet, id, needs);
      const installed = fleet.isInstalled(adapter);
      const isUsable = installed && fleet.isEnabled(adapter);
      // Who pays matters only to `auto`, and outside use only under a token limit.
      const [account] = await Promise.all([
        isUsable && agent === "auto"
          ? fleet.account(adapter, { cwd, trusted, model }, env)
          : undefined,
        isUsable && fleet.settingsOf(id).limits?.tokens
          ? fleet.readings.importOutsideUsage(adapter)
          : undefined,
      ]);
      return {
        id,
        adapter,
        env,
        installed,
        account,
        ledgerAgent: fleet.ledgerAgent(id, model, env),
      };
    }),
  );
  const snapshots = await fleet.ledger.snapshots(looked.map(({ ledgerAgent }) => ledgerAgent));

  return looked.map(({ account, ...known }, index): SurveyedAgent => {
    const { id, adapter } = known;
    const quota = snapshots[index] as QuotaSnapshot;
    const isBarred = only && !only.includes(id);
    return {
      ...known,
      enabled: fleet.isEnabled(adapter),
      optIn: fleet.isOptIn(adapter),
      installHint: adapter.help?.install,
      billing: whoPays(account?.billing ?? "unknown", quota.billing),
      billingDoubt: account?.doubt,
      meteredAllowed: fleet.allowsMetered(id),
      addedByUser: !adapter.autoDetected || fleet.settingsOf(id).enabled === true,
      unsupported: isBarred ? "maxFallbacks is used up" : unmetRestriction(adapter, needs),
      fault: account?.loggedIn === false ? signedOut(adapter) : fleet.faultOf(id, cwd),
      quota,
    };
  });
}

function isSpentAtVendor({ hold, windows }: QuotaSnapshot): boolean {
  const spent = windows.filter(({ usedFraction }) => usedFraction >= 1);
  if (spent.some(({ source }) => source === "configured")) return false;
  return hold?.kind === "quota" || spent.length > 0;
}

function signedOut({ help }: Adapter): Failure {
  return { kind: "auth", message: `not logged in${help?.login ? `; run ${help.login}` : ""}` };
}
