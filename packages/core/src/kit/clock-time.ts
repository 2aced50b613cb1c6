// Dates and clock times as people read them. A "wall" time is a local time written as if it were UTC.

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
/** A clock time this little in the past has just passed, and does not mean tomorrow. */
const JUST_PASSED_MS = 15 * MINUTE;

/** English, Spanish, Portuguese, French, German, Italian, Dutch and Russian. */
const MONTHS = [
  /^(jan(uary?|v|vier|eiro|uari)?|ene(ro)?|gen(naio)?|янв.*)$/,
  /^(feb(r.*|braio)?|f[eé]v(r.*|ereiro)?|фев.*)$/,
  /^(mar(ch|s|zo|ço)?|märz?|mrt|maart|мар.*)$/,
  /^(apr(ile?)?|a[bv]r(il)?|апр.*)$/,
  /^(mayo?|maio?|mag(gio)?|mei|ма[йя])$/,
  /^(jun(e|io?|ho)?|juin|giu(gno)?|июн.*)$/,
  /^(jul(y|io?|ho)?|juil(let)?|lug(lio)?|июл.*)$/,
  /^(aug(ust(us)?)?|ago(sto)?|août|авг.*)$/,
  /^(sep(t|ti?emb.*)?|set(t?embr.)?|сен.*)$/,
  /^(o[ck]t([ou]b.*)?|out(ubro)?|ott(obre)?|окт.*)$/,
  /^(nov(i?emb.*)?|ноя.*)$/,
  /^(d[eéi][cz](i?emb.*)?|дек.*)$/,
];

/** Hours from UTC, or a zone. Names that several regions use, such as IST, are left out. */
const ZONE_NAMES: Readonly<Record<string, number | string>> = {
  pt: "America/Los_Angeles",
  pacific: "America/Los_Angeles",
  et: "America/New_York",
  eastern: "America/New_York",
  pst: -8,
  pdt: -7,
  mst: -7,
  mdt: -6,
  cdt: -5,
  est: -5,
  edt: -4,
  bst: 1,
  cet: 1,
  cest: 2,
  eet: 2,
  eest: 3,
  msk: 3,
  sgt: 8,
  hkt: 8,
  jst: 9,
  kst: 9,
  aest: 10,
  aedt: 11,
};

/** Gives the wall time at an instant. */
type Zone = (instant: number) => number;

interface CalendarDay {
  readonly year?: number;
  /** From 0. */
  readonly month: number;
  readonly day: number;
}

/** The instant that a passage such as "Mar 3 at 5pm (Europe/Oslo)" means, when read at `now`. */
export function readClockTime(passage: string, now: number, timeZone?: string): number | undefined {
  const text = passage.toLowerCase();
  const time = timeOfDay(text);
  const dates = calendarDays(text.replaceAll(/\d{1,2}(:\d\d){1,2}|\d{1,2} ?[ap]m\b/g, "@"));
  const weekday = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"].indexOf(
    /\b(sun|mon|tue|wed|thu|fri|sat)(s|rs|day|sday|nesday|rsday|urday)?\b/.exec(text)?.[1] ?? "",
  );
  const isTomorrow = text.includes("tomorrow");
  if (time === undefined && dates.length === 0 && weekday < 0 && !isTomorrow) return undefined;

  const zone = statedZone(text) ?? namedZone(timeZone) ?? localZone;
  const today = Math.floor(zone(now) / DAY) * DAY;
  const instantsOn = (days: number[]): number[] =>
    days.flatMap((day) => instantsOf(day + (time ?? 0), zone)).sort((a, b) => a - b);

  if (dates.length > 0) {
    const thisYear = new Date(today).getUTCFullYear();
    const days = dates.flatMap(({ year, month, day }) => {
      const years = year === undefined ? [thisYear - 1, thisYear, thisYear + 1] : [year];
      return years.map((each) => Date.UTC(each, month, day));
    });
    const instants = instantsOn(days);
    const nearest = instants.toSorted((a, b) => Math.abs(a - now) - Math.abs(b - now))[0];
    return instants.find((instant) => instant >= now && instant < now + 183 * DAY) ?? nearest;
  }

  let days = [-1, 0, 1, 2, 3, 4, 5, 6, 7].map((count) => today + count * DAY);
  if (isTomorrow) days = [today + DAY];
  else if (weekday >= 0) days = days.filter((day) => new Date(day).getUTCDay() === weekday);
  else days = days.slice(0, 3);
  const next = instantsOn(days).find((instant) => instant >= now - JUST_PASSED_MS);
  return next === undefined ? undefined : Math.max(next, now);
}

/** Milliseconds after midnight. */
function timeOfDay(text: string): number | undefined {
  const match =
    /(?<![\d:+-])(\d{1,2})(?:[:.](\d\d)(?::(\d\d))?)? ?([ap])\.? ?m\b/.exec(text) ??
    /(?<![\d:+-])(\d{1,2}):(\d\d)(?::(\d\d))?/.exec(text) ??
    /(?:at|um|à) (\d{1,2})(?:[.h](\d\d)(?![.\d])| uhr)/.exec(text);
  if (!match) {
    if (text.includes("midnight")) return 0;
    return /\bnoon\b/.test(text) ? 12 * HOUR : undefined;
  }
  let hour = Number(match[1]);
  const minute = Number(match[2] ?? 0);
  if (hour > 24 || minute > 59) return undefined;
  if (match[4] === "p" || /오후|午後|下午|晚上/.test(text)) hour = (hour % 12) + 12;
  else if (match[4] === "a" || /오전|午前|上午|凌晨/.test(text)) hour %= 12;
  return hour * HOUR + minute * MINUTE + Number(match[3] ?? 0) * 1000;
}

/** Every date that the text can mean: 03/04 has two readings. */
function calendarDays(text: string): CalendarDay[] {
  const valid = (...readings: (string | number | undefined)[][]): CalendarDay[] =>
    readings
      .map(([year, month, day]) => ({
        year: year === undefined ? undefined : (Number(year) % 100) + 2000,
        month: Number(month) - 1,
        day: Number(day),
      }))
      .filter(({ month, day }) => month >= 0 && month < 12 && day >= 1 && day <= 31);

  const yearFirst =
    /(20\d\d)[-/.] ?(\d{1,2})[-/.] ?(\d{1,2})/.exec(text) ??
    /(?:(20\d\d) ?[年년] ?)?(\d{1,2}) ?[月월] ?(\d{1,2})/.exec(text);
  if (yearFirst) return valid(yearFirst.slice(1));

  for (const word of text.matchAll(/\p{L}{3,}/gu)) {
    const month = MONTHS.findIndex((pattern) => pattern.test(word[0])) + 1;
    if (month === 0) continue;
    const after = text.slice(word.index + word[0].length);
    const day =
      /\b(\d{1,2})(?:st|nd|rd|th|er|\.)?[ -](?:de |of )?$/.exec(text.slice(0, word.index)) ??
      /^\.? (\d{1,2})(?!\d)/.exec(after);
    if (day) return valid([/^.{0,24}?\b(20\d\d)\b/.exec(after)?.[1], month, day[1]]);
  }

  const numeric =
    /\b(\d{1,2})[/.-](\d{1,2})[/.-](20\d\d|\d\d)\b/.exec(text) ??
    /\b(\d{1,2})[/.-](\d{1,2})\.?,? (?:at )?@/.exec(text);
  if (!numeric) return [];
  const [, first, second, year] = numeric;
  const [monthFirst, dayFirst] = [
    [year, first, second],
    [year, second, first],
  ];
  if (numeric[0].includes("/")) return valid(monthFirst, dayFirst);
  // 03-04 is a year-first date without its year. Dots, or a year at the end, put the day first.
  const isMonthFirst = year === undefined && numeric[0].includes("-");
  return (isMonthFirst ? valid(monthFirst, dayFirst) : valid(dayFirst, monthFirst)).slice(0, 1);
}

/** Whether a passage names the zone of its clock time. */
export function statesZone(passage: string): boolean {
  return statedZone(passage.toLowerCase()) !== undefined;
}

function statedZone(text: string): Zone | undefined {
  for (const [name] of text.matchAll(/\b[a-z]{2,10}(\/[a-z][\w+-]+){1,2}/g)) {
    const zone = namedZone(name);
    if (zone) return zone;
  }
  const offset = /(?:utc|gmt|:\d\d) ?([+-])(\d{1,2}):?(\d\d)?\b/.exec(text);
  if (offset) {
    const hours = Number(offset[2]) + Number(offset[3] ?? 0) / 60;
    return fixedZone(offset[1] === "-" ? -hours : hours);
  }
  if (/\b(utc|gmt)\b|\dz\b/.test(text)) return fixedZone(0);
  const word = /(?:\d|\d ?[ap]\.?m\.?|midnight|noon) \(?(?![ap]m\b)([a-z]{2,7})\b\)?/g;
  const name = [...text.matchAll(word)].find(([, each = ""]) => Object.hasOwn(ZONE_NAMES, each));
  const known = ZONE_NAMES[name?.[1] ?? ""];
  return typeof known === "number" ? fixedZone(known) : namedZone(known);
}

function fixedZone(hours: number): Zone {
  return (instant) => instant + hours * HOUR;
}

function localZone(instant: number): number {
  return instant - new Date(instant).getTimezoneOffset() * MINUTE;
}

function namedZone(timeZone: string | undefined): Zone | undefined {
  if (timeZone === undefined) return undefined;
  try {
    const format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
    return (instant) => {
      const [, sign, hours, minutes] = /GMT([+-])(\d\d):(\d\d)/.exec(format.format(instant)) ?? [];
      const offset = Number(hours ?? 0) * HOUR + Number(minutes ?? 0) * MINUTE;
      return sign === "-" ? instant - offset : instant + offset;
    };
  } catch {
    return undefined;
  }
}

/** A wall time happens twice when clocks go back. One that they skip is read with the old offset. */
function instantsOf(wall: number, zone: Zone): number[] {
  const guesses = [wall - DAY, wall + DAY].map((near) => wall - (zone(near) - near));
  const exact = guesses.filter((instant) => zone(instant) === wall);
  return exact.length > 0 ? exact : guesses.slice(0, 1);
}
