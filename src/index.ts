export { acp, type AcpOptions, acpPresets } from "@stitchwork/adapter-acp";
export { claude } from "@stitchwork/adapter-claude";
export { codex } from "@stitchwork/adapter-codex";
export { gemini } from "@stitchwork/adapter-gemini";
export { opencode } from "@stitchwork/adapter-opencode";
export { type ConfigFile, loadConfig, type LoadOptions } from "@stitchwork/config";
export * from "@stitchwork/core";
export { systemSandbox } from "@stitchwork/sandbox";

export { createGateway } from "./create-gateway.ts";
