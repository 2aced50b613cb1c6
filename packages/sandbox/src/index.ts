export { systemSandbox } from "./system-sandbox.ts";
