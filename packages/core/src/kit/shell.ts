const WORD_PART = /[\w@%+=:,./-]|'[^']*'|"[^"\\$`]*(?:\\.[^"\\$`]*)*"|\\[^\n]/gs;
const WORD = new RegExp(`(?:${WORD_PART.source})+`, "gs");

/** A text as one word of a shell script. */
export function shellQuote(text: string): string {
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

/** The words of a line that was made by quoting them. Undefined for a line with any other syntax. */
export function shellWords(line: string): string[] | undefined {
  const words = line.match(WORD) ?? [];
  return words.join(" ") === line ? words.map(unquote) : undefined;
}

/** The words of each command that a script may run. The parser is loaded at the first call. */
export async function shellCommands(script: string): Promise<string[][]> {
  const { parseShell } = await import("./shell-script.ts");
  return parseShell(script)
    .commands.map(({ words }) => words.map(({ text }) => text))
    .filter(({ length }) => length > 0);
}

function unquote(word: string): string {
  return word.replaceAll(WORD_PART, (part) => {
    if (part.startsWith("'")) return part.slice(1, -1);
    if (!part.startsWith('"')) return part.replace(/^\\/, "");
    return part.slice(1, -1).replaceAll(/\\(?:\n|([$`"\\]))/g, "$1");
  });
}
