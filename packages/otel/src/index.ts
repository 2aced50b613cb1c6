export { openTelemetry, type OpenTelemetryOptions } from "./plugin.ts";
