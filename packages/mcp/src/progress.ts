import type { Message } from "@stitchwork/core";
import { MessageFold } from "@stitchwork/core/transcript";

import type { Call } from "./tool.ts";

const PACE_MS = 250;
const HEARTBEAT_MS = 5000;
const MAX_LENGTH = 200;
const REPORTED = ["assistant", "tool", "notice"];

/** Tells a client that asked for progress how a turn is going, for as long as `wait` lasts. */
export async function withProgress<Result>(
  { gateway, request }: Call,
  turnId: string,
  wait: () => Promise<Result>,
): Promise<Result> {
  const progressToken = request._meta?.progressToken;
  if (progressToken === undefined) return wait();

  const startedAt = Date.now();
  let progress = 0;
  let sentAt = 0;
  let news: Message | undefined;
  const report = (): void => {
    const now = Date.now();
    const line = progress === 0 ? "Started." : news && headline(news);
    if (line === undefined && now - sentAt < HEARTBEAT_MS) return;
    const text = line ?? `Still working after ${Math.round((now - startedAt) / 1000)} s.`;
    const message = text.slice(0, MAX_LENGTH).toWellFormed();
    const params = { progressToken, progress: ++progress, message };
    request.notify({ method: "notifications/progress", params }).catch(() => {});
    sentAt = now;
    news = undefined;
  };

  const fold = new MessageFold();
  const stopListening = gateway.on("event", (event) => {
    if (event.turnId !== turnId) return;
    news = fold.add(event).findLast(({ role }) => REPORTED.includes(role)) ?? news;
  });
  const timer = setInterval(report, PACE_MS);
  report();
  try {
    return await wait();
  } finally {
    clearInterval(timer);
    stopListening();
  }
}

/** The line that a client shows for a message, if it is worth one. */
function headline(message: Message): string | undefined {
  if (message.role === "tool") return message.title;
  if (message.role === "assistant") return message.text.slice(-MAX_LENGTH) || undefined;
  return message.role === "notice" ? message.text : undefined;
}
