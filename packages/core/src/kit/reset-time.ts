import { readClockTime, statesZone } from "./clock-time.ts";

/** How far past a cue the time may stand. */
const REACH = 120;
const MAX_CUES = 12;
const MAX_WAIT_MS = 400 * 86_400_000;

/** A time counts only after one of these, so that a log line's own timestamp does not. */
const STATED_RESET =
  /reset|regain|renew|refresh|replenish|resum|restor|lift|until|available|again|come back|unlock|cool[ -]?down|r[ée]initialis|restablec|redefini|zurückgesetzt/gi;
/** A hint for the next request, which says less than a stated reset. */
const RETRY_HINT = /retry|wait/gi;
/** Languages that put the verb after the time. */
const TRAILING_CUE = /重置|恢复|リセット|초기화|재설정/;

/** A full stop ends nothing in "Jun. 3", "a.m. PST" or "3. Juni 2026". */
const PASSAGE_END = /(?<!\b[A-Z]\w\w|[ap]\.m)\. (?![AP]M|\p{L}+\.? 20\d\d)[A-Z]|, ?"|[{}]/u;

const UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(ms|millis(econds?)?)$/, 1],
  [/^(s|secs?|second[eo]?s?|segundos?|sekunden?)$/, 1000],
  [/^(m|mins?|minut(e|es|en|os?))$/, 60_000],
  [/^(h|hrs?|hours?|horas?|heures?|stunden?)$/, 3_600_000],
  [/^(d|days?|d[ií]as?|jours?|tag(en?)?)$/, 86_400_000],
  [/^(w|weeks?)$/, 604_800_000],
];

/** The time at which a one-line message says that its limit lifts. */
export function findReset(text: string, now: number, timeZone?: string): number | undefined {
  const barEpoch = /\| ?(\d{10}|\d{13})\b/.exec(text)?.[1];
  if (barEpoch) return fromEpoch(barEpoch);

  const trailing = text.search(TRAILING_CUE);
  const stated = passagesAfter(text, STATED_RESET);
  const hinted = passagesAfter(text, RETRY_HINT);
  const trailed = trailing < 0 ? [] : [text.slice(Math.max(0, trailing - 40), trailing + 40)];
  const groups = [stated, hinted, trailed];
  const readClock = (passage: string): number | undefined => readClockTime(passage, now, timeZone);
  const sureReaders = [
    readInstant,
    (passage: string) => readDelay(passage, now),
    (passage: string) => (statesZone(passage) ? readClock(passage) : undefined),
  ];
  // A clock time with no zone may be the vendor's, so anything else comes before it.
  for (const readers of [sureReaders, [readClock]]) {
    for (const passages of groups) {
      const time = readers.flatMap((read) => passages.map(read)).find(Number.isFinite);
      if (time !== undefined) return time;
    }
  }
  return undefined;
}

/** What follows each cue, up to the end of its sentence or JSON value. */
function passagesAfter(text: string, cues: RegExp): string[] {
  return [...text.matchAll(cues)].slice(0, MAX_CUES).map((cue) => {
    const passage = text.slice(cue.index, cue.index + REACH);
    const end = passage.search(PASSAGE_END);
    return end < 0 ? passage : passage.slice(0, end);
  });
}

function fromEpoch(digits: string): number {
  return digits.length === 10 ? Number(digits) * 1000 : Number(digits);
}

/** An epoch, or an ISO time with its offset. */
function readInstant(passage: string): number | undefined {
  const epoch = /^[a-z_ -]{0,30}["':= ]{1,5}([12]\d{9}|[12]\d{12})\b/i.exec(passage)?.[1];
  if (epoch) return fromEpoch(epoch);
  const iso = /\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)/i.exec(passage)?.[0];
  return iso ? Date.parse(iso.toUpperCase()) : undefined;
}

/** "in 2 hours and 5 minutes", "after 1h30m", `retryDelay: "40s"` or `Retry-After: 40`. */
function readDelay(passage: string, now: number): number | undefined {
  const text = passage
    .toLowerCase()
    .replaceAll(/\b(an?|one) (?=second|minute|hour|day|week)/g, "1 ");
  const lead =
    /(?:\b(?:in|after|for|wait|en|em|dans)|after|delay|seconds|ms)["':= ]{1,5}(?:(?:about|around|approx\w*\.?|roughly|under|less than|at least|another) |~ ?)?(?=\d)/.exec(
      text,
    );
  if (!lead) return undefined;
  const rest = text.slice(lead.index + lead[0].length);

  let total: number | undefined;
  for (const [, amount, name = ""] of rest.matchAll(
    /(\d+(?:\.\d+)?) ?([a-zí]+)(?:\(s\))?,? ?(?:and )?/gy,
  )) {
    const unit = UNITS.find(([pattern]) => pattern.test(name))?.[1];
    if (unit === undefined) break;
    total = (total ?? 0) + Number(amount) * unit;
  }
  const timer = lead[0].startsWith("in") ? /^(\d+):(\d\d):(\d\d)/.exec(rest) : null;
  if (timer) total = (Number(timer[1]) * 3600 + Number(timer[2]) * 60 + Number(timer[3])) * 1000;
  // A field or a header, whose name gives the unit.
  const bare =
    /[:=]/.test(lead[0]) || text.startsWith("retry")
      ? /^\d+(\.\d+)?(?![\d:/-]| ?[ap]m)/.exec(rest)
      : null;
  if (bare) total ??= Number(bare[0]) * (lead[0].startsWith("ms") ? 1 : 1000);

  return total === undefined || total > MAX_WAIT_MS ? undefined : now + Math.round(total);
}
