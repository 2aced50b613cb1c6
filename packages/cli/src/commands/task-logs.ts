import type { Message } from "@stitchwork/core";
import { hasEnded } from "@stitchwork/tasks/read";

import { EXIT } from "../exit.ts";
import { linesOf } from "../history/message-lines.ts";
import { type CommonFlags, configFor } from "../open-gateway.ts";
import { FollowedConversation } from "../tasks/followed-conversation.ts";
import { lookAt } from "../tasks/project-tasks.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { oneLine } from "../terminal/text.ts";
import "../quick-start.ts";

const FOLLOW_MS = 300;

/** `stitchwork task logs` */
export default async function logs(
  flags: CommonFlags & { follow?: boolean },
  given: string,
): Promise<number> {
  const { tasks, id } = await lookAt(flags, given);
  const conversation = new FollowedConversation(configFor(flags));
  const printed = new Set<string>();
  try {
    for (let timeoutMs = 0; ; timeoutMs = FOLLOW_MS) {
      const [task] = await tasks.reader.wait([id], { timeoutMs });
      if (!task) return EXIT.ok;
      const isLast =
        !flags.follow || hasEnded(task) || tasks.reader.orphans().some((row) => row.task.id === id);
      const messages = conversation.read(task.sessionId);
      const news = (isLast ? messages : settledPart(messages)).filter(
        (message) => !printed.has(message.id),
      );
      for (const message of news) printed.add(message.id);
      if (!flags.json) for (const line of news.flatMap(linesOf)) stdout.line(line);
      if (!isLast) continue;

      if (flags.json) stdout.json({ messages });
      if (task.sessionId && messages.length === 0) {
        stderr.warn("The history does not have its conversation.");
      }
      stderr.line(oneLine(`The task is ${task.state}. ${task.reason?.split("\n", 1)[0] ?? ""}`));
      return EXIT.ok;
    }
  } finally {
    conversation.close();
  }
}

/** The last words may still grow, and a tool's lines depend on how it ends. */
function settledPart(messages: readonly Message[]): readonly Message[] {
  const open = messages.findIndex(
    (message) =>
      (message.role === "tool" && message.status === "running") ||
      (message.role === "assistant" && message === messages.at(-1)),
  );
  return open < 0 ? messages : messages.slice(0, open);
}
