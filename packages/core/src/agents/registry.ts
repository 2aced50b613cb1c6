import { type Account, type Adapter, type PlannedWork, SPEC_VERSION } from "../adapter/adapter.ts";
import { accountSchema } from "../adapter/vet.ts";
import { messageOf, StitchworkError } from "../base/errors.ts";
import { type FolderCopy, inOriginal } from "../base/folder-copy.ts";
import { type Environment, userHome } from "../base/home.ts";
import { settlesWithin } from "../base/time.ts";
import { localAccount } from "../ledger/identity.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { LedgerAgent } from "../ledger/report.ts";
import type { Failure } from "../model/failure.ts";
import type { Billing } from "../model/quota.ts";
import { parseInput } from "../model/schemas/parse.ts";
import type { AgentSettings, GatewaySettings } from "../model/settings.ts";
import type { Host } from "../process/host.ts";
import type { ProcessPool } from "../process/pool.ts";
import { ProcessScope } from "../process/process-scope.ts";
import { Router } from "../router/router.ts";

const QUERY_LIMIT_MS = 30_000;
/** A person may be logging in at this moment, so a fault is soon forgotten. */
const FAULT_MEMORY_MS = 60_000;

/** The agents of one caller, and what they run under. */
export interface AgentOptions {
  /** In order: the first wins a tie. */
  readonly adapters: readonly Adapter[];
  /** Chooses the agent for an `auto` request. */
  readonly router?: Router;
  /** The agents' environment. Default: this process's. */
  readonly env?: Environment;
  /** Whether a project's vendor hooks, MCP servers and config may run. Default false. */
  readonly trustProject?: boolean | ((cwd: string) => boolean);
  /** Work in this copy has the trust, accounts and rules of the original, and cannot change that. */
  readonly copy?: FolderCopy;
}

/** One caller's agents, with the environment, settings and ledger that they run under. */
export class AgentRegistry {
  readonly adapters: readonly Adapter[];
  readonly settings: GatewaySettings;
  readonly env: Environment;
  readonly ledger: Ledger;
  readonly router: Router;

  readonly copy: FolderCopy | undefined;
  readonly #trust: AgentOptions["trustProject"];
  readonly #pool: ProcessPool;
  readonly #lastBilling = new Map<string, Billing>();
  readonly #faults = new Map<string, { failure: Failure; cwd: string; until: number }>();

  constructor(options: AgentOptions, settings: GatewaySettings, ledger: Ledger, pool: ProcessPool) {
    this.adapters = options.adapters;
    this.settings = settings;
    this.env = { ...(options.env ?? process.env) };
    this.ledger = ledger;
    this.router = options.router ?? new Router();
    this.copy = options.copy;
    this.#trust = options.trustProject;
    this.#pool = pool;

    const impostor = this.adapters.findIndex((adapter) => !isAdapter(adapter));
    if (impostor >= 0) {
      const message = `adapters[${impostor}] needs an id, capabilities.permissions and open(). If it is a factory, call it.`;
      throw new StitchworkError("INVALID_ARGUMENT", message);
    }
    const newer = this.adapters.find(({ specVersion = 1 }) => specVersion !== SPEC_VERSION);
    if (newer) {
      const message = `The adapter "${newer.id}" follows version ${newer.specVersion} of the contract, and this Stitchwork knows ${SPEC_VERSION}. Upgrade Stitchwork.`;
      throw new StitchworkError("INVALID_ARGUMENT", message);
    }
    const ids = this.adapters.map(({ id }) => id);
    const clash = ids.find((id, index) => id === "auto" || ids.indexOf(id) !== index);
    if (clash) {
      const message = `The id "${clash}" is taken. Give each adapter its own.`;
      throw new StitchworkError("INVALID_ARGUMENT", message);
    }
    // A misspelt id would leave the real agent without its limits.
    for (const id of Object.keys(settings.agents)) this.adapter(id);
  }

  adapter(id: string): Adapter {
    const found = this.adapters.find((adapter) => adapter.id === id);
    if (found) return found;
    const known = this.adapters.map((adapter) => adapter.id).join(", ");
    const message = `There is no agent "${id}". Use one of: ${known}.`;
    throw new StitchworkError("INVALID_ARGUMENT", message, { details: { agent: id } });
  }

  settingsOf(id: string): AgentSettings {
    return this.settings.agents[id] ?? {};
  }

  isTrusted(cwd: string): boolean {
    return typeof this.#trust === "function"
      ? this.#trust(inOriginal(this.copy, cwd))
      : (this.#trust ?? false);
  }

  /** True for a preset that the user has not enabled. */
  isOptIn({ id, optIn = false }: Adapter): boolean {
    return optIn && this.settingsOf(id).enabled !== true;
  }

  isEnabled({ id }: Adapter): boolean {
    return this.settingsOf(id).enabled !== false;
  }

  /** One broken adapter must not take the others down. `diagnose` shows its error. */
  isInstalled(adapter: Adapter): boolean {
    try {
      return adapter.isInstalled(this.scope(adapter));
    } catch {
      return false;
    }
  }

  /** What the user's settings say about per-token bills from an agent, if anything. */
  allowsMetered(id: string): boolean | undefined {
    const { allowMetered, billing } = this.settingsOf(id);
    return allowMetered ?? (billing === "api" || undefined);
  }

  /** How the ledger knows an agent that runs with this environment. */
  ledgerAgent(
    id: string,
    model = this.settingsOf(id).model,
    env: Environment = this.env,
  ): LedgerAgent {
    const { account: named, billing, limits } = this.settingsOf(id);
    const account = named ?? localAccount(userHome(this.env));
    // A key has limits of its own: a spent plan must not hold it, nor its success heal the plan.
    const payer = billing === "api" ? `${account} by key` : account;
    const login = named === undefined ? this.#loginId(this.adapter(id), env) : undefined;
    return { agent: id, account: payer, login, limits, model };
  }

  scope({ id, env: own }: Pick<Adapter, "id" | "env">, env: Environment = this.env): ProcessScope {
    return new ProcessScope(this.#pool, {
      id,
      env: own ? { ...env, ...own } : env,
      settings: this.settingsOf(id),
    });
  }

  /** Lends an adapter a host for one question. */
  async query<Answer>(
    adapter: Adapter,
    ask: (host: Host) => Promise<Answer>,
    env?: Environment,
  ): Promise<Answer> {
    const scope = this.scope(adapter, env);
    try {
      const answer = ask(scope);
      if (await settlesWithin(answer, QUERY_LIMIT_MS)) return await answer;
      throw new Error(`${adapter.id} did not answer within ${QUERY_LIMIT_MS / 1000} s.`);
    } finally {
      void scope.end("keep");
    }
  }

  async readAccount(adapter: Adapter, work?: PlannedWork, env?: Environment): Promise<Account> {
    const answer = await this.query(adapter, async (host) => adapter.account(host, work), env);
    const account = parseInput(accountSchema, answer);
    this.#lastBilling.set(adapter.id, account.billing);
    return account;
  }

  /** A CLI that cannot answer now is billed as it last said. If it never has, `doubt` says why. */
  async account(
    adapter: Adapter,
    work?: PlannedWork,
    env?: Environment,
  ): Promise<Account & { readonly doubt?: string }> {
    return this.readAccount(adapter, work, env).catch((error: unknown) => {
      const billing = this.#lastBilling.get(adapter.id);
      return billing ? { billing } : { billing: "unknown", doubt: messageOf(error) };
    });
  }

  /** A failed login that this process saw lately, or a failed start in this folder. */
  faultOf(id: string, cwd: string): Failure | undefined {
    const fault = this.#faults.get(id);
    if (!fault || fault.until <= Date.now()) return undefined;
    return fault.failure.kind === "auth" || fault.cwd === cwd ? fault.failure : undefined;
  }

  /** Ends the holds and faults of one agent, or of all. */
  async clearHolds(only?: string): Promise<void> {
    const ids = (only === undefined ? this.adapters : [this.adapter(only)]).map(({ id }) => id);
    for (const id of ids) this.#faults.delete(id);
    await this.ledger.clear(ids.map((id) => this.ledgerAgent(id)));
  }

  setFault(id: string, cwd: string, failure: Failure | undefined): void {
    if (failure) this.#faults.set(id, { failure, cwd, until: Date.now() + FAULT_MEMORY_MS });
    else this.#faults.delete(id);
  }

  #loginId(adapter: Adapter, env: Environment): string | undefined {
    try {
      return adapter.loginId?.(this.scope(adapter, env));
    } catch {
      // The ledger then takes the login that it saw last.
      return undefined;
    }
  }
}

function isAdapter(given: Partial<Adapter> | undefined): boolean {
  const hasModes = Array.isArray(given?.capabilities?.permissions);
  return hasModes && typeof given?.id === "string" && typeof given.open === "function";
}
