// What a vendor has said about one account: its plan windows, and the holds that failures led to.
import type { Billing, QuotaReading } from "../adapter/events.ts";
import type { EntryOf } from "./entries.ts";
import { type Hold, onlySteers } from "./snapshot.ts";

const HOUR = 3_600_000;
/** How long a limit is believed before one attempt may test it. */
const RETEST_MS = HOUR;
/** How long a window that states no reset is believed. */
const UNDATED_WINDOW_MS = 5 * HOUR;
/** An unchanged reading is written again only after this time. */
const FRESH_MS = 60_000;

/** A hold or a window, with the time at which it became known and that of its latest test. */
interface Limit {
  readonly at: number;
  readonly until: number;
  readonly model?: string;
  readonly bindsDefault?: boolean;
  testedAt: number;
}

type StoredHold = Limit & Pick<Hold, "kind">;
type StoredWindow = Limit & QuotaReading["windows"][number];

export interface Standing {
  holds: StoredHold[];
  windows: StoredWindow[];
  /** Whether use goes on past a spent window, billed per token. */
  overage: boolean;
  billing?: Billing;
  /** The time of the latest reading, or with none of the first success. */
  heardAt?: number;
  /** The model that last answered a request which named none. */
  defaultModel?: string;
}

/** A standing as it bears on one model at one moment. */
export interface Restraints {
  readonly windows: readonly StoredWindow[];
  /** The fraction used of each window that binds the model. */
  readonly used: readonly number[];
  /** When the last spent window resets, if any is spent. */
  readonly spentUntil: number | undefined;
  readonly exhausted: boolean;
  readonly hold: Hold | undefined;
}

export function emptyStanding(): Standing {
  return { holds: [], windows: [], overage: false };
}

export function addHold(standing: Standing, hold: Omit<EntryOf<"hold">, "type" | "account">): void {
  const { ts, kind, until, model } = hold;
  const earlier = standing.holds.find((each) => each.kind === kind && each.model === model);
  if (earlier && earlier.at > ts) return;
  const bindsDefault = hold.bindsDefault || (earlier?.bindsDefault === true && earlier.until > ts);
  standing.holds = standing.holds.filter((each) => each !== earlier && each.until > ts);
  standing.holds.push({ kind, until, model, bindsDefault, at: ts, testedAt: ts });
}

export function addReading(standing: Standing, reading: QuotaReading, at: number): void {
  standing.overage = reading.overage ?? standing.overage;
  standing.billing = billingOf(reading) ?? standing.billing;
  standing.heardAt = at;
  for (const window of reading.windows) {
    const earlier = standing.windows.findIndex(({ name }) => name === window.name);
    const stored = {
      ...window,
      at,
      testedAt: at,
      until: window.resetsAt ?? at + UNDATED_WINDOW_MS,
    };
    if (earlier < 0) standing.windows.push(stored);
    else if (standing.windows[earlier]!.at <= at) standing.windows[earlier] = stored;
  }
  standing.holds = standing.holds.filter((hold) => !heals(standing, reading, at, hold));
}

/** Who pays, as far as a reading tells. Only a plan has windows. */
export function billingOf({ billing, windows }: QuotaReading): Billing | undefined {
  return billing ?? (windows.length > 0 ? "subscription" : undefined);
}

/** Whether a reading tells nothing that is not already known. */
export function repeats(standing: Standing, reading: QuotaReading, now: number): boolean {
  const isKnown = (window: QuotaReading["windows"][number]): boolean =>
    standing.windows.some(
      ({ name, usedFraction, resetsAt, at }) =>
        name === window.name &&
        usedFraction === window.usedFraction &&
        resetsAt === window.resetsAt &&
        now - at < FRESH_MS,
    );
  return (
    now - (standing.heardAt ?? -Infinity) < FRESH_MS &&
    (reading.overage ?? standing.overage) === standing.overage &&
    (billingOf(reading) ?? standing.billing) === standing.billing &&
    // A spent window is always written, as a success would otherwise seem to disprove it.
    reading.windows.every((window) => isKnown(window) && !isSpent(window)) &&
    !standing.holds.some((hold) => heals(standing, reading, now, hold))
  );
}

/** An attempt that starts when a limit is due for a test is that test. */
export function noteStart(standing: Standing, model: string | undefined, at: number): void {
  for (const limit of [...standing.holds, ...standing.windows]) {
    if (binds(limit, model) && at >= limit.testedAt + RETEST_MS) limit.testedAt = at;
  }
}

/** A success within the plan disproves the limits that were known when it started. */
export function noteSuccess(
  standing: Standing,
  model: string | undefined,
  startedAt: number,
): void {
  standing.holds = standing.holds.filter((hold) => hold.at > startedAt || !binds(hold, model));
  if (standing.overage) return;
  standing.windows = standing.windows.filter(
    (window) => !isSpent(window) || window.at >= startedAt || !binds(window, model),
  );
}

export function clearLimits(standing: Standing, at: number): void {
  standing.holds = standing.holds.filter((hold) => hold.at > at);
  // With overage on, a spent window blocks nothing: it is all that keeps `auto` from a bill.
  if (standing.overage) return;
  standing.windows = standing.windows.filter((window) => window.at > at || !isSpent(window));
}

export function restraintsOf(
  standing: Standing,
  model: string | undefined,
  now: number,
): Restraints {
  const windows = standing.windows.filter(({ until }) => until > now);
  const binding = windows.filter(
    (window) => binds(window, model) || (model === undefined && mayBillDefault(standing, window)),
  );
  const spent = binding.filter(isSpent);
  const spentUntil = spent.length > 0 ? Math.max(...spent.map(({ until }) => until)) : undefined;
  const holds = standing.holds
    .filter((hold) => hold.until > now && binds(hold, model))
    .sort((a, b) => severity(b) - severity(a) || b.until - a.until);

  // With overage on, a test of a limit that still applies would succeed, and be billed.
  const blocking = [...holds.filter(({ kind }) => !onlySteers(kind)), ...spent];
  const nextTest = Math.max(...blocking.map(({ testedAt }) => testedAt + RETEST_MS));
  const canTest = !standing.overage && blocking.some(({ until }) => until > nextTest);
  const retestAt = canTest ? nextTest : undefined;
  const isDue = retestAt !== undefined && retestAt <= now;

  let hold: Hold | undefined = holds[0];
  if (isDue && spentUntil !== undefined && (!hold || onlySteers(hold.kind))) {
    hold = { kind: "quota", until: spentUntil };
  }
  return {
    windows,
    used: binding.map(({ usedFraction }) => usedFraction),
    spentUntil,
    exhausted: spentUntil !== undefined && !standing.overage && !isDue,
    hold: hold && {
      kind: hold.kind,
      until: hold.until,
      ...(hold.model !== undefined && { model: hold.model }),
      ...(retestAt !== undefined && !onlySteers(hold.kind) && { retestAt }),
    },
  };
}

/** A hold that needs a person comes before one that passes, and that before one that only steers. */
function severity({ kind }: StoredHold): number {
  if (onlySteers(kind)) return 0;
  return kind === "billing" || kind === "auth" ? 2 : 1;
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
function mayBillDefault({ overage, defaultModel }: Standing, window: StoredWindow): boolean {
  return overage && (defaultModel === undefined || binds(window, defaultModel));
}

/** Whether the reading speaks of the held models, and nothing known of them is spent. */
function heals(standing: Standing, reading: QuotaReading, at: number, hold: StoredHold): boolean {
  if (hold.kind !== "quota" || hold.at > at) return false;
  const covers = reading.windows.some(
    (window) =>
      (window.resetsAt ?? Infinity) > at &&
      (window.model === undefined ? hold.model === undefined : binds(window, hold.model)),
  );
  const isStillSpent = standing.windows.some(
    (window) => window.until > at && isSpent(window) && binds(window, hold.model),
  );
  return covers && !isStillSpent;
}
