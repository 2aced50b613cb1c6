import { EXIT } from "../exit.ts";
import { linesOf } from "../history/message-lines.ts";
import { conversationFor, withHistory } from "../history/with-history.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { stdout } from "../terminal/output.ts";
import { oneLine } from "../terminal/text.ts";

/** `stitchwork show` */
export default function show(flags: CommonFlags, id: string | undefined): Promise<number> {
  return withHistory(flags, id, (history) => {
    const entry = conversationFor(history, id);
    const messages = history.transcript(entry.id);
    if (flags.json) {
      stdout.json({ ...entry, messages });
    } else {
      stdout.line(stdout.paint("dim", oneLine(`${entry.id} in ${entry.cwd}`)));
      for (const line of messages.flatMap(linesOf)) stdout.line(line);
    }
    return EXIT.ok;
  });
}
