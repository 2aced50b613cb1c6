// Runs one of the caller's tools, and words its output for the model.
import type { ToolReply } from "../agents/tool-connection.ts";
import type { HostTool, ToolCallOptions } from "../model/tools.ts";

/** What the AI SDK's `toModelOutput` gives. */
type ModelOutput =
  | { readonly type: "text" | "json" | "error-text" | "error-json"; readonly value: unknown }
  | { readonly type: "execution-denied"; readonly reason?: string }
  | { readonly type: "content"; readonly value: readonly OutputPart[] };

interface OutputPart {
  readonly type: string;
  readonly text?: string;
  readonly mediaType?: string;
  readonly data?: string | { readonly data?: string | Uint8Array };
}

export async function runTool(
  tool: HostTool,
  input: unknown,
  options: ToolCallOptions,
): Promise<ToolReply> {
  const output = await lastOf(await tool.execute?.(input, options), options.signal);
  if (!tool.toModelOutput) return textReply(output);

  const call = { toolCallId: options.toolCallId, input, output };
  const shown = (await tool.toModelOutput(call)) as ModelOutput;
  if (shown.type === "content") return { content: shown.value.map(contentOf) };
  if (shown.type === "execution-denied") return errorReply(shown.reason ?? "The call was denied.");
  return shown.type.startsWith("error") ? errorReply(shown.value) : textReply(shown.value);
}

export function errorReply(value: unknown): ToolReply {
  return { ...textReply(value), isError: true };
}

function textReply(value: unknown): ToolReply {
  const text = typeof value === "string" ? value : JSON.stringify(value ?? null, withBigInts);
  // Half of a surrogate pair is not JSON to every agent.
  return { content: [{ type: "text", text: text.toWellFormed() }] };
}

/** The tool has done its work by now, and an error would make the model call it again. */
function withBigInts(_key: string, value: unknown): unknown {
  return typeof value === "bigint" ? String(value) : value;
}

/** A generator's last value is its output. */
async function lastOf(output: unknown, signal: AbortSignal): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(output))) return output;
  let last: unknown;
  for await (last of output as AsyncIterable<unknown>) signal.throwIfAborted();
  return last;
}

function contentOf({ type, text, mediaType, data }: OutputPart): ToolReply["content"][number] {
  const bytes = typeof data === "object" ? data.data : data;
  if (bytes === undefined || !mediaType?.startsWith("image/")) {
    return { type: "text", text: text ?? `(${mediaType ?? type} content was left out)` };
  }
  const base64 = typeof bytes === "string" ? bytes : Buffer.from(bytes).toString("base64");
  return { type: "image", data: base64, mimeType: mediaType };
}
