import type { Message } from "@stitchwork/core";
import { formatTime } from "@stitchwork/core/base";
import { occasionOf, planText } from "@stitchwork/core/transcript";

import { EXIT } from "../exit.ts";
import { conversationFor, shortId, withHistory } from "../history/with-history.ts";
import type { CommonFlags } from "../open-gateway.ts";
import { callLines } from "../run/call-lines.ts";
import { summarize } from "../run/summary.ts";
import { stdout } from "../terminal/output.ts";
import { clean, oneLine, plural } from "../terminal/text.ts";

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

function linesOf(message: Message): string[] {
  const dim = (text: string): string => stdout.paint("dim", text);
  switch (message.role) {
    case "user": {
      const images = message.attachments?.length && plural(message.attachments.length, "image");
      const facts = [formatTime(message.at, Date.now()), occasionOf(message), images].filter(
        Boolean,
      );
      return [
        "",
        `${stdout.paint("cyan", "You")} ${dim(oneLine(facts.join(" · ")))}`,
        indented(message.text),
        "",
      ];
    }
    case "assistant":
      return [stdout.paint("bold", oneLine(message.agent ?? "agent")), indented(message.text)];
    case "tool":
      return callLines(message, stdout, stdout.columns - 1);
    case "plan":
      return [dim(indented(planText(message.steps)))];
    case "notice":
      return message.topic === "request" ? [] : [dim(`· ${oneLine(message.text)}`)];
    case "end":
      return [
        `${summarize(message.result, stdout)} ${dim(`· turn ${shortId(message.result.id)}`)}`,
      ];
    default:
      return [];
  }
}

/** No line of a message starts at the margin, where it could pass for another speaker's. */
function indented(text: string): string {
  return clean(text)
    .trimEnd()
    .replaceAll(/^(?=.)/gm, "  ");
}
