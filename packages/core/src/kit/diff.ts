/** The lines of a text as a tool action's `diff` has them: each behind a `+` or a `-`. */
export function diffLines(sign: "+" | "-", text: string | undefined): string[] {
  const lines = text ? text.replace(/\n$/, "").split("\n") : [];
  return lines.map((line) => sign + line);
}
