import { EXIT } from "../exit.ts";
import { warnOfGaps } from "../history/gaps.ts";
import { withHistory } from "../history/with-history.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { stdout, type Style } from "../terminal/output.ts";
import { reveal } from "../terminal/text.ts";

const COLOURS: Readonly<Record<string, Style>> = { "+": "green", "-": "red", "@": "cyan" };

/** `stitchwork diff` */
export default function diff(flags: CommonFlags, id: string | undefined): Promise<number> {
  return withHistory(flags, id, async (history) => {
    const { bytes, ...found } = await history.diff(id);
    warnOfGaps(found);
    if (flags.json) stdout.json(found);
    // What is piped may be applied, so every byte counts.
    else if (!process.stdout.isTTY) stdout.write(bytes);
    else stdout.write(reveal(found.patch).replaceAll(/^.+$/gm, coloured));
    return EXIT.ok;
  });
}

function coloured(line: string): string {
  if (/^(\+\+\+ |--- |[a-z])/.test(line)) return stdout.paint("bold", line);
  const style = COLOURS[line.charAt(0)];
  return style ? stdout.paint(style, line) : line;
}
