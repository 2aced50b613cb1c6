import type { Message } from "@stitchwork/core";
import { formatTime } from "@stitchwork/core/base";
import { occasionOf, planText } from "@stitchwork/core/transcript";

import { callLines } from "../run/call-lines.ts";
import { summarize } from "../run/summary.ts";
import { stdout } from "../terminal/output.ts";
import { indented, oneLine, plural } from "../terminal/text.ts";
import { shortId } from "./with-history.ts";

/** A message as people read it. */
export function linesOf(message: Message): string[] {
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
