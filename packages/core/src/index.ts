export * from "./adapter/index.ts";
export * from "./errors.ts";
export { resolvePath, stitchworkHome } from "./home.ts";
export * from "./ledger/index.ts";
export { fingerprint, isInside } from "./paths.ts";
export * from "./process/index.ts";
export * from "./router/index.ts";
export * from "./skills/skill.ts";
export type * from "./api.ts";
export { type AgentHealth, type AgentInfo, agentInfoSchema } from "./dispatch/agent-info.ts";
export { createGateway } from "./gateway.ts";
export {
  type Journal,
  type JournalOptions,
  memoryJournal,
  sqliteJournal,
} from "./journal/journal.ts";
export { isJournalInUse } from "./journal/lock.ts";
export {
  type CallerOptions,
  type Delegation,
  type GatewayOptions,
  type GatewaySettings,
  gatewaySettingsSchema,
} from "./options.ts";
export * from "./sessions/index.ts";
export { loadSqlite } from "./sqlite.ts";
