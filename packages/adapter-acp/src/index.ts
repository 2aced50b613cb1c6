export { acp, type AcpOptions } from "./acp.ts";
export type { AcpAuth } from "./auth.ts";
export type { AcpHabits, Launch } from "./habits.ts";
export { acpPresets, type PresetOptions } from "./presets.ts";
export type { ToolCall } from "./protocol.ts";
export type { PromptResponse, SessionUpdate } from "@agentclientprotocol/sdk/unstable";
export { textOf } from "./turn.ts";
