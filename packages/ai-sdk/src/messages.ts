// The AI SDK's messages as a history and one turn's input.
import {
  type LanguageModelV4FilePart as FilePart,
  type LanguageModelV4Message as SdkMessage,
  type LanguageModelV4Prompt,
  type LanguageModelV4ToolResultOutput as ToolOutput,
  UnsupportedFunctionalityError,
} from "@ai-sdk/provider";
import type { Attachment, MessageBody, ToolMessage, UserMessage } from "@stitchwork/core";
import { imageTypeOf } from "@stitchwork/core/base";
import { GO_ON } from "@stitchwork/core/transcript";

type Part = Exclude<SdkMessage["content"], string>[number];

const TEXT_TYPE = /^text\b|[/+](json|xml|yaml)\b/;

/** A call's messages, divided where the agent comes in. */
export interface Exchange {
  readonly history: MessageBody[];
  /** The ids of the tool calls in the history. */
  readonly callIds: string[];
  /** What the user has said since the last answer. */
  readonly asked: UserMessage[];
}

export function exchangeOf(prompt: LanguageModelV4Prompt): Exchange {
  const spoken = prompt.filter((message) => message.role !== "system");
  const parts = spoken.flatMap(({ content }): Part[] => content);
  const outputs = new Map(
    parts.flatMap((part) => (part.type === "tool-result" ? [[part.toolCallId, part.output]] : [])),
  );
  const messages = spoken.flatMap(({ role, content }) =>
    role === "user" ? userMessage(content) : content.flatMap((part) => answerOf(part, outputs)),
  );
  const start = messages.findLastIndex(({ role }) => role !== "user") + 1;
  return {
    history: messages.slice(0, start),
    callIds: parts.flatMap((part) => (part.type === "tool-call" ? part.toolCallId : [])),
    asked: messages.slice(start) as UserMessage[],
  };
}

export function inputOf({ history, asked }: Exchange): {
  prompt: string;
  attachments: Attachment[];
} {
  const attachments = asked.flatMap((message) => message.attachments ?? []);
  const prompt = asked.map(({ text }) => text).join("\n\n");
  if (asked.length === 0 && history.length > 0) return { prompt: GO_ON, attachments };
  const isImageAlone = prompt.trim() === "" && attachments.length > 0;
  return { prompt: isImageAlone ? "See the attached image." : prompt, attachments };
}

function userMessage(parts: readonly Part[]): UserMessage {
  const pieces = parts.flatMap((part): (string | Attachment)[] => {
    if (part.type === "text") return [part.text];
    return part.type === "file" ? [contentOf(part)] : [];
  });
  return {
    role: "user",
    text: pieces.filter((piece) => typeof piece === "string").join("\n\n"),
    attachments: pieces.filter((piece) => typeof piece !== "string"),
  };
}

function contentOf({ data, mediaType, filename }: FilePart): string | Attachment {
  const asText = (text: string): string => (filename ? `${filename}:\n${text}` : text);
  if (data.type === "text") return asText(data.text);
  if (data.type === "data") {
    const bytes =
      typeof data.data === "string" ? Buffer.from(data.data, "base64") : Buffer.from(data.data);
    const imageType = imageTypeOf(bytes);
    if (imageType) return { mediaType: imageType, data: bytes.toString("base64") };
    if (TEXT_TYPE.test(mediaType)) return asText(bytes.toString());
  }
  throw new UnsupportedFunctionalityError({
    functionality: `files of type ${mediaType}`,
    message: `An agent takes text, and PNG, JPEG, WebP and GIF images, but not this ${mediaType}. Save it in the project, and name it in the prompt.`,
  });
}

function answerOf(part: Part, outputs: ReadonlyMap<string, ToolOutput>): MessageBody[] {
  if (part.type === "text") return [{ role: "assistant", text: part.text }];
  if (part.type === "reasoning") return [{ role: "thought", text: part.text }];
  if (part.type !== "tool-call") return [];
  const { toolName: name, input, toolCallId } = part;
  const title = `${name} ${JSON.stringify(input ?? {})}`;
  return [{ role: "tool", kind: "other", name, title, ...endingOf(outputs.get(toolCallId)) }];
}

function endingOf(result: ToolOutput | undefined): Pick<ToolMessage, "status" | "output"> {
  if (!result) return { status: "stopped" };
  if (result.type === "execution-denied") return { status: "denied", output: result.reason };
  const value =
    result.type === "content"
      ? result.value.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n")
      : result.value;
  return {
    status: result.type.startsWith("error") ? "failed" : "completed",
    output: typeof value === "string" ? value : JSON.stringify(value),
  };
}
