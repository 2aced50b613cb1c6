import type { Account } from "../adapter/adapter.ts";
import { agentError } from "../process/agent-error.ts";
import type { Host } from "../process/host.ts";

/** The ways in which a CLI can pay. Each finder gives undefined where that way is not set up. */
export interface PaymentWays<Payment extends Account> {
  /** The CLI's name for people. */
  readonly name: string;
  /** What the user does to log in, and to set a key: "Run `acme login`". */
  readonly loginStep: string;
  readonly keyStep: string;
  findLogin(): Payment | undefined | Promise<Payment | undefined>;
  findKey(): Payment | undefined | Promise<Payment | undefined>;
  /** True where the key is not stray, as with another company's endpoint. */
  readonly prefersKey?: boolean;
}

/** A CLI that cannot be paid for as the user asked. */
export interface NoPayment extends Account {
  readonly problem: string;
}

/** Chooses between a login and a key, by the user's `billing` setting. A stray key never displaces a login. */
export async function choosePayment<Payment extends Account>(
  host: Pick<Host, "id" | "settings">,
  ways: PaymentWays<Payment>,
): Promise<Payment | NoPayment> {
  const { name, loginStep, keyStep } = ways;
  const refusal = (problem: string): NoPayment => ({
    billing: "unknown",
    loggedIn: false,
    problem,
  });
  const change = `or change agents.${host.id}.billing`;
  switch (host.settings.billing) {
    case "subscription":
      return (
        (await ways.findLogin()) ?? refusal(`${name} is not on a plan. ${loginStep}, ${change}.`)
      );
    case "api":
      return (await ways.findKey()) ?? refusal(`${name} has no API key. ${keyStep}, ${change}.`);
    default: {
      const key = ways.prefersKey ? await ways.findKey() : undefined;
      const found = key ?? (await ways.findLogin()) ?? (await ways.findKey());
      return found ?? refusal(`${name} is not logged in. ${loginStep}.`);
    }
  }
}

/** The payment that was chosen. It throws an `auth` failure if there is none. */
export function requirePayment<Payment extends Account>(chosen: Payment | NoPayment): Payment {
  if ("problem" in chosen) throw agentError({ kind: "auth", message: chosen.problem });
  return chosen;
}
