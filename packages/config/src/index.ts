export { type Config, type ConfigSource, readConfig } from "./config.ts";
export { demoAgents, type DemoOptions } from "./demo/agents.ts";
export { configMarker } from "./mark.ts";
export { gatewayOptions, loadConfig, type LoadOptions } from "./options.ts";
export { type ConfigFile, configJsonSchema } from "./schema.ts";
export { grantTrust, revokeTrust, type TrustGrant } from "./trust.ts";
export { saveRules, savedRules } from "./saved-rules.ts";
export { spentConversation } from "./demo/conversation.ts";
