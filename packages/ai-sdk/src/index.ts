export { AgentCallError } from "./errors.ts";
export { createStitchwork, type ProviderOptions, type StitchworkProvider } from "./provider.ts";
export type { ModelSettings } from "./settings.ts";
