import type { AgentCandidate } from "../agents/candidates.ts";
import type { Failure } from "../model/failure.ts";
import { type Billing, billingOf, type QuotaReading, whoPays } from "../model/quota.ts";
import { consentStep } from "../router/consent.ts";

type Window = QuotaReading["windows"][number];

/** Follows who pays for one attempt, as its agent and the vendor report it. */
export class BillWatch {
  readonly #agent: AgentCandidate;
  readonly #mayPay: (billing: Billing) => boolean;
  #ofLogin: Billing | undefined;
  #ofReadings: Billing | undefined;
  #spent: Window[] = [];

  constructor(agent: AgentCandidate, mayPay: (billing: Billing) => boolean) {
    this.#agent = agent;
    this.#mayPay = mayPay;
    this.#ofReadings = agent.quota.billing;
  }

  /** Undefined until the agent has said. */
  get billing(): Billing | undefined {
    return this.#ofLogin && whoPays(this.#ofLogin, this.#ofReadings);
  }

  /** True unless it is known to be prepaid. */
  get isMetered(): boolean {
    return (this.billing ?? this.#agent.billing) !== "subscription";
  }

  /** The latest reset among the windows that the vendor reported as spent for every model. */
  get spentUntil(): number | undefined {
    return latestReset(this.#spent.filter(({ model }) => !model));
  }

  /** Why the attempt may not make another model request, if it may not. */
  get refusal(): Failure | undefined {
    const { billing } = this;
    const { id } = this.#agent;
    if (!billing || billing === this.#agent.billing || this.#mayPay(billing)) return undefined;
    if (billing !== "overage") {
      const message = `${id} turned out not to be on a plan. Name or prefer it, or ${consentStep(id)}.`;
      return { kind: "unavailable", message };
    }
    const message = `${id} has used up its plan and would go on at per-token prices. Name or prefer it to allow that.`;
    return { kind: "quota", message };
  }

  /** For overage that no window explains, one that keeps `auto` away from this model. */
  get unexplainedOverage(): QuotaReading | undefined {
    const { model } = this.#agent.ledgerAgent;
    const binds = (window: Window): boolean =>
      !window.model || (model?.toLowerCase().includes(window.model) ?? false);
    if (this.billing !== "overage" || this.#spent.some(binds)) return undefined;
    const name = model ? `included ${model}` : "included";
    const resetsAt = latestReset(this.#spent) ?? null;
    return { windows: [{ name, usedFraction: 1, resetsAt, model }], overage: true };
  }

  onBilling(billing: Billing): void {
    this.#ofLogin = billing;
  }

  onReading(reading: QuotaReading): void {
    this.#ofReadings = billingOf(reading) ?? this.#ofReadings;
    this.#spent = reading.windows.filter(({ usedFraction }) => usedFraction >= 1);
  }
}

function latestReset(windows: readonly Window[]): number | undefined {
  const resets = windows.flatMap(({ resetsAt }) => resetsAt ?? []);
  return resets.length > 0 ? Math.max(...resets) : undefined;
}
