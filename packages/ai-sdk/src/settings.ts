// What a model's id, its settings and one call's options ask of a session.
import {
  type LanguageModelV4CallOptions as Call,
  type SharedV4Warning,
  UnsupportedFunctionalityError,
} from "@ai-sdk/provider";
import type { Effort, OutputSchema, SessionOptions, SystemPrompt } from "@stitchwork/core";
import { StitchworkError } from "@stitchwork/core/base";

/** A session's options, but for those that the model's id and the call give. */
export interface ModelSettings extends Omit<
  SessionOptions,
  "agent" | "schema" | "history" | "from" | "mode"
> {
  /** When a stream's text goes out. Default: `messages`. */
  readonly text?: "live" | "messages" | "final";
  /** False makes each call a run, which gets a warm agent and leaves no session to go on with. */
  readonly keepSession?: boolean;
}

/** As it is written, once each message is whole, or as the final answer alone. */
export type TextMode = NonNullable<ModelSettings["text"]>;

const TEXT_MODES: readonly TextMode[] = ["live", "messages", "final"];

const EFFORTS: Record<NonNullable<Call["reasoning"]>, Effort | undefined> = {
  "provider-default": undefined,
  none: "low",
  minimal: "low",
  low: "low",
  medium: "medium",
  high: "high",
  xhigh: "max",
  max: "max",
};

const UNSUPPORTED = [
  "maxOutputTokens",
  "temperature",
  "stopSequences",
  "topP",
  "topK",
  "presencePenalty",
  "frequencyPenalty",
  "seed",
] as const;

const TOOLS_ADVICE =
  'The agent runs its own loop, and cannot call the tools of a call. Give them to the model: stitchwork("auto", { tools }).';

/** Settings that it does not know are passed on, for the gateway to use or refuse. */
export function sessionOptionsOf(
  modelId: string,
  settings: SessionOptions,
  call: Call,
): SessionOptions {
  const [agent, ...model] = modelId.split("/");
  return {
    ...settings,
    agent,
    model: model.length > 0 ? model.join("/") : settings.model,
    effort: EFFORTS[call.reasoning ?? "provider-default"] ?? settings.effort,
    systemPrompt: systemPromptOf(settings.systemPrompt, call),
    schema: schemaOf(call),
  };
}

/** A stream cannot take back what a failover or a retry has cut off, so by default a message must be whole. */
export function textModeOf(given: TextMode = "messages"): TextMode {
  if (TEXT_MODES.includes(given)) return given;
  const message = `text cannot be ${JSON.stringify(given)}. Use one of: ${TEXT_MODES.join(", ")}.`;
  throw new StitchworkError("INVALID_ARGUMENT", message);
}

/** What of a call cannot be honoured. It throws if the call makes no sense without it. */
export function warningsOf(call: Call): SharedV4Warning[] {
  const { tools = [], toolChoice } = call;
  if (toolChoice?.type === "required" || toolChoice?.type === "tool") {
    throw new UnsupportedFunctionalityError({ functionality: "toolChoice", message: TOOLS_ADVICE });
  }
  const warnings = UNSUPPORTED.filter((name) => call[name] !== undefined).map(
    (feature): SharedV4Warning => ({ type: "unsupported", feature }),
  );
  if (tools.length > 0) {
    warnings.push({ type: "unsupported", feature: "tools", details: TOOLS_ADVICE });
  }
  if (call.reasoning === "none") {
    const details = "An agent's reasoning cannot be turned off, so its effort is low.";
    warnings.push({ type: "compatibility", feature: "reasoning", details });
  }
  return warnings;
}

/** System messages are added to the agent's own prompt, without which it cannot use its tools well. */
function systemPromptOf(own: SystemPrompt | undefined, { prompt }: Call): SystemPrompt | undefined {
  const added = prompt.flatMap(({ role, content }) => (role === "system" ? content : []));
  if (added.length === 0) return own;
  if (typeof own === "string") return [own, ...added].join("\n\n");
  return { append: [...(own ? [own.append] : []), ...added].join("\n\n") };
}

function schemaOf({ responseFormat }: Call): OutputSchema | undefined {
  if (responseFormat?.type !== "json") return undefined;
  const { schema, description } = responseFormat;
  return { ...(description && { description }), ...schema };
}
