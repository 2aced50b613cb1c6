import { type LanguageModelV4, NoSuchModelError, type ProviderV4 } from "@ai-sdk/provider";
import type { Gateway } from "@stitchwork/core";

import { IdleSessions } from "./idle-sessions.ts";
import { AgentModel, type ModelHost } from "./model.ts";
import type { ModelSettings } from "./settings.ts";

/** A gateway, and the settings that all the provider's models start from. */
export interface ProviderOptions extends ModelSettings {
  /** A function is called once, at the first call of a model. */
  readonly gateway: Gateway | (() => Gateway);
}

/** Makes models. An id is `auto`, an agent such as `claude`, or an agent and its model: `claude/opus`. */
export interface StitchworkProvider extends ProviderV4 {
  (modelId?: string, settings?: ModelSettings): LanguageModelV4;
  languageModel(modelId?: string, settings?: ModelSettings): LanguageModelV4;
  /** Ends the sessions that are kept for conversations to go on with. The gateway stays open. */
  endSessions(): Promise<void>;
}

/**
 * A provider for the AI SDK over a gateway.
 *
 * @example
 * const stitchwork = createStitchwork({ gateway, permissions: "approve-edits" });
 * const { text } = await generateText({ model: stitchwork("auto"), prompt: "Fix the test" });
 */
export function createStitchwork({ gateway, ...defaults }: ProviderOptions): StitchworkProvider {
  let made: Gateway | undefined;
  const host: ModelHost = {
    gateway: () => (typeof gateway === "function" ? (made ??= gateway()) : gateway),
    idle: new IdleSessions(),
  };
  const languageModel = (modelId = "auto", settings: ModelSettings = {}): LanguageModelV4 =>
    new AgentModel(modelId, { ...defaults, ...settings }, host);
  const lacking = (modelType: "embeddingModel" | "imageModel") => (modelId: string) => {
    throw new NoSuchModelError({ modelId, modelType });
  };

  return Object.assign(languageModel, {
    specificationVersion: "v4" as const,
    languageModel,
    embeddingModel: lacking("embeddingModel"),
    imageModel: lacking("imageModel"),
    endSessions: () => host.idle.clear(),
  });
}
