// What a vendor has said about one account: its plan windows, and the holds that failures led to.
import { traitsOf } from "../model/failure.ts";
import { type Billing, billingOf, type Hold, type QuotaReading } from "../model/quota.ts";
import type { EntryOf } from "./entries.ts";

const HOUR = 3_600_000;
/** How long a limit is believed before one attempt may test it. */
const RETEST_MS = HOUR;
/** How long a window that states no reset is believed. */
const UNDATED_WINDOW_MS = 5 * HOUR;
/** An unchanged reading is written again only after this time. */
const FRESH_MS = 60_000;
const RESET_DRIFT_MS = 600_000;

/** A hold or a window, with the time at which it became known and that of its latest test. */
interface Limit {
  readonly at: number;
  readonly until: number;
  readonly model?: string;
  readonly bindsDefault?: boolean;
  testedAt: number;
}

type StoredHold = Limit & Pick<Hold, "kind">;
export type StoredWindow = Limit &
  QuotaReading["windows"][number] & {
    /** The first reading since its last reset. */
    readonly first?: { readonly at: number; readonly usedFraction: number };
  };

export interface VendorLimits {
  holds: StoredHold[];
  windows: StoredWindow[];
  /** Whether use goes on past a spent window, billed per token. */
  overage: boolean;
  billing?: Billing;
  /** The time of the latest reading, or with none of the first success. */
  heardAt?: number;
  askedAt?: number;
  /** The latest time at which the account was known to have room, or was cleared. */
  fineAt?: number;
  /** The model that last answered a request which named none. */
  defaultModel?: string;
}

/** A known as it bears on one model at one moment. */
export interface Restraints {
  readonly windows: readonly StoredWindow[];
  /** The fraction used of each window that binds the model. */
  readonly used: readonly number[];
  /** When the last spent window resets, if any is spent. */
  readonly spentUntil: number | undefined;
  readonly exhausted: boolean;
  readonly hold: Hold | undefined;
}

export function noLimits(): VendorLimits {
  return { holds: [], windows: [], overage: false };
}

export function addHold(
  known: VendorLimits,
  hold: Omit<EntryOf<"hold">, "type" | "account">,
): void {
  const { ts, kind, until, model } = hold;
  const earlier = known.holds.find((each) => each.kind === kind && each.model === model);
  if (earlier && earlier.at > ts) return;
  const bindsDefault = hold.bindsDefault || (earlier?.bindsDefault === true && earlier.until > ts);
  known.holds = known.holds.filter((each) => each !== earlier && each.until > ts);
  known.holds.push({ kind, until, model, bindsDefault, at: ts, testedAt: ts });
}

export function addReading(known: VendorLimits, reading: QuotaReading, at: number): void {
  known.overage = reading.overage ?? known.overage;
  known.billing = billingOf(reading) ?? known.billing;
  known.heardAt = at;
  if (reading.windows.length > 0 && !reading.windows.some(isSpent)) noteFine(known, at);
  for (const window of reading.windows) {
    const earlier = known.windows.findIndex(({ name }) => name === window.name);
    const stored = {
      ...window,
      first: firstReadingOf(known.windows[earlier], window, at),
      at,
      testedAt: at,
      until: window.resetsAt ?? at + UNDATED_WINDOW_MS,
    };
    if (earlier < 0) known.windows.push(stored);
    else if (known.windows[earlier]!.at <= at) known.windows[earlier] = stored;
  }
  known.holds = known.holds.filter((hold) => !heals(known, reading, at, hold));
}

function firstReadingOf(
  before: StoredWindow | undefined,
  window: QuotaReading["windows"][number],
  at: number,
): StoredWindow["first"] {
  // A reset that is stated as a wait moves a little from reading to reading.
  const isSame =
    before &&
    before.usedFraction <= window.usedFraction &&
    Math.abs(before.until - (window.resetsAt ?? 0)) < RESET_DRIFT_MS;
  return isSame ? before.first : { at, usedFraction: window.usedFraction };
}

/** Whether a reading tells nothing that is not already known. */
export function repeats(known: VendorLimits, reading: QuotaReading, now: number): boolean {
  const isKnown = (window: QuotaReading["windows"][number]): boolean =>
    known.windows.some(
      ({ name, usedFraction, resetsAt, at }) =>
        name === window.name &&
        usedFraction === window.usedFraction &&
        resetsAt === window.resetsAt &&
        now - at < FRESH_MS,
    );
  return (
    now - (known.heardAt ?? -Infinity) < FRESH_MS &&
    (reading.overage ?? known.overage) === known.overage &&
    (billingOf(reading) ?? known.billing) === known.billing &&
    // A spent window is always written, as a success would otherwise seem to disprove it.
    reading.windows.every((window) => isKnown(window) && !isSpent(window)) &&
    !known.holds.some((hold) => heals(known, reading, now, hold))
  );
}

/** An attempt that starts when a limit is due for a test is that test. */
export function noteStart(known: VendorLimits, model: string | undefined, at: number): void {
  for (const limit of [...known.holds, ...known.windows]) {
    if (binds(limit, model) && at >= limit.testedAt + RETEST_MS) limit.testedAt = at;
  }
}

/** A success within the plan disproves the limits that were known when it started. */
export function noteSuccess(
  known: VendorLimits,
  model: string | undefined,
  startedAt: number,
): void {
  noteFine(known, startedAt);
  known.holds = known.holds.filter((hold) => hold.at > startedAt || !binds(hold, model));
  if (known.overage) return;
  known.windows = known.windows.filter(
    (window) => !isSpent(window) || window.at >= startedAt || !binds(window, model),
  );
}

export function clearLimits(known: VendorLimits, at: number): void {
  noteFine(known, at);
  known.holds = known.holds.filter((hold) => hold.at > at);
  // With overage on, a spent window blocks nothing: it is all that keeps `auto` from a bill.
  if (known.overage) return;
  known.windows = known.windows.filter((window) => window.at > at || !isSpent(window));
}

export function restraintsOf(
  known: VendorLimits,
  model: string | undefined,
  now: number,
): Restraints {
  const windows = known.windows.filter(({ until }) => until > now);
  const binding = windows.filter(
    (window) => binds(window, model) || (model === undefined && mayBillDefault(known, window)),
  );
  const spent = binding.filter(isSpent);
  const spentUntil = spent.length > 0 ? Math.max(...spent.map(({ until }) => until)) : undefined;
  const holds = known.holds
    .filter((hold) => hold.until > now && binds(hold, model))
    .sort((a, b) => severity(b) - severity(a) || b.until - a.until);

  // With overage on, a test of a limit that still applies would succeed, and be billed.
  const blocking = [...holds.filter(({ kind }) => !traitsOf(kind).steers), ...spent];
  const nextTest = Math.max(...blocking.map(({ testedAt }) => testedAt + RETEST_MS));
  const canTest = !known.overage && blocking.some(({ until }) => until > nextTest);
  const retestAt = canTest ? nextTest : undefined;
  const isDue = retestAt !== undefined && retestAt <= now;

  let hold: Hold | undefined = holds[0];
  if (isDue && spentUntil !== undefined && (!hold || traitsOf(hold.kind).steers)) {
    hold = { kind: "quota", until: spentUntil };
  }
  return {
    windows,
    used: binding.map(({ usedFraction }) => usedFraction),
    spentUntil,
    exhausted: spentUntil !== undefined && !known.overage && !isDue,
    hold: hold && {
      kind: hold.kind,
      until: hold.until,
      ...(hold.model !== undefined && { model: hold.model }),
      ...(retestAt !== undefined && !traitsOf(hold.kind).steers && { retestAt }),
    },
  };
}

/** A hold that needs a person comes before one that passes, and that before one that only steers. */
function severity({ kind }: StoredHold): number {
  if (traitsOf(kind).steers) return 0;
  return kind === "billing" || kind === "auth" ? 2 : 1;
}

/** Whether a limit that was met at some time is neither known yet, nor disproved since. */
export function isNews({ fineAt = 0, holds }: VendorLimits, hold: Hold, at: number): boolean {
  return (
    at > fineAt &&
    !holds.some((known) => known.kind === hold.kind && known.model === hold.model && known.at >= at)
  );
}

function noteFine(known: VendorLimits, at: number): void {
  known.fineAt = Math.max(known.fineAt ?? 0, at);
}

function isSpent({ usedFraction }: { usedFraction: number }): boolean {
  return usedFraction >= 1;
}

function binds(limit: Pick<Limit, "model" | "bindsDefault">, model: string | undefined): boolean {
  if (limit.model === undefined) return true;
  if (model === undefined) return limit.bindsDefault === true;
  return model.toLowerCase().includes(limit.model.toLowerCase());
}

/** Where a wrong guess is a bill, a model's window binds the default unless that is another model. */
function mayBillDefault({ overage, defaultModel }: VendorLimits, window: StoredWindow): boolean {
  return overage && (defaultModel === undefined || binds(window, defaultModel));
}

/** Whether the reading speaks of the held models, and nothing known of them is spent. */
function heals(known: VendorLimits, reading: QuotaReading, at: number, hold: StoredHold): boolean {
  if (hold.kind !== "quota" || hold.at > at) return false;
  const covers = reading.windows.some(
    (window) =>
      (window.resetsAt ?? Infinity) > at &&
      (window.model === undefined ? hold.model === undefined : binds(window, hold.model)),
  );
  const isStillSpent = known.windows.some(
    (window) => window.until > at && isSpent(window) && binds(window, hold.model),
  );
  return covers && !isStillSpent;
}
