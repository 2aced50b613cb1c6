const TITLE_LENGTH = 72;

/** A prompt's first line, short enough for a list and for a commit. */
export function titleOf(prompt: string): string {
  const line = (/\S.*/.exec(prompt)?.[0] ?? "")
    .slice(0, 4 * TITLE_LENGTH)
    .replaceAll(/[\p{Cc}\s]+/gu, " ")
    .trim();
  return line.length > TITLE_LENGTH ? `${line.slice(0, TITLE_LENGTH - 1).toWellFormed()}…` : line;
}
