// Parsers for the values of flags.
import { InvalidArgumentError } from "commander";

/** 0, 1, 2 and so on, up to what a timer can take. */
export function wholeNumber(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number.");
}

/** A TCP port, or 0 for any free one. */
export function port(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a port from 0 to 65535.");
}

/** Any number above 0. */
export function positiveNumber(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("Give a number above 0.");
}

const SECONDS_IN: Readonly<Record<string, number>> = { "": 1, s: 1, m: 60, h: 3600, d: 86_400 };

/** `90`, `10m`, `2h` or `1h30m` as seconds, and `none` as false. */
export function duration(given: string): number | false {
  const text = given.trim().toLowerCase();
  if (text === "none") return false;
  const parts = [...text.matchAll(/(\d*\.?\d+) ?([smhd]|$) ?/gy)];
  const seconds = parts.reduce(
    (sum, [, amount, unit = ""]) => sum + Number(amount) * (SECONDS_IN[unit] ?? 0),
    0,
  );
  if (seconds > 0 && parts.map(([part]) => part).join("") === text) return seconds;
  throw new InvalidArgumentError("Give seconds, or a time such as 10m or 2h, or none.");
}

/** `a,b`. A repeated flag adds to the list. */
export function commaList(text: string, before: string[] = []): string[] {
  return [...before, ...text.split(/[\s,]+/).filter(Boolean)];
}

/** One of some words. */
export function choice(words: readonly string[]): (text: string) => string {
  return (text) => {
    if (words.includes(text)) return text;
    throw new InvalidArgumentError(`Give one of ${words.join(", ")}.`);
  };
}

/** Collects the values of a flag that may be given more than once. */
export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}
