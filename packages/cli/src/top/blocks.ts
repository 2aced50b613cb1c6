import type { Message, ToolAction, ToolMessage } from "@stitchwork/core";
import { occasionOf, planText, traitsOf } from "@stitchwork/core/transcript";

/** A labelled text on the screen. Its words are as the agent gave them, and not yet safe to show. */
export interface Block {
  readonly kind:
    | "user"
    | "assistant"
    | "thinking"
    | "tool call"
    | "tool result"
    | "tool error"
    | "plan"
    | "permission"
    | "notice"
    | "error";
  readonly title?: string;
  readonly text: string;
}

/** How a message is shown. */
export function blocksOf(message: Message): Block[] {
  switch (message.role) {
    case "user": {
      const media = message.attachments?.map(({ mediaType }) => `[attachment: ${mediaType}]`) ?? [];
      return [
        { kind: "user", title: occasionOf(message), text: [message.text, ...media].join("\n") },
      ];
    }
    case "assistant":
      return [{ kind: "assistant", text: message.text }];
    case "thought":
      return [{ kind: "thinking", text: message.text }];
    case "tool":
      return toolBlocks(message);
    case "plan":
      return [{ kind: "plan", text: planText(message.steps) }];
    case "notice": {
      const { topic, text } = message;
      if (topic === "attempt") return [];
      return [
        { kind: topic === "request" || topic === "permission" ? "permission" : "notice", text },
      ];
    }
    case "end": {
      const { failure } = message.result;
      if (!failure) return [];
      const kind = failure.kind === "cancelled" ? "notice" : "error";
      return [{ kind, title: traitsOf(failure.kind).label, text: failure.message }];
    }
  }
}

function toolBlocks(call: ToolMessage): Block[] {
  const { title, status, output = "" } = call;
  const asked: Block = { kind: "tool call", title, text: inputOf(call) };
  if (status === "running") return [asked];
  if (status === "completed") return [asked, { kind: "tool result", title, text: output }];
  return [
    asked,
    {
      kind: "tool error",
      title: status === "failed" ? title : `${title} (${status})`,
      text: output,
    },
  ];
}

function inputOf({ input, diff, paths }: ToolAction): string {
  if (diff) return diff;
  if (input == null) return paths?.join("\n") ?? "";
  if (typeof input !== "object") return asText(input);
  return Object.entries(input)
    .map(([name, value]) => `${name}: ${asText(value)}`)
    .join("\n");
}

function asText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}
