// The zod schemas of the public shapes, for a door that checks or describes them.
export { MAX_PROMPT_LENGTH } from "../../base/limits.ts";
export { PERMISSION_MODES } from "../permissions.ts";
export * from "./agent-events.ts";
export * from "./agent-info.ts";
export * from "./decision.ts";
export * from "./events.ts";
export * from "./failure.ts";
export * from "./gateway-settings.ts";
export * from "./parse.ts";
export * from "./quota.ts";
export * from "./records.ts";
export * from "./request.ts";
export * from "./result.ts";
export * from "./settings.ts";
export * from "./skill.ts";
export { renderSkill } from "../skill.ts";
export * from "./history.ts";
