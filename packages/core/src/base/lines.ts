/** The longest protocol line that is accepted, in characters. */
export const MAX_LINE_LENGTH = 128 * 1024 * 1024;

/**
 * Returns a function that takes text in any pieces and passes on whole lines, in linear time.
 * It throws once a line passes `maxLength`, which `node:readline` cannot do.
 */
export function splitLines(
  onLine: (line: string) => void,
  maxLength: number = MAX_LINE_LENGTH,
): (text: string) => void {
  let unfinished = "";
  return (text) => {
    let start = 0;
    for (let end = text.indexOf("\n"); end !== -1; end = text.indexOf("\n", start)) {
      const line = unfinished + text.slice(start, end);
      unfinished = "";
      start = end + 1;
      onLine(line.endsWith("\r") ? line.slice(0, -1) : line);
    }
    unfinished += text.slice(start);
    if (unfinished.length > maxLength) {
      unfinished = "";
      throw new RangeError(`a line of its output passed the limit of ${maxLength} characters`);
    }
  };
}

/** The object that a line of JSON holds, or undefined for anything else. */
export function parseJsonObject(line: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(line);
    const isObject = typeof value === "object" && value !== null && !Array.isArray(value);
    return isObject ? (value as Record<string, unknown>) : undefined;
  } catch {
    return undefined;
  }
}

/** Whether JSON can hold a value. */
export function hasJsonForm(value: unknown): boolean {
  try {
    JSON.stringify(value);
    return true;
  } catch {
    return false;
  }
}
