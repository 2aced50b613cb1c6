// For the authors of adapters: the contract, and what the built-in ones are made of.
export * from "../adapter/adapter.ts";
export * from "../base/errors.ts";
export { resolvePath, userHome } from "../base/home.ts";
export { parseJsonObject, splitLines } from "../base/lines.ts";
export { fingerprint, isInside } from "../base/paths.ts";
export * from "../base/project.ts";
export { loadSqlite, readDatabase } from "../base/sqlite.ts";
export type * from "../model/action.ts";
export { choicesOf } from "../model/action.ts";
export type * from "../model/agent-events.ts";
export { type Failure, type FailureKind, traitsOf } from "../model/failure.ts";
export type { Attachment, Effort, JsonSchema, SystemPrompt } from "../model/input.ts";
export { ASKING_MODES, PERMISSION_MODES, type PermissionMode } from "../model/permissions.ts";
export type { Billing, QuotaReading } from "../model/quota.ts";
export type { AgentSettings, McpServer } from "../model/settings.ts";
export type { Environment } from "../base/home.ts";
export { agentError } from "../process/agent-error.ts";
export {
  type AgentProcess,
  describeExit,
  type ProcessExit,
  type ProcessSpec,
} from "../process/agent-process.ts";
export type * from "../process/host.ts";
export * from "../process/rpc-peer.ts";
export { type Classification, classifyFailure, type ClassifyOptions } from "./classify.ts";
export * from "./define-cli-adapter.ts";
export * from "./diff.ts";
export * from "./instructions.ts";
export * from "./payment.ts";
export * from "./records.ts";
export * from "./shell.ts";
export type { VendorRule } from "../model/rule.ts";
export { subschemas } from "./subschemas.ts";
export * from "./support-file.ts";
export * from "./login-memory.ts";
export * from "./version.ts";
export * from "./plan-step.ts";
export { findBinary } from "../process/find-binary.ts";
export * from "./tickets.ts";
export * from "./effort.ts";
export type * from "../adapter/own-ui.ts";
export type * from "../model/message.ts";
export * from "./stored-files.ts";
export * from "./stored-messages.ts";
export { filesOpenIn, isAlive, runsIn } from "../process/process-table.ts";
