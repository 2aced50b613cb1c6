import type { ConversationStore, MessageBody } from "@stitchwork/core";

import { TEST } from "./script.ts";

const TASK = "Fix the retry test";
const MESSAGES: MessageBody[] = [
  { role: "user", text: TASK },
  { role: "assistant", text: "It times out, so I could give it longer." },
  { role: "user", text: "No, leave the test alone. The wait is what is wrong." },
  { role: "tool", ...TEST, status: "failed", exitCode: 1, output: "retry: timed out after 5 s" },
];
const RESETS_IN_MS = 134 * 60_000;

/** A stand-in's record of one conversation, which has just stopped at a spent plan. */
export function spentConversation(): ConversationStore {
  const at = Date.now();
  const failure = {
    kind: "quota",
    message: "The plan is spent.",
    resetsAt: at + RESETS_IN_MS,
  } as const;
  return {
    list: () => [{ id: "demo", updatedAt: at, firstPrompt: TASK, limit: { failure, at } }],
    read: () => MESSAGES,
  };
}
