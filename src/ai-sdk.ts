import {
  createStitchwork as createBareProvider,
  type ProviderOptions,
  type StitchworkProvider,
} from "@stitchwork/ai-sdk";

import { createGateway } from "./create-gateway.ts";

export * from "@stitchwork/ai-sdk";

/** A provider with settings of its own. Without a `gateway`, it makes one from this user's config. */
export function createStitchwork(options: Partial<ProviderOptions> = {}): StitchworkProvider {
  return createBareProvider({ ...options, gateway: options.gateway ?? createGateway });
}

/**
 * The installed agents as models for the AI SDK. It reads this user's config at its first call.
 *
 * @example
 * const { text } = await generateText({ model: stitchwork("auto"), prompt: "Explain src/" });
 */
export const stitchwork: StitchworkProvider = createStitchwork();
