import { stdout, type Style } from "../terminal/output.ts";
import { reveal } from "../terminal/text.ts";

const COLOURS: Readonly<Record<string, Style>> = { "+": "green", "-": "red", "@": "cyan" };

export function printPatch({ patch, bytes }: { patch: string; bytes: Uint8Array }): void {
  // What is piped may be applied, so every byte counts.
  stdout.write(process.stdout.isTTY ? reveal(patch).replaceAll(/^.+$/gm, coloured) : bytes);
}

function coloured(line: string): string {
  if (/^(\+\+\+ |--- |[a-z])/.test(line)) return stdout.paint("bold", line);
  const style = COLOURS[line.charAt(0)];
  return style ? stdout.paint(style, line) : line;
}
