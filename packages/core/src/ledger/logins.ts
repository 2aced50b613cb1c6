import { emptyStanding, type Standing } from "./standing.ts";

/** What is known of a login is kept this long after its vendor was last heard. */
const MEMORY_MS = 35 * 86_400_000;

/** Whose holds and windows are meant. */
export interface Payer {
  readonly account: string;
  /** Undefined means the login that the account was last seen with. */
  readonly login?: string;
}

export interface SavedLogins {
  readonly standings: [string, Standing][];
  readonly latest: [string, string][];
}

/** The holds and windows of each login of one agent. */
export class Logins {
  readonly #standings: Map<string, Standing>;
  /** For each account, the login of its latest entry that named one. */
  readonly #latest: Map<string, string>;

  constructor(saved?: SavedLogins) {
    this.#standings = new Map(saved?.standings);
    this.#latest = new Map(saved?.latest);
  }

  /** The same for two payers exactly when they share their holds and windows. */
  keyOf({ account, login }: Payer): string {
    const latest = this.#latest.get(account);
    // What was written with no login belongs to the first one that comes.
    return latest === undefined ? account : `${account} ${login ?? latest}`;
  }

  read(payer: Payer): Standing {
    return this.#standings.get(this.keyOf(payer)) ?? emptyStanding();
  }

  /** The standing for an entry to change. */
  open(payer: Payer): Standing {
    const standing = this.read(payer);
    if (payer.login !== undefined) {
      this.#standings.delete(payer.account);
      this.#latest.set(payer.account, payer.login);
    }
    this.#standings.set(this.keyOf(payer), standing);
    return standing;
  }

  /** Forgets what can no longer matter, and returns the rest. */
  compact(floor: number): SavedLogins {
    for (const [key, { holds, windows, overage, heardAt = -Infinity }] of this.#standings) {
      const isBound = [...holds, ...windows].some(({ until }) => until > floor);
      if (!overage && !isBound && heardAt < floor - MEMORY_MS) this.#standings.delete(key);
    }
    return { standings: [...this.#standings], latest: [...this.#latest] };
  }
}
