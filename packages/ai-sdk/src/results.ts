// How a turn ended, in the AI SDK's terms.
import type {
  JSONObject,
  LanguageModelV4Content as Content,
  LanguageModelV4GenerateResult as Generated,
  LanguageModelV4StreamPart as Part,
  SharedV4Warning,
} from "@ai-sdk/provider";
import type { RunResult } from "@stitchwork/core";

/** The last parts of a stream. */
export function endingOf(result: RunResult): Part[] {
  const { output: _output, data: _data, ...facts } = result;
  const { inputTokens, outputTokens, cachedTokens } = result.usage;
  const modelId = [result.agent, result.model].filter(Boolean).join("/");
  const cutOff = result.failure?.kind === "truncated" ? "length" : "error";
  return [
    { type: "response-metadata", id: result.id, ...(modelId && { modelId }) },
    {
      type: "finish",
      finishReason: { unified: result.ok ? "stop" : cutOff, raw: result.failure?.kind },
      usage: {
        inputTokens: {
          total: inputTokens,
          noCache: inputTokens - cachedTokens,
          cacheRead: cachedTokens,
          cacheWrite: undefined,
        },
        outputTokens: { total: outputTokens, text: undefined, reasoning: undefined },
      },
      providerMetadata: { stitchwork: facts as unknown as JSONObject },
    },
  ];
}

/** What a whole stream adds up to. It throws the stream's error. */
export async function collect(
  parts: AsyncIterable<Part>,
  warnings: SharedV4Warning[],
): Promise<Generated> {
  const content: Content[] = [];
  const passages = new Map<string, { type: "text" | "reasoning"; text: string }>();
  let response: Generated["response"];
  let finish: Extract<Part, { type: "finish" }> | undefined;
  for await (const part of parts) {
    switch (part.type) {
      case "text-start":
      case "reasoning-start": {
        const type = part.type === "text-start" ? "text" : "reasoning";
        passages.set(part.id, { type, text: "" });
        content.push(passages.get(part.id)!);
        break;
      }
      case "text-delta":
      case "reasoning-delta":
        passages.get(part.id)!.text += part.delta;
        break;
      case "tool-call":
      case "tool-result":
        content.push(part);
        break;
      case "response-metadata":
        response = { id: part.id, modelId: part.modelId };
        break;
      case "finish":
        finish = part;
        break;
      case "error":
        throw part.error;
      default:
    }
  }
  const { finishReason, usage, providerMetadata } = finish!;
  return { content, finishReason, usage, providerMetadata, response, warnings };
}
