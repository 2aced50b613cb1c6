import type { Prompt } from "../adapter/adapter.ts";
import type { CurrentConversation } from "../agents/session-conversation.ts";
import { type Attachment, MAX_ATTACHED_LENGTH, MAX_ATTACHMENTS } from "../model/input.ts";
import type { Message } from "../model/message.ts";
import { ChangeTracker } from "../workspace/change-tracker.ts";
import { writeHandover } from "./handover.ts";
import { schemaRequest } from "./structured-output.ts";
import type { TurnHost } from "./turn-host.ts";

const UNHEARD =
  "The user said this in the last turn, which was cut short, perhaps before you could read it:";

/** A prompt, and what of the user's could not go into it. */
export interface ComposedPrompt extends Prompt {
  readonly warnings: readonly string[];
}

/** What a check has asked for, and of which conversation. */
export interface FollowUp {
  readonly request: string;
  readonly conversation: CurrentConversation | undefined;
}

/** Writes what the agent of one attempt is told: the task, and all that it does not yet know. */
export async function composePrompt(
  host: TurnHost,
  current: CurrentConversation,
  progress: { isFirst: boolean; followUp: FollowUp | undefined; tracker: ChangeTracker },
): Promise<ComposedPrompt> {
  const { followUp } = progress;
  const { knowsHistory } = host.conversation;
  if (followUp?.conversation === current && knowsHistory) {
    return { text: followUp.request, attachments: [], warnings: [] };
  }

  const needsPast = host.past.exists && !knowsHistory;
  const all =
    needsPast || !progress.isFirst ? host.past.messages(needsPast ? undefined : host.id) : [];
  // The turn's own prompt, and what was steered into it, are the task.
  const isTask = (message: Message): boolean =>
    message.role === "user" &&
    message.turnId === host.id &&
    (!message.via || message.via === "steering");
  const steering = all
    .filter(isTask)
    .filter((message) => message.role === "user")
    .filter(({ via }) => via);
  const unheard = knowsHistory && host.past.exists ? host.past.unheard() : [];
  const task = [
    ...unheard.map(({ text, via }) => (via === "undo" ? text : `${UNHEARD}\n${text}`)),
    host.input.prompt,
    ...steering.map(({ text }) => text),
  ].join("\n\n");

  const { changes } = await progress.tracker.changes();
  const handover = writeHandover(
    { messages: all.filter((message) => !isTask(message)), changes, task },
    (whole) => host.shareWithAgent(whole),
  );

  const {
    schema,
    settings: { verify },
  } = host.session();
  const parts = [
    knowsHistory ? undefined : current.preamble,
    handover.text,
    verify && `The work is done when this command passes. It is run when you finish: ${verify}`,
    schema && !current.options.schema ? schemaRequest(schema) : undefined,
    followUp?.request,
  ];
  const { adapter } = current.open;
  const given = [handover, ...unheard, host.input, ...steering].flatMap(
    ({ attachments = [] }) => attachments,
  );
  const images = given.filter(
    ({ mediaType }) => adapter.capabilities.audio || !/^audio\//i.test(mediaType),
  );
  const attachments = adapter.capabilities.images ? newestThatFit(images) : [];
  const warnings = [
    handover.cutsUser &&
      `Your earlier messages were too long to hand to ${adapter.id} whole. It was told to read the rest from a file.`,
    images.length < given.length &&
      `${adapter.id} takes no audio, so it did not hear the attachments.`,
    attachments.length < images.length &&
      (adapter.capabilities.images
        ? `${adapter.id} was given only the latest ${attachments.length} of the ${images.length} images.`
        : `${adapter.id} takes no images, so it did not see the attachments.`),
  ];
  return {
    text: parts.filter(Boolean).join("\n\n"),
    attachments,
    warnings: warnings.filter((each) => each !== false),
  };
}

export function newestThatFit(images: readonly Attachment[]): Attachment[] {
  let room = MAX_ATTACHED_LENGTH;
  const newestFirst = images.slice(-MAX_ATTACHMENTS).reverse();
  return newestFirst.filter(({ data }) => (room -= data.length) >= 0).reverse();
}
