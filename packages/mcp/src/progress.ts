import type { GatewayEvent } from "@stitchwork/core";

import type { Call } from "./tool.ts";

const PACE_MS = 250;
const HEARTBEAT_MS = 5000;
const MAX_LENGTH = 200;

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
  let news: string | undefined = "Started.";
  let said = "";
  const report = (): void => {
    const now = Date.now();
    if (news === undefined && now - sentAt < HEARTBEAT_MS) return;
    const text = news ?? `Still working after ${Math.round((now - startedAt) / 1000)} s.`;
    const message = text.slice(0, MAX_LENGTH).toWellFormed();
    const params = { progressToken, progress: ++progress, message };
    request.notify({ method: "notifications/progress", params }).catch(() => {});
    sentAt = now;
    news = undefined;
  };

  const stopListening = gateway.on("event", (event) => {
    if (event.turnId !== turnId) return;
    if (event.type === "text") news = said = (said + event.text).slice(-MAX_LENGTH);
    else news = describe(event) ?? news;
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

/** One line for people about an event, if it is worth one. */
export function describe(event: GatewayEvent): string | undefined {
  switch (event.type) {
    case "attempt":
      return `Running on ${event.agent}.`;
    case "failover":
      return `${event.from} stopped (${event.failure.kind}), so ${event.to} goes on.`;
    case "retry":
      return `Retrying: ${event.failure.message}`;
    case "waiting":
      return `Waiting until ${new Date(event.until).toISOString()}. ${event.reason}`;
    case "warning":
      return event.message;
    case "tool":
      return event.title;
    case "permission_requested":
      return `Waiting for permission: ${event.request.title}`;
    default:
      return undefined;
  }
}
