import { noLimits, type VendorLimits } from "./vendor-limits.ts";

/** What is known of a login is kept this long after its vendor was last heard. */
const MEMORY_MS = 35 * 86_400_000;

/** Whose holds and windows are meant. */
export interface Payer {
  readonly account: string;
  /** Undefined means the login that the account was last seen with. */
  readonly login?: string;
}

export interface SavedLogins {
  readonly byLogin: [string, VendorLimits][];
  readonly latest: [string, string][];
}

/** The holds and windows of each login of one agent. */
export class Logins {
  readonly #byLogin: Map<string, VendorLimits>;
  /** For each account, the login of its latest entry that named one. */
  readonly #latest: Map<string, string>;

  constructor(saved?: SavedLogins) {
    this.#byLogin = new Map(saved?.byLogin);
    this.#latest = new Map(saved?.latest);
  }

  /** The same for two payers exactly when they share their holds and windows. */
  keyOf({ account, login }: Payer): string {
    const latest = this.#latest.get(account);
    // What was written with no login belongs to the first one that comes.
    return latest === undefined ? account : `${account} ${login ?? latest}`;
  }

  read(payer: Payer): VendorLimits {
    return this.#byLogin.get(this.keyOf(payer)) ?? noLimits();
  }

  /** The known for an entry to change. */
  open(payer: Payer): VendorLimits {
    const known = this.read(payer);
    if (payer.login !== undefined) {
      this.#byLogin.delete(payer.account);
      this.#latest.set(payer.account, payer.login);
    }
    this.#byLogin.set(this.keyOf(payer), known);
    return known;
  }

  /** Forgets what can no longer matter, and returns the rest. */
  compact(floor: number): SavedLogins {
    for (const [key, { holds, windows, overage, heardAt = -Infinity }] of this.#byLogin) {
      const isBound = [...holds, ...windows].some(({ until }) => until > floor);
      if (!overage && !isBound && heardAt < floor - MEMORY_MS) this.#byLogin.delete(key);
    }
    return { byLogin: [...this.#byLogin], latest: [...this.#latest] };
  }
}
