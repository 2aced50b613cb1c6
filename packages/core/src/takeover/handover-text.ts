import { GO_ON } from "../model/conversation.ts";
import { parseInput } from "../model/schemas/parse.ts";
import { turnInputSchema } from "../model/schemas/request.ts";
import { CallContext } from "../sessions/call-context.ts";
import { readConversation } from "../sessions/conversations.ts";
import { writeHandover } from "../turn/handover.ts";
import { newestThatFit } from "../turn/prompts.ts";
import type { HandoverRequest, HandoverText } from "./api.ts";

/** What the next agent is told of a conversation. `save` keeps what does not fit. */
export async function handoverOf(
  context: CallContext,
  { from, prompt }: HandoverRequest,
  save?: (whole: string) => string,
): Promise<HandoverText> {
  const messages = await readConversation(context, from, undefined);
  const task = parseInput(turnInputSchema, { prompt: prompt ?? GO_ON }).prompt;
  const {
    text,
    attachments: images,
    cutsUser,
  } = writeHandover({ messages, changes: [], task }, save);
  const attachments = newestThatFit(images);
  const warnings = [
    cutsUser &&
      `Your messages were too long to hand over whole.${save ? " The agent is told to read the rest from a file." : ""}`,
    attachments.length < images.length &&
      `Only the latest ${attachments.length} of the ${images.length} images are handed over.`,
  ];
  return { text, attachments, warnings: warnings.filter((each) => each !== false) };
}
