export type * from "./adapter.ts";
export { type Classification, classifyFailure, type ClassifyOptions } from "./classify.ts";
export * from "./define-cli-adapter.ts";
export * from "./diff.ts";
export {
  type AgentEvent,
  agentEventSchema,
  type Billing,
  type EventOf,
  type Question,
  type QuotaReading,
  type ToolAction,
  toolActionSchema,
  type ToolKind,
  toolKindSchema,
} from "./events.ts";
export {
  agentError,
  type Failure,
  type FailureKind,
  failureSchema,
  type VendorFailureKind,
} from "./failure.ts";
export * from "./instructions.ts";
export * from "./project.ts";
export {
  type AgentSettings,
  agentSettingsSchema,
  type Attachment,
  attachmentSchema,
  type JsonSchema,
  type McpServer,
  PERMISSION_MODES,
  type PermissionMode,
  permissionModeSchema,
  type SystemPrompt,
} from "./settings.ts";
export * from "./shell.ts";
export { subschemas } from "./subschemas.ts";
export * from "./support-file.ts";
export * from "./transcripts.ts";
export { requireVersion } from "./version.ts";
