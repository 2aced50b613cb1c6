const KEPT_LINES = 100;
const QUOTED_LENGTH = 60;
/** Reservations lapse, imports are read again, and the rest count nothing. */
const COUNTS_NOTHING = /"type" ?: ?"(reserve|release|hold|reading|clear|import)"/;
const STATED_TIME = /"ts" ?: ?"?(\d{13})\b/;

/** A line's beginning, and the latest time at which it can have been written, once that is known. */
export type CorruptLine = [quote: string, at: number | null];

/** The lines that could not be read, for as long as they might have counted. */
export class CorruptLines {
  #lines: CorruptLine[];

  constructor(saved: CorruptLine[] = []) {
    this.#lines = saved;
  }

  add(line: string): void {
    if (COUNTS_NOTHING.test(line)) return;
    const stated = STATED_TIME.exec(line)?.[1];
    // The latest are the ones that can still be in the window.
    if (this.#lines.length >= KEPT_LINES) this.#lines.shift();
    this.#lines.push([line.slice(0, QUOTED_LENGTH), stated ? Number(stated) : null]);
  }

  /** A line that states no time is no newer than the entry after it. */
  dateBy(ts: number): void {
    for (const line of this.#lines) line[1] ??= ts;
  }

  /** Forgets the lines at or before `floor`, and returns the rest. */
  after(floor: number): CorruptLine[] {
    this.#lines = this.#lines.filter(([, at]) => (at ?? Infinity) > floor);
    return this.#lines;
  }

  describe(floor: number): string | undefined {
    const lines = this.after(floor);
    if (!lines[0]) return undefined;
    const count = lines.length === KEPT_LINES ? `at least ${KEPT_LINES}` : lines.length;
    const what = lines.length === 1 ? "a damaged line" : `${count} damaged lines`;
    return `The ledger has ${what}, so some use may not be counted. Correct or remove the line that begins: ${lines[0][0]}`;
  }
}
