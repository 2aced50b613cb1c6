// The zod schemas of what a queue takes and gives, for a door that checks or describes them.
export * from "./request.ts";
export { taskSettingsSchema } from "./settings.ts";
export * from "./task.ts";
